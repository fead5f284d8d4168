//! Building the first entry of a run.

use std::sync::Arc;

use serde_json::Value;

use super::Rejection;
use crate::attachment::{self, Attachment};
use crate::capture::{self, Block, Output};
use crate::posted::{self, ClientState, Message};
use crate::record::{Entry, File, Part, Question};
use crate::secret::{Withheld, is_secret};
use crate::state::{CLIENT, Origin, USER, Writer};
use crate::text::{clip, is_blank};
use crate::tool::{Declarations, Kind};
use crate::{Blob, Call, CallResult, Json, Record, Reply, Status, Stored, Thread, Tool, Version, id};

/// The fewest that a provider takes in one request, which is Bedrock's limit on documents.
const MAX_FILES: usize = 5;
const QUOTED_BYTES: usize = 300;

/// A question whose files have been read.
pub struct Ready {
    id: String,
    parts: Vec<ReadyPart>,
}

enum ReadyPart {
    Text(String),
    New(Attachment),
    Kept(File, Arc<Version>),
}

pub enum Imported {
    Question(Ready),
    Other(Message),
}

pub fn read_question(
    thread: &Thread,
    id: String,
    parts: Vec<posted::Part>,
    replacing: Option<u32>,
    unsupported: &[&str],
    room: &mut usize,
) -> Result<Ready, Rejection> {
    let invalid = |cause: &str| Rejection::InvalidAttachment(cause.into());
    let questions = || thread.turns.iter().rev().filter_map(|turn| turn.question.as_ref());
    let read = |part| match part {
        posted::Part::Text(text) => Ok(ReadyPart::Text(text)),
        posted::Part::File { name, mime, base64 } => attachment::read(name.as_deref(), &mime, &base64, room)
            .map(ReadyPart::New)
            .map_err(Rejection::InvalidAttachment),
        posted::Part::Kept { seq } => {
            // A regeneration has written the same file again, under a new number.
            let value = |seq| thread.state.by_seq(seq).map(|version| (&version.key, &version.value));
            let file = questions().flat_map(|question| question.files()).find(|file| value(file.seq) == value(seq));
            let kept = file.zip(thread.state.by_seq(seq)).ok_or_else(|| invalid("The thread has no such file."))?;
            Ok(ReadyPart::Kept(kept.0.clone(), kept.1.clone()))
        }
        posted::Part::Remote => {
            Err(invalid("Send a file's data. Waybill fetches no URL and takes no provider's file handle."))
        }
    };
    let parts: Vec<_> = parts.into_iter().map(read).collect::<Result<_, _>>()?;
    let count = |wanted: fn(&str) -> bool| {
        let mimes = parts.iter().filter_map(|part| match part {
            ReadyPart::Text(_) => None,
            ReadyPart::New(file) => Some(file.mime),
            ReadyPart::Kept(file, _) => Some(&file.mime),
        });
        mimes.filter(|mime| wanted(mime)).count()
    };
    if let Some(ReadyPart::New(file)) =
        parts.iter().find(|part| matches!(part, ReadyPart::New(file) if unsupported.contains(&file.mime)))
    {
        return Err(invalid(&format!("{}: the model does not take {}.", file.name, file.mime)));
    }
    if count(attachment::is_shown) > MAX_FILES || count(|_| true) > 4 * MAX_FILES {
        return Err(invalid(&format!(
            "A message can have {} files, {MAX_FILES} of them images or PDFs.",
            4 * MAX_FILES
        )));
    }
    if parts.iter().all(|part| matches!(part, ReadyPart::Text(text) if is_blank(text))) {
        return Err(Rejection::NothingToRun);
    }
    let is_own = questions().any(|question| Some(question.turn) == replacing && question.id == id);
    Ok(Ready { id: if thread.knows(&id) && !is_own { id::mint("msg") } else { id }, parts })
}

pub fn ask_again(question: &Question) -> (String, Vec<posted::Part>) {
    let parts = question.parts.iter().map(|part| match part {
        Part::Text(text) => posted::Part::Text(text.clone()),
        Part::File(file) => posted::Part::Kept { seq: file.seq },
    });
    (question.id.clone(), parts.collect())
}

