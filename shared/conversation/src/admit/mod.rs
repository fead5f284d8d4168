//! Reconciling a request with the thread. History is the server's: of the posted messages, only
//! what is new is taken.

mod opening;

use serde_json::Value;

use crate::attachment::MAX_TABLE_BYTES;
use crate::posted::{Message, Posted, text_of};
use crate::record::{Entry, RunStart};
use crate::thread::Turn;
use crate::{Blob, Outcome, Record, Thread};
use opening::{Opening, read_question};

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Rejection {
    #[error("The thread is waiting for an answer. Resume or cancel its interrupts first.")]
    InterruptsOpen,
    #[error("`resume` must name each of the thread's open interrupts once, and no other.")]
    UnknownInterrupt,
    #[error("{0}")]
    InvalidResume(String),
    #[error("{0}")]
    InvalidAttachment(String),
    #[error("No call is waiting for that result.")]
    UnknownToolCall,
    #[error("`replaceFrom` needs the id of one of the thread's questions, and a user message to put in its place.")]
    UnknownQuestion,
    #[error(
        "The request holds no new question, tool result or resume. To ask an earlier question again, use `replaceFrom`."
    )]
    NothingToRun,
}

pub struct Policy<'a> {
    /// The lease under which the run would write.
    pub writer: &'a str,
    /// The types of file that the model cannot take.
    pub unsupported: &'a [&'a str],
    /// Says what is wrong with a payload under a JSON Schema.
    pub validate: fn(&Value, &Value) -> Result<(), String>,
}

#[derive(Debug)]
pub enum Admission {
    /// The request has been served: replay the run that this request hash started.
    Replay(String),
    /// The thread has been advanced by `entry`, which is still to be stored.
    Run { entry: Entry, blobs: Vec<Blob>, client: ClientView },
}

/// What the client holds, compared with the thread.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ClientView {
    /// It said that it is in step, and it is. It needs no snapshot.
    InStep,
    /// It posted every message.
    Complete,
    /// It lacks messages that belong before its latest one.
    Behind,
    /// It may hold messages and state that have just been replaced.
    Rewound { holds_reasoning: bool },
}

/// Whether `admit` and the closing snapshot need the turns before the checkpoint.
pub fn needs_whole(thread: &Thread, posted: &Posted) -> bool {
    !is_in_step(thread, posted)
        || posted.replace_from.is_some()
        || posted.messages.iter().any(|message| thread.knows(message.id()))
        || thread.open_calls().any(|call| !posted.messages.iter().any(|message| answers(message, &call.id)))
            && matches!(posted.messages.last(), Some(Message::User { .. }))
}

fn is_in_step(thread: &Thread, posted: &Posted) -> bool {
    posted.last_message.as_ref().is_some_and(|last| last.as_deref() == thread.message_ids().next_back())
}

fn answers(message: &Message, open_call: &str) -> bool {
    matches!(message, Message::Tool { call, .. } if call == open_call)
}

