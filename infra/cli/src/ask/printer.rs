//! Printing a run's events. A stream that is attached to plays the run from its start, and nothing is printed twice.

use std::collections::{HashMap, HashSet};
use std::io::{ErrorKind, Write, stderr, stdout};

use anyhow::{Result, ensure};
use futures::StreamExt;
use futures::stream::BoxStream;
use serde_json::Value;
use url::Url;
use waybill_conversation::text;

use crate::client::printable;

pub struct Printer {
    page: Url,
    /// Each event is printed as it came.
    is_raw: bool,
    /// By id: each message's text, and each call's name and arguments, as far as this stream has given them.
    pieces: HashMap<String, String>,
    /// By id: how many bytes of each message have been printed.
    printed: HashMap<String, usize>,
    /// The other events that have been printed, by their type and id.
    seen: HashSet<[String; 2]>,
    /// In the order in which they began, by which they are numbered.
    subagents: Vec<Value>,
}

pub fn field(value: &Value, name: &str) -> String {
    printable(value[name].as_str().unwrap_or_default())
}

/// Whether the reader of the output has left early, as `head` does.
pub fn is_output_closed(error: &anyhow::Error) -> bool {
    error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
}

fn line(text: &str) -> String {
    text::clip(&text.replace('\n', " "), 300).into()
}

impl Printer {
    pub fn new(page: Url, is_raw: bool) -> Self {
        let (pieces, printed, seen, subagents) = Default::default();
        Self { page, is_raw, pieces, printed, seen, subagents }
    }

    /// Gives the terminal event of the run with this id, or nothing if the stream ends before the run does.
    pub async fn print_run(&mut self, mut events: BoxStream<'_, Result<String>>, run: &Value) -> Result<Option<Value>> {
        self.pieces.clear();
        while let Some(Ok(text)) = events.next().await {
            let event: Value = serde_json::from_str(&text)?;
            let kind = event["type"].as_str().unwrap_or_default();
            ensure!(kind != "RUN_STARTED" || event["runId"] == *run, "Another run has followed. See {}", self.page);
            match self.is_raw {
                true => writeln!(stdout(), "{text}")?,
                false => self.print(kind, &event)?,
            }
            if matches!(kind, "RUN_FINISHED" | "RUN_ERROR") {
                return Ok((event["code"] != "attach_timeout").then_some(event));
            }
        }
        Ok(None)
    }

    /// A subagent's number. The agent has none.
    fn number(&mut self, event: &Value) -> Option<usize> {
        let id = event.get("subagentRunId")?;
        if !self.subagents.contains(id) {
            self.subagents.push(id.clone());
        }
        self.subagents.iter().position(|known| known == id).map(|at| at + 1)
    }

    /// The part of a message that a delta adds to what has been printed.
    fn unprinted(&mut self, id: String, delta: &str) -> String {
        let printed = self.printed.entry(id.clone()).or_default();
        let text = self.pieces.entry(id).or_default();
        text.push_str(delta);
        let new = text.get(*printed..).unwrap_or_default();
        *printed += new.len();
        new.into()
    }

    fn print(&mut self, kind: &str, event: &Value) -> std::io::Result<()> {
        let id = ["toolCallId", "messageId", "subagentRunId"].into_iter().find(|name| event[name].is_string());
        let id = field(event, id.unwrap_or_default());
        // A subagent's work is set in from the margin, and its words are no part of the answer.
        let number = self.number(event);
        let margin = number.map_or(String::new(), |number| format!("{number} | "));
        match kind {
            "TEXT_MESSAGE_CONTENT" => match self.unprinted(id, &field(event, "delta")) {
                new if number.is_none() => write!(stdout(), "{new}")?,
                new if !new.is_empty() => writeln!(stderr(), "{margin}{}", line(&new))?,
                _ => {}
            },
            "TOOL_CALL_START" => drop(self.pieces.insert(id, field(event, "toolCallName") + " ")),
            "TOOL_CALL_ARGS" => self.pieces.entry(id).or_default().push_str(&field(event, "delta")),
            "CUSTOM" if event["name"] == "waybill.waiting" => {
                writeln!(stderr(), "waiting for the model: {}", field(&event["value"], "reason").replace('_', " "))?
            }
            _ if !self.seen.insert([kind.into(), id.clone()]) => {}
            "SUBAGENT_STARTED" => writeln!(stderr(), "{margin}subagent: {}", line(&field(event, "description")))?,
            "TEXT_MESSAGE_END" if number.is_none() => {
                writeln!(stdout())?;
                if let Some(model) = event["metadata"]["waybill"]["model"].as_str() {
                    writeln!(stderr(), "model: {}", printable(model))?;
                }
            }
            "TOOL_CALL_END" => {
                writeln!(stderr(), "{margin}call: {}", line(&self.pieces.remove(&id).unwrap_or_default()))?
            }
            "TOOL_CALL_RESULT" => {
                let status = field(&event["metadata"]["waybill"], "status");
                writeln!(stderr(), "{margin}  {status}: {}", line(&field(event, "content")))?
            }
            "ACTIVITY_SNAPSHOT" if event["activityType"] != "mcp-apps" => {
                writeln!(stderr(), "{margin}  {}", field(&event["content"], "display"))?;
                if event["activityType"] == "state.shown" {
                    writeln!(stderr(), "  see it at {}", self.page)?;
                }
            }
            _ => {}
        }
        stdout().flush()
    }
}
