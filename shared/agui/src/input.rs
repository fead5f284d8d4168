//! `RunAgentInput`, checked and put in the core's terms. A null counts as absent.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Map, Value};
use waybill_conversation::ask::Answer;
use waybill_conversation::capture::{Block, Output};
use waybill_conversation::json::Tree;
use waybill_conversation::posted::{self, ClientState, Instruction, OtherState, Posted};
use waybill_conversation::text::{clip, is_blank};
use waybill_conversation::tool::{Declarations, Kind};
use waybill_conversation::{Call, Json, Tool, id, state};

use crate::TOOL_STATE;

const MAX_ID_CHARS: usize = 200;
/// Each key is a version, which the thread keeps in memory.
const MAX_STATE_KEYS: usize = 10_000;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RunAgentInput {
    thread_id: Option<String>,
    run_id: Option<String>,
    messages: Option<Vec<Message>>,
    #[serde(default)]
    state: Json,
    tools: Option<Tree<Vec<ClientTool>>>,
    context: Option<Vec<Context>>,
    forwarded_props: Option<Json>,
    resume: Option<Tree<Vec<Resume>>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Message {
    id: String,
    role: Role,
    content: Option<Json>,
    tool_calls: Option<Vec<ToolCall>>,
    tool_call_id: Option<String>,
    error: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Role {
    System,
    Developer,
    User,
    Assistant,
    Tool,
    Reasoning,
    Activity,
}

#[derive(Deserialize)]
struct ToolCall {
    id: String,
    function: Function,
}

#[derive(Deserialize)]
struct Function {
    name: String,
    arguments: Option<String>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "lowercase", rename_all_fields = "camelCase")]
enum Part {
    Text {
        text: String,
    },
    #[serde(alias = "image", alias = "audio", alias = "video")]
    Document {
        source: Source,
        #[serde(default)]
        metadata: Value,
    },
    /// The form of clients before 1.0.
    Binary {
        mime_type: String,
        data: Option<String>,
        filename: Option<String>,
    },
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "lowercase", rename_all_fields = "camelCase")]
enum Source {
    Data { value: String, mime_type: String },
    Url { value: String },
    File {},
}

#[derive(Deserialize)]
struct ClientTool {
    name: String,
    description: Option<String>,
    #[serde(default)]
    parameters: Value,
}

