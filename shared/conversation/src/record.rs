//! What a thread's log holds. These types are the storage format: see `docs/architecture.md`.

use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::ask::{Answer, Ask};
use crate::compact::Checkpoint;
use crate::reply::Reply;
use crate::state::Version;

/// The storage format that this build writes and reads.
pub const FORMAT: u32 = 1;

/// The records of one atomic append.
pub type Entry = Vec<Record>;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    Started(RunStart),
    /// An edit or a regeneration: `turn` and what follows it are replaced, with the writes in `seqs`.
    Rewound {
        turn: u32,
        seqs: std::ops::Range<u64>,
    },
    /// Client state and attachments.
    Wrote(Vec<Arc<Version>>),
    Question(Arc<Question>),
    Reply(Arc<Reply>),
    Result(Arc<CallResult>),
    Answered(Vec<Answer>),
    Compacted(Arc<Checkpoint>),
    Ended(Outcome),
}

impl Record {
    /// What it writes to state, in order.
    pub fn versions(&self) -> impl DoubleEndedIterator<Item = &Arc<Version>> {
        let (wrote, published) = match self {
            Self::Wrote(versions) => (&versions[..], None),
            Self::Result(result) => (&[][..], Some(result.published.values())),
            _ => (&[][..], None),
        };
        wrote.iter().chain(published.into_iter().flatten())
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RunStart {
    pub id: String,
    /// A hash of the request, by which a retry is known.
    pub request: String,
    /// The lease under which the run writes.
    pub writer: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Question {
    pub id: String,
    pub turn: u32,
    /// The first state version of this turn, to which an edit rewinds.
    pub first_seq: u64,
    pub parts: Vec<Part>,
    /// For the model only: the state keys that came with the question.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub notice: String,
}

impl Question {
    pub fn text(&self) -> String {
        let texts = self.parts.iter().filter_map(|part| match part {
            Part::Text(text) => Some(text.as_str()),
            Part::File(_) => None,
        });
        texts.collect()
    }

    pub fn files(&self) -> impl Iterator<Item = &File> {
        self.parts.iter().filter_map(|part| match part {
            Part::File(file) => Some(file),
            Part::Text(_) => None,
        })
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    Text(String),
    File(File),
}

/// A file whose bytes are a state version.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct File {
    pub name: String,
    pub mime: String,
    pub key: String,
    pub seq: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CallResult {
    pub id: String,
    pub call: String,
    /// The tool's own name, without the alias under which the model knew it.
    pub tool: String,
    pub status: Status,
    /// What the model reads. Never empty.
    pub content: String,
    #[serde(default)]
    pub duration_ms: u64,
    /// By argument path.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub received: IndexMap<String, Receipt>,
    /// By field.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub published: IndexMap<String, Arc<Version>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<File>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub view: Option<View>,
    /// The arguments that were sent, if the user changed the model's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub edited: Option<serde_json::Value>,
}

impl CallResult {
    /// A result that is only text.
    pub fn text(call: &crate::Call, status: Status, content: impl Into<String>) -> Self {
        Self {
            id: format!("{}_result", call.id),
            call: call.id.clone(),
            tool: call.name.clone(),
            status,
            content: content.into(),
            duration_ms: 0,
            received: IndexMap::new(),
            published: IndexMap::new(),
            images: Vec::new(),
            view: None,
            edited: None,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Ok,
    Failed,
    /// Waybill did not make the call.
    Refused,
    /// The user did not allow the call.
    Denied,
    Cancelled,
    /// The call may or may not have taken effect.
    Unknown,
}

/// One value that a call took from state.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Receipt {
    pub key: String,
    pub seq: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    pub tool: String,
    pub display: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct View {
    pub toolset: String,
    pub uri: String,
    /// The small fields of the structured result.
    pub data: IndexMap<String, Box<RawValue>>,
    /// The fields that stand in `published` instead.
    pub refs: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// Any call that is still open waits on the client.
    Success,
    Cancelled,
    Interrupt(Vec<Ask>),
    Error(Failure),
}

/// Why a run failed, in words that the user may see.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub code: String,
    pub message: String,
}

impl Failure {
    pub fn new(code: &str, message: impl Into<String>) -> Self {
        Self { code: code.into(), message: message.into() }
    }

    pub fn interrupted() -> Self {
        Self::new("run_interrupted", "The run was interrupted before it finished. What it had stored is kept.")
    }
}