/// Checks `posted` against the thread. A rejection leaves the thread as it was.
pub fn admit(thread: &mut Thread, posted: &mut Posted, policy: &Policy) -> Result<Admission, Rejection> {
    if thread.knows(&posted.request) {
        return Ok(Admission::Replay(posted.request.clone()));
    }
    let in_step = is_in_step(thread, posted);
    let posted_ids: std::collections::HashSet<_> =
        posted.messages.iter().map(|message| message.id().to_owned()).collect();
    let mut messages = std::mem::take(&mut posted.messages);
    let (question, rewind) = take_question(thread, posted, &mut messages)?;
    let resuming = rewind.is_none() && check_resume(thread, posted, question.is_some(), policy)?;
    let is_waiting = |message: &Message| thread.open_calls().any(|call| call.client && answers(message, &call.id));

    if question.is_none() && !resuming && !messages.iter().any(is_waiting) {
        let run = thread.run.as_ref().ok_or(Rejection::NothingToRun);
        let stray = matches!(messages.last(), Some(Message::Tool { call, .. }) if !thread.knows(call));
        let opens_mid_turn =
            thread.turns.is_empty() && matches!(messages.as_slice(), [Message::User { .. }, .., Message::Tool { .. }]);
        match run.map(|run| (&run.start.request, &run.outcome)) {
            _ if opens_mid_turn => {}
            _ if stray => return Err(Rejection::UnknownToolCall),
            Ok((_, Some(Outcome::Error(_) | Outcome::Cancelled))) => {}
            Ok((request, _)) if !posted.resume.is_empty() => return Ok(Admission::Replay(request.clone())),
            _ if !thread.open_asks().is_empty() => return Err(Rejection::InterruptsOpen),
            _ if matches!(messages.last(), Some(Message::Tool { .. })) => return Err(Rejection::UnknownToolCall),
            _ => return Err(Rejection::NothingToRun),
        }
    } else if !resuming && rewind.is_none() && !thread.open_asks().is_empty() {
        return Err(Rejection::InterruptsOpen);
    }

    // Every file is read before the thread is touched.
    let mut room = MAX_TABLE_BYTES;
    let question = question
        .map(|(id, parts)| read_question(thread, id, parts, rewind, policy.unsupported, &mut room))
        .transpose()?;
    let history = if thread.turns.is_empty() {
        opening::read_history(thread, std::mem::take(&mut messages), &mut room)
    } else {
        Vec::new()
    };

    let mut opening = Opening::new(thread);
    opening.push(Record::Started(RunStart {
        id: posted.run_id.clone(),
        request: posted.request.clone(),
        writer: policy.writer.into(),
    }));
    if let Some(turn) = rewind {
        opening.rewind(turn);
    } else {
        if resuming {
            opening.push(Record::Answered(std::mem::take(&mut posted.resume)));
        }
        opening.import(history);
        opening.take_results(messages, &posted.tools, question.is_none().then_some(&posted.state));
    }
    if let Some(question) = question {
        opening.ask(question, &posted.state);
    }
    let Opening { entry, blobs, .. } = opening;

    let mut added = entry.iter().filter_map(|record| match record {
        Record::Question(question) => Some(&question.id),
        Record::Result(result) => Some(&result.id),
        _ => None,
    });
    let client = if rewind.is_some() {
        ClientView::Rewound { holds_reasoning: posted.holds_reasoning }
    } else if in_step && added.all(|id| posted_ids.contains(id)) {
        ClientView::InStep
    } else if thread.message_ids().all(|id| posted_ids.contains(id)) {
        ClientView::Complete
    } else {
        ClientView::Behind
    };
    thread.entries += 1;
    Ok(Admission::Run { entry, blobs, client })
}

type Asked = (String, Vec<crate::posted::Part>);

/// The trailing user message if it is to be answered, and the turn that it replaces.
fn take_question(
    thread: &Thread,
    posted: &Posted,
    messages: &mut Vec<Message>,
) -> Result<(Option<Asked>, Option<u32>), Rejection> {
    let turn_of =
        |id: &str| thread.turns.iter().rfind(|turn| turn.question.as_ref().is_some_and(|asked| asked.id == id));
    let trailing = match messages.pop_if(|message| matches!(message, Message::User { .. })) {
        Some(Message::User { id, parts }) => Some((id, parts)),
        _ => None,
    };
    if let Some(replaced) = &posted.replace_from {
        let turn = turn_of(replaced).filter(|_| trailing.is_some()).ok_or(Rejection::UnknownQuestion)?;
        return Ok((trailing, Some(turn.number())));
    }
    let Some((id, parts)) = trailing else { return Ok((None, None)) };
    let same_text = |turn: &&Turn| turn.question.as_ref().is_some_and(|asked| asked.text() == text_of(&parts));
    match thread.knows(&id).then(|| turn_of(&id).filter(same_text)).flatten() {
        None => Ok((Some((id, parts)), None)),
        Some(_) if !posted.resume.is_empty() => Ok((None, None)),
        Some(turn) if turn.number() == thread.turn() => {
            Ok((turn.question.as_deref().map(opening::ask_again), Some(turn.number())))
        }
        Some(_) => Err(Rejection::NothingToRun),
    }
}

/// Whether the request answers the open interrupts. Answers that were taken before are harmless.
fn check_resume(thread: &Thread, posted: &Posted, has_question: bool, policy: &Policy) -> Result<bool, Rejection> {
    if posted.resume.iter().all(|answer| thread.knows(&answer.ask)) {
        return Ok(false);
    }
    let open = thread.open_asks();
    if open.len() != posted.resume.len() {
        return Err(Rejection::UnknownInterrupt);
    }
    for ask in open {
        let answer = posted.resume.iter().find(|answer| answer.ask == ask.id).ok_or(Rejection::UnknownInterrupt)?;
        let Some(payload) = &answer.payload else { continue };
        if has_question {
            return Err(Rejection::InvalidResume("A new question can come only with a resume that cancels.".into()));
        }
        (policy.validate)(&ask.schema, payload)
            .map_err(|cause| Rejection::InvalidResume(format!("The answer to {} is not valid: {cause}", ask.id)))?;
    }
    Ok(true)
}