/// A stock client posts a refused question again with every later one, so here a bad file is no error.
pub fn read_history(thread: &Thread, messages: Vec<Message>, room: &mut usize) -> Vec<Imported> {
    let read = |message| match message {
        Message::User { id, parts } => {
            let without_files = vec![posted::Part::Text(
                posted::text_of(&parts) + "\n[The files of this message were not carried over.]",
            )];
            match read_question(thread, id.clone(), parts, None, &[], room) {
                Err(Rejection::InvalidAttachment(_)) => read_question(thread, id, without_files, None, &[], room),
                other => other,
            }
            .map(Imported::Question)
            .ok()
        }
        other => Some(Imported::Other(other)),
    };
    messages.into_iter().filter_map(read).collect()
}

pub struct Opening<'a> {
    thread: &'a mut Thread,
    pub entry: Entry,
    pub blobs: Vec<Blob>,
}

impl<'a> Opening<'a> {
    pub fn new(thread: &'a mut Thread) -> Self {
        Self { thread, entry: Entry::new(), blobs: Vec::new() }
    }

    pub fn push(&mut self, record: Record) {
        self.thread.apply(&record);
        self.entry.push(record);
    }

    fn fresh(&self, id: String) -> String {
        if self.thread.knows(&id) { id::mint("msg") } else { id }
    }

    pub fn rewind(&mut self, turn: u32) {
        let question =
            self.thread.turns.iter().find(|kept| kept.number() == turn).and_then(|turn| turn.question.as_ref());
        let end = self.thread.state.next_seq();
        self.push(Record::Rewound { turn, seqs: question.map_or(end, |question| question.first_seq)..end });
    }

    /// Gives each open call a result, since providers reject a history that lacks one.
    fn close_calls(&mut self) {
        let unanswered = |call: &Call| {
            let why = if call.client { "The client gave no result." } else { "The call was not run." };
            Record::Result(Arc::new(CallResult::text(call, Status::Cancelled, why)))
        };
        let closed: Vec<_> = self.thread.open_calls().map(unanswered).collect();
        closed.into_iter().for_each(|record| self.push(record));
    }

    fn open_call(&self, id: &str) -> Option<Call> {
        self.thread.open_calls().find(|call| call.client && call.id == id).cloned()
    }

    /// Takes an opening history. Its calls count as the client's, so none of them is ever run here.
    pub fn import(&mut self, history: Vec<Imported>) {
        // The calls that have no result yet, by the ids that the client gave them.
        let mut open = std::collections::HashMap::new();
        for message in history {
            match message {
                Imported::Question(question) => {
                    open.clear();
                    self.ask(Ready { id: self.fresh(question.id), ..question }, &ClientState::new())
                }
                Imported::Other(Message::Assistant { id, text, mut calls })
                    if !(text.is_empty() && calls.is_empty()) =>
                {
                    self.close_calls();
                    open.clear();
                    for call in &mut calls {
                        let taken = self.thread.knows(&call.id) || open.contains_key(&call.id);
                        let own = if taken { id::mint("call") } else { call.id.clone() };
                        call.client = true;
                        open.entry(std::mem::replace(&mut call.id, own)).or_insert_with(|| call.clone());
                    }
                    let mut reply = Reply { id: self.fresh(id), text, calls, ..Reply::default() };
                    reply.finish(true);
                    self.push(Record::Reply(Arc::new(reply)));
                }
                Imported::Other(Message::Tool { id, call, output }) => {
                    let Some(call) = open.remove(&call) else { continue };
                    self.push(Record::Result(Arc::new(CallResult { id: self.fresh(id), ..as_text(&call, output) })));
                }
                Imported::Other(_) => {}
            }
        }
        if !self.entry.iter().all(|record| matches!(record, Record::Started(_) | Record::Answered(_))) {
            self.close_calls();
        }
    }