#[derive(Deserialize)]
struct Context {
    description: String,
    value: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Resume {
    interrupt_id: String,
    status: ResumeStatus,
    payload: Option<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum ResumeStatus {
    Resolved,
    Cancelled,
}

/// Ids are any text that a URL can carry.
pub fn check_id(name: &str, id: &str) -> Result<(), String> {
    if id.is_empty() || id.chars().nth(MAX_ID_CHARS).is_some() || matches!(id, "." | "..") {
        return Err(format!("{name} must have 1 to {MAX_ID_CHARS} characters, and cannot be `.` or `..`."));
    }
    Ok(())
}

/// Reads a JSON body, or says where it is wrong.
pub fn from_json<T: serde::de::DeserializeOwned>(body: &[u8]) -> Result<T, String> {
    let body = &*waybill_conversation::json::well_formed(body);
    serde_json::from_slice(body).map_err(|error| {
        let located = serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_slice(body));
        let cause = located.err().filter(|_| error.is_data()).map_or(error.to_string(), |error| error.to_string());
        format!("The body is not valid: {}", clip(&cause, 300))
    })
}

/// The thread's id, and the request.
pub fn parse(body: &[u8]) -> Result<(String, Posted), String> {
    let input: RunAgentInput = from_json(body)?;
    let thread_id = input.thread_id.unwrap_or_else(|| id::mint("thread"));
    let run_id = input.run_id.unwrap_or_else(|| id::mint("run"));
    check_id("threadId", &thread_id)?;
    check_id("runId", &run_id)?;

    let mut posted = Posted { request: id::digest([run_id.as_bytes(), body]), run_id, ..Posted::default() };
    for (index, message) in input.messages.into_iter().flatten().enumerate() {
        posted.holds_reasoning |= matches!(message.role, Role::Reasoning);
        let taken = take(message, &mut posted.instructions)
            .map_err(|cause| format!("messages[{index}]: {}", clip(&cause, 300)))?;
        posted.messages.extend(taken);
    }
    let mut context: Vec<_> = posted.instructions.iter().map(|instruction| instruction.text.clone()).collect();
    context.extend(input.context.into_iter().flatten().map(|item| format!("{}:\n{}", item.description, item.value)));
    context.retain(|text| !is_blank(text));
    if !context.is_empty() {
        let lead =
            "The app that the user is in adds the following. Where it conflicts with the above, the above holds.";
        posted.context = format!("{lead}\n\n{}", context.join("\n\n"));
    }

    for ClientTool { name, description, parameters } in input.tools.into_iter().flat_map(|tools| tools.0) {
        check_id("A tool's name", &name)?;
        let description = description.unwrap_or_default();
        let tool = Tool::new(Kind::Client, state::CLIENT, &name, &description, parameters, Declarations::default());
        posted.tools.push(Arc::new(tool));
    }
    posted.other_state = match &input.state {
        state if state.is_object() => None,
        state if state.is_null() => Some(OtherState::Null),
        _ => Some(OtherState::Value),
    };
    posted.state = client_state(&input.state)?;
    let answer = |resume: Resume| Answer {
        ask: resume.interrupt_id,
        payload: matches!(resume.status, ResumeStatus::Resolved)
            .then(|| resume.payload.unwrap_or_else(|| Map::new().into())),
    };
    posted.resume = input.resume.into_iter().flat_map(|answers| answers.0).map(answer).collect();

    let [own] = input.forwarded_props.unwrap_or_default().pick(["waybill"]);
    let [replace_from, last_message] = own.unwrap_or_default().pick(["replaceFrom", "lastMessageId"]);
    let message_id = |name: &str, value: Option<Json>| {
        let id = value.map(|value| value.read::<Option<String>>()).transpose();
        id.map_err(|_| format!("forwardedProps.waybill.{name} must be a message id."))
    };
    posted.replace_from = message_id("replaceFrom", replace_from)?.flatten();
    posted.last_message = message_id("lastMessageId", last_message)?;
    Ok((thread_id, posted))
}

fn client_state(state: &Json) -> Result<ClientState, String> {
    let mut own = ClientState::new();
    for (key, value) in state.fields().filter(|(key, _)| key != TOOL_STATE) {
        check_id("A state key", &key)?;
        if key.contains('/') {
            return Err(format!("The state key {key:?} has a slash, which only tools' keys may have."));
        }
        own.insert(key.into_owned(), value);
        if own.len() > MAX_STATE_KEYS {
            return Err(format!("The state has more than {MAX_STATE_KEYS} keys. Put them in an object under one key."));
        }
    }
    Ok(own)
}

fn take(message: Message, instructions: &mut Vec<Instruction>) -> Result<Option<posted::Message>, String> {
    let Message { id, role, content, tool_calls, tool_call_id, error } = message;
    Ok(Some(match role {
        Role::Reasoning | Role::Activity => return Ok(None),
        Role::System | Role::Developer => {
            instructions.push(Instruction {
                id,
                is_system: matches!(role, Role::System),
                text: posted::text_of(&parts(content)?),
            });
            return Ok(None);
        }
        _ if let Err(cause) = check_id("id", &id) => return Err(cause),
        Role::User => posted::Message::User { id, parts: parts(content)? },
        Role::Assistant => {
            let call = |ToolCall { id, function }| Call {
                id,
                name: function.name,
                arguments: function.arguments.unwrap_or_default(),
                ..Call::default()
            };
            let calls = tool_calls.into_iter().flatten().map(call).collect();
            posted::Message::Assistant { id, text: posted::text_of(&parts(content)?), calls }
        }
        Role::Tool => {
            let block = |part| match part {
                posted::Part::Text(text) => Block::Text(text),
                posted::Part::File { mime, base64, .. } => Block::Binary { mime, base64 },
                posted::Part::Kept { .. } | posted::Part::Remote => Block::Text("[a linked file, not fetched]".into()),
            };
            let mut blocks: Vec<_> = parts(content)?.into_iter().map(block).collect();
            let error = error.filter(|error| !error.is_empty());
            let failed = error.is_some();
            let is_new =
                |error: &String| !blocks.iter().any(|block| matches!(block, Block::Text(text) if text == error));
            blocks.extend(error.filter(is_new).map(Block::Text));
            let call = tool_call_id.ok_or("a tool message needs a toolCallId")?;
            posted::Message::Tool { id, call, output: Output { blocks, structured: None, failed } }
        }
    }))
}

fn parts(content: Option<Json>) -> Result<Vec<posted::Part>, String> {
    let parts: Vec<Part> = match &content {
        None => Vec::new(),
        Some(content) if let Some(text) = content.string() => vec![Part::Text { text: text.into_owned() }],
        Some(other) => other.read().map_err(|error| format!("content: {error}"))?,
    };
    let part = |part| match part {
        Part::Text { text } => posted::Part::Text(text),
        Part::Binary { mime_type, data: Some(base64), filename } => {
            posted::Part::File { name: filename, mime: mime_type, base64 }
        }
        Part::Binary { .. } => posted::Part::Remote,
        Part::Document { source, metadata } => {
            let name = metadata["filename"].as_str().map(str::to_owned);
            match source {
                Source::Data { value, mime_type } => posted::Part::File { name, mime: mime_type, base64: value },
                Source::Url { value } => match value.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,"))
                {
                    Some((mime, base64)) => posted::Part::File { name, mime: mime.into(), base64: base64.into() },
                    None => posted::Part::Remote,
                },
                Source::File {} => {
                    metadata["waybill"]["seq"].as_u64().map_or(posted::Part::Remote, |seq| posted::Part::Kept { seq })
                }
            }
        }
    };
    Ok(parts.into_iter().map(part).collect())
}
