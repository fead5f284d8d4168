//! Building threads in memory, through the same admission and folds as a run.

use std::sync::Arc;

use serde_json::{Value, json};
use waybill_conversation::Json;
use waybill_conversation::admit::{Admission, Policy, Rejection, admit};
use waybill_conversation::capture::{Output, capture};
use waybill_conversation::handle::Values;
use waybill_conversation::prompt::{Message, Piece, Prompt};
use waybill_conversation::record::Entry;
use waybill_conversation::state::Origin;
use waybill_conversation::text::is_blank;
use waybill_conversation::tool::{Declarations, Kind};
use waybill_conversation::{Blob, CallResult, Delta, Record, Reply, Stored, Thread, Tool, id};

#[derive(Default)]
pub struct Log {
    pub thread: Thread,
    pub entries: Vec<Entry>,
    blobs: Vec<Blob>,
}

pub fn tool(name: &str, declared: Declarations) -> Arc<Tool> {
    Arc::new(Tool::new(Kind::Server, "set", name, "", json!({}), declared))
}

pub fn structured(value: &Value) -> Output {
    Output { structured: Some(Json::of(value)), ..Output::default() }
}

impl Log {
    /// A thread with one question.
    pub fn asked() -> Self {
        let mut log = Self::default();
        log.ask("hello");
        log
    }

    pub fn post(&mut self, input: &Value) -> Result<(), Rejection> {
        let (_, mut posted) = waybill_agui::input::parse(input.to_string().as_bytes()).unwrap();
        let policy = Policy { writer: "w", unsupported: &[], validate: |_, _| Ok(()) };
        if let Admission::Run { entry, blobs, .. } = admit(&mut self.thread, &mut posted, &policy)? {
            self.entries.push(entry);
            self.blobs.extend(blobs);
        }
        Ok(())
    }

    pub fn ask(&mut self, text: &str) {
        self.post(&json!({"messages": [{"id": id::mint("q"), "role": "user", "content": text}]})).unwrap();
    }

    pub fn append(&mut self, entry: Entry) {
        self.thread.append(&entry);
        self.entries.push(entry);
    }

    pub fn reply(&mut self, text: &str, calls: &[(&str, Value)]) {
        let mut reply = Reply::begin(String::new());
        reply.push(Delta::Text(text.into()));
        for (index, (name, arguments)) in calls.iter().enumerate() {
            reply.push(Delta::Call { name: (*name).into(), provider_id: None });
            reply.push(Delta::Arguments(index, arguments.to_string()));
        }
        self.append(vec![Record::Reply(reply.into())]);
    }

    /// Gives the first open call this output.
    pub fn answer(&mut self, tool: &Tool, output: Output) -> Arc<CallResult> {
        let call = self.thread.open_calls().next().unwrap();
        let (result, blobs) = capture(&self.thread, call, tool, Origin::default(), output);
        let result = Arc::new(result);
        self.blobs.extend(blobs);
        self.append(vec![Record::Result(result.clone())]);
        result
    }

    pub fn call(&mut self, tool: &Tool, output: Output) -> Arc<CallResult> {
        self.reply("", &[(&tool.name, json!({}))]);
        self.answer(tool, output)
    }

    /// Writes `value` under `key`.
    pub fn write(&mut self, key: &str, value: &Value) {
        let declared = Declarations { produces: [("field".into(), key.into())].into(), ..Declarations::default() };
        self.call(&tool("make", declared), structured(&json!({"field": value})));
    }

    pub fn values(&self) -> Values {
        let value = |stored: &Stored| match stored {
            Stored::Inline(value) => value.clone().into(),
            Stored::Blob(hash) => self.blobs.iter().find(|blob| blob.hash == *hash).unwrap().json.clone(),
        };
        self.thread.state.writes().iter().map(|version| (version.seq, value(&version.value))).collect()
    }
}

/// Why the strictest provider would refuse this prompt.
pub fn provider_objection(prompt: &Prompt) -> Option<String> {
    let (mut assistant_next, mut awaited) = (false, Vec::new());
    for (index, message) in prompt.messages.iter().enumerate() {
        let is_assistant = matches!(message, Message::Assistant { .. } | Message::Filler(_));
        let (blank, answered) = match message {
            Message::User(pieces) => (
                pieces.is_empty() || pieces.iter().any(|piece| matches!(piece, Piece::Text(text) if is_blank(text))),
                vec![],
            ),
            Message::Assistant { reply, .. } => (is_blank(&reply.text) && reply.calls.is_empty(), vec![]),
            Message::Filler(text) => (is_blank(text), vec![]),
            Message::Results(_, results) => (
                results.iter().any(|result| is_blank(&result.text)),
                results.iter().map(|result| &result.call.id).collect(),
            ),
        };
        if is_assistant != assistant_next || blank || answered != awaited {
            return Some(format!("message {index}: {message:?}"));
        }
        assistant_next = !is_assistant;
        awaited = if let Message::Assistant { reply, .. } = message {
            reply.calls.iter().map(|call| &call.id).collect()
        } else {
            vec![]
        };
    }
    (!assistant_next).then(|| "it does not end with the user".into())
}