    /// Takes the results of the calls that wait on the client, and with them any state that has changed.
    pub fn take_results(&mut self, messages: Vec<Message>, tools: &[Arc<Tool>], mut state: Option<&ClientState>) {
        for message in messages {
            let Message::Tool { id, call, output } = message else { continue };
            let Some(call) = self.open_call(&call) else { continue };
            let mut notice = String::new();
            if let Some(state) = state.take() {
                let mut writer = self.thread.writer();
                let mut withheld = Withheld::default();
                let written = self.client_state(state, &mut writer, &mut withheld);
                notice = self.announce(written, writer, &withheld);
            }
            let undeclared =
                || Arc::new(Tool::new(Kind::Client, CLIENT, &call.name, "", Value::Null, Declarations::default()));
            let tool = tools.iter().find(|tool| tool.name == call.name).cloned().unwrap_or_else(undeclared);
            let (mut result, blobs) = capture::capture(self.thread, &call, &tool, Origin::default(), output);
            if !notice.is_empty() {
                result.content += &format!("\n\n{notice}");
            }
            self.blobs.extend(blobs);
            self.push(Record::Result(Arc::new(CallResult { id: self.fresh(id), ..result })));
        }
    }

    pub fn ask(&mut self, question: Ready, state: &ClientState) {
        self.close_calls();
        let mut writer = Writer { turn: self.thread.turn() + 1, ..self.thread.writer() };
        let (turn, first_seq) = (writer.turn, writer.next_seq);
        let mut withheld = Withheld::default();
        let mut written = self.client_state(state, &mut writer, &mut withheld);
        let mut parts = Vec::new();
        for part in question.parts {
            let (name, mime, version) = match part {
                ReadyPart::Text(text) => {
                    parts.push(Part::Text(text));
                    continue;
                }
                ReadyPart::Kept(file, version) => (file.name, file.mime, writer.number(Version::clone(&version))),
                ReadyPart::New(Attachment { name, mime, value }) => {
                    let mut keys =
                        (1..).map(|n| if n == 1 { format!("{USER}/{name}") } else { format!("{USER}/{name} ({n})") });
                    let key = keys.find(|key| written.iter().all(|version| version.key != *key)).unwrap_or_default();
                    (name, mime.into(), writer.write(key, withheld.scrub(&value), Origin::of(USER)))
                }
            };
            parts.push(Part::File(File { name, mime, key: version.key.clone(), seq: version.seq }));
            written.push(version);
        }
        let notice = self.announce(written, writer, &withheld);
        self.push(Record::Question(Arc::new(Question { id: question.id, turn, first_seq, parts, notice })));
    }

    fn client_state(&self, state: &ClientState, writer: &mut Writer, withheld: &mut Withheld) -> Vec<Arc<Version>> {
        let clean = withheld.scrub(&Json::object(state.iter().map(|(key, value)| (key, value.clone()))));
        let changed = clean.fields().filter(|(key, value)| {
            !is_secret(key) && self.thread.state.get(key, None).is_none_or(|held| held.value != Stored::of(value))
        });
        changed.map(|(key, value)| writer.write(key.into(), value, Origin::of(CLIENT))).collect()
    }

    /// Records the writes, and words them for the model.
    fn announce(&mut self, written: Vec<Arc<Version>>, writer: Writer, withheld: &Withheld) -> String {
        let line = |version: &Arc<Version>| {
            let what = match &version.value {
                Stored::Inline(value)
                    if version.bytes <= QUOTED_BYTES && Json::from(value.clone()).data_url().is_none() =>
                {
                    value.get()
                }
                _ => &version.shape,
            };
            let from = if version.origin.tool == USER { "attached by the user" } else { "from the app" };
            format!("[state updated: {}, {from}: {what}]", version.key)
        };
        let lines: Vec<_> = written.iter().map(line).collect();
        let mut notice = vec![clip(&lines.join("\n"), capture::RESULT_BYTES).into_owned()];
        notice.extend(withheld.notice());
        self.blobs.extend(writer.blobs);
        if !written.is_empty() {
            self.push(Record::Wrote(written));
        }
        notice.join("\n").trim_start().into()
    }
}

/// A result from an opening history, which creates no state.
fn as_text(call: &Call, output: Output) -> CallResult {
    let texts = output.blocks.into_iter().map(|block| match block {
        Block::Text(text) => Withheld::default().scrub_text(text.into()).into(),
        Block::Binary { mime, .. } => format!("[{mime}]"),
    });
    let text = texts.collect::<Vec<_>>().join("\n");
    let status = if output.failed { Status::Failed } else { Status::Ok };
    CallResult::text(call, status, if is_blank(&text) { "The tool returned nothing.".into() } else { text })
}
