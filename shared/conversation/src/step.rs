//! What to do with the open calls of a step.

use std::sync::Arc;

use serde_json::{Map, Value};

use crate::ask::{Ask, AskKind, Inputs};
use crate::handle::{self, Bound, Refusal, Rules};
use crate::inspect::{self, Inspection};
use crate::tool::Kind;
use crate::{Call, CallResult, Status, Thread, Tool, Tools};

#[derive(Debug)]
pub enum Action {
    /// The result is known already.
    Settle(Box<CallResult>),
    Ask(Box<Ask>),
    Inspect(Inspection),
    Invoke(Box<Invocation>),
}

#[derive(Debug)]
pub struct Invocation {
    pub bound: Bound,
    /// The user has to be asked first.
    pub needs_approval: bool,
    /// The user changed the model's arguments.
    pub edited: bool,
    pub inputs: Inputs,
}

/// The open calls that the server has not `started` and can now: those that need no value from an earlier open call.
pub fn ready<'a>(thread: &'a Thread, tools: &Tools, started: impl Fn(&Call) -> bool) -> Vec<&'a Call> {
    let open: Vec<_> = thread.open_calls().collect();
    let waits = |at: usize| {
        let arguments = open[at].parse().unwrap_or_default();
        let mut wanted: Vec<&str> = handle::find(&arguments).into_values().collect();
        let is_past = |handle: &&str| {
            handle::split(handle, &thread.state)
                .is_some_and(|(_, turn, _)| turn.is_some_and(|turn| turn < thread.turn()))
        };
        wanted.retain(|handle| !is_past(handle));
        if tools.get(&open[at].name).is_some_and(|tool| tool.kind == Kind::Inspect) {
            wanted.extend(arguments.get("key").and_then(Value::as_str));
        }
        let mut earlier = open[..at].iter().filter_map(|call| tools.get(&call.name));
        !wanted.is_empty() && earlier.any(|tool| wanted.iter().any(|handle| *handle == "*" || tool.may_produce(handle)))
    };
    (0..open.len()).filter(|&at| !open[at].client && !started(open[at]) && !waits(at)).map(|at| open[at]).collect()
}

/// Whether two calls could write the same key. Their results are stored in the order of the calls,
/// so that the key's value does not depend on which finished first.
pub fn share_keys(a: &Tool, b: &Tool) -> bool {
    a.kind == Kind::Server && (std::ptr::eq(a, b) || a.declared.produces.values().any(|key| b.may_produce(key)))
}

pub fn decide(thread: &Thread, tools: &Tools, call: &Call) -> Action {
    let settle = |status, text: String| Action::Settle(Box::new(CallResult::text(call, status, text)));
    let refuse = |cause: String| settle(Status::Refused, format!("{} was not run: {cause}.", call.name));
    let Some(tool) = tools.get(&call.name) else {
        return refuse("there is no tool of that name".into());
    };
    let arguments = match call.parse() {
        Ok(arguments) => arguments,
        Err(error) => return refuse(format!("its arguments are not a JSON object ({error})")),
    };
    let asked = thread.asks.iter().find(|ask| ask.call == call.id);
    let answered = asked.and_then(|ask| Some((ask, thread.answers.iter().find(|answer| answer.ask == ask.id)?)));
    match (tool.kind, answered) {
        (Kind::Client, _) => {
            refuse("the user's app runs this tool, and cannot be given a handle. Write the value out".into())
        }
        (Kind::Interrupt, Some((ask, answer))) => settle(Status::Ok, ask.chosen(answer)),
        (Kind::Interrupt, None) => Ask::choice(call).map_or_else(refuse, |ask| Action::Ask(Box::new(ask))),
        (Kind::Inspect, _) => {
            match serde_json::from_value(arguments.into()).map(|request| inspect::plan(thread, request)) {
                Ok(Ok(inspection)) => Action::Inspect(inspection),
                Ok(Err(answer)) => Action::Settle(Box::new(inspected(call, answer))),
                Err(error) => refuse(error.to_string()),
            }
        }
        (_, None) => invoke(thread, tools, call, tool, arguments, None, None),
        (_, Some((ask, answer))) => match (&ask.kind, &answer.payload) {
            (AskKind::Elicitation { requests, state, edited }, _) => {
                let inputs = Inputs { responses: answer.responses(requests), state: state.clone() };
                invoke(thread, tools, call, tool, arguments, edited.as_ref(), Some((ask, inputs)))
            }
            (_, Some(payload)) if payload.get("approved") == Some(&Value::Bool(true)) => {
                let edited = payload.get("editedArgs").and_then(Value::as_object);
                invoke(thread, tools, call, tool, arguments, edited, Some((ask, Inputs::default())))
            }
            (_, payload) => {
                let reason = payload
                    .as_ref()
                    .and_then(|payload| payload.get("reason")?.as_str())
                    .filter(|text| !text.is_empty());
                let reason =
                    reason.map_or(String::new(), |text| format!(" The reason: {}", crate::text::clip(text, 2000)));
                settle(Status::Denied, format!("{} was not run: the user did not allow it.{reason}", call.name))
            }
        },
    }
}

pub fn inspected(call: &Call, answer: inspect::Answer) -> CallResult {
    CallResult::text(call, if answer.found { Status::Ok } else { Status::Failed }, answer.text)
}

fn invoke(
    thread: &Thread,
    tools: &Tools,
    call: &Call,
    tool: &Arc<Tool>,
    written: Map<String, Value>,
    edited: Option<&Map<String, Value>>,
    resumed: Option<(&Ask, Inputs)>,
) -> Action {
    let calls = thread.step().map_or(&[][..], |step| &step.reply.calls);
    let edited = edited.filter(|edited| **edited != written);
    let failed = |other: &&Call| {
        thread.step().and_then(|step| step.result(&other.id)).is_some_and(|result| result.status != Status::Ok)
    };
    let earlier = calls.iter().take_while(|other| other.id != call.id);
    let rules = Rules {
        failed_before: earlier.filter(failed).filter_map(|other| tools.get(&other.name).map(Arc::as_ref)).collect(),
        own_step: calls.iter().map(|call| call.id.as_str()).collect(),
        later_calls: calls.iter().map(|call| call.id.as_str()).skip_while(|id| *id != call.id).collect(),
        pinned: resumed.as_ref().map(|(ask, _)| ask.pinned.clone()).unwrap_or_default(),
        edited_from: edited.map(|_| written.clone()),
    };
    match handle::bind(thread, tool, edited.cloned().unwrap_or(written), &rules) {
        Ok(bound) => Action::Invoke(Box::new(Invocation {
            bound,
            needs_approval: tool.declared.needs_approval && resumed.is_none(),
            edited: edited.is_some(),
            inputs: resumed.map(|(_, inputs)| inputs).unwrap_or_default(),
        })),
        Err(Refusal(text)) => Action::Settle(Box::new(CallResult::text(call, Status::Refused, text))),
    }
}
