//! The built-in `inspect_state`: bounded reading and searching of stored values.

mod search;

use std::borrow::Cow;
use std::sync::{Arc, LazyLock};

use regex::Regex;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::handle::{self, Values};
use crate::text::{clip, head};
use crate::tool::{Declarations, Kind};
use crate::{Json, Thread, Tool, Version, path};

const VALUE_CHARS: usize = 4000;
/// A slice is the model's way to page through a long value, so it may be longer.
const SLICE_CHARS: usize = 12_000;
const MAX_LISTED: usize = 60;
/// How much one search over every key reads.
const SEARCH_BYTES: usize = 32_000_000;

pub fn tool() -> Arc<Tool> {
    static TOOL: LazyLock<Arc<Tool>> = LazyLock::new(|| {
        let schema = json!({"properties": {
            "key": {"type": "string", "description": "A state key, or * for all keys."},
            "path": {
                "type": "string", "description": "A part of the value, such as a.b[0]. End with [from:to] to page \
                 through an array or a text.",
            },
            "pattern": {"type": "string", "description": "A regular expression to search for, ignoring case."},
            "turn": {
                "type": "integer", "description": "Read state as it was at the end of this turn, counting from 1.",
            },
        }, "required": ["key"]});
        let description = "Read or search a value in session state. A large value is outlined, not shown whole.";
        Arc::new(Tool::new(Kind::Inspect, "waybill", "inspect_state", description, schema, Declarations::default()))
    });
    TOOL.clone()
}

#[derive(Debug, Deserialize)]
pub struct Request {
    key: Option<String>,
    path: Option<String>,
    pattern: Option<String>,
    turn: Option<u32>,
}

/// A request whose answer needs values.
#[derive(Debug)]
pub struct Inspection {
    pub versions: Vec<Arc<Version>>,
    path: String,
    pattern: Option<String>,
    every_key: bool,
    footer: String,
}

/// What `plan` could answer from metadata alone.
#[derive(Debug)]
pub struct Answer {
    pub text: String,
    pub found: bool,
}

pub fn plan(thread: &Thread, request: Request) -> Result<Inspection, Answer> {
    let state = &thread.state;
    let written = request.key.as_deref().unwrap_or_default();
    let written = written.strip_prefix(handle::PREFIX).unwrap_or(written);
    let (key, turn, path) = handle::split(written, state).unwrap_or((written, None, None));
    let turn = request.turn.or(turn);
    let path = request.path.as_deref().filter(|path| !path.is_empty()).or(path).unwrap_or_default();
    let pattern = request.pattern.filter(|pattern| !pattern.is_empty());
    if let Some(turn) = turn.filter(|turn| !(1..=thread.turn()).contains(turn)) {
        let miss = json!({"no_such_turn": turn, "turns_so_far": thread.turn(), "reason": "Turns count from 1."});
        return Err(Answer { text: miss.to_string(), found: false });
    }
    let listed = |mut answer: Value, found| {
        let versions = state.newest_first(turn);
        let shapes = versions.iter().take(MAX_LISTED).map(|version| {
            let shape = match state.turns_written(version) {
                1 => version.shape.clone(),
                turns => format!("{} (written in {turns} turns)", version.shape),
            };
            (head(&version.key, 200).to_owned(), shape.into())
        });
        answer["available_keys"] = shapes.collect::<Map<_, _>>().into();
        if versions.len() > MAX_LISTED {
            answer["older_keys"] = (versions.len() - MAX_LISTED).into();
        }
        if let Some(turn) = turn {
            answer["at_turn"] = turn.into();
        }
        Answer { text: answer.to_string(), found }
    };
    if key.is_empty() || key == "*" {
        if !path.is_empty() {
            return Err(listed(json!({"error": "A path needs one key."}), false));
        }
        if pattern.is_none() {
            return Err(listed(json!({}), true));
        }
        let (mut versions, mut bytes) = (state.newest_first(turn), 0);
        let all = versions.len();
        versions.retain(|version| {
            let fits = bytes + version.bytes <= SEARCH_BYTES;
            bytes += if fits { version.bytes } else { 0 };
            fits
        });
        let footer = match all - versions.len() {
            0 => String::new(),
            skipped => format!("\n[{skipped} large key(s) were not searched; search them one by one]"),
        };
        let versions = versions.into_iter().cloned().collect();
        return Ok(Inspection { versions, path: String::new(), pattern, every_key: true, footer });
    }
    let version = state.get(key, turn).ok_or_else(|| listed(json!({"unknown_or_empty_key": head(key, 200)}), false))?;
    let footer = match (turn, state.turns_written(version)) {
        (Some(turn), _) => format!("\n[as of the end of turn {turn}]"),
        (None, 1) => String::new(),
        (None, turns) => format!("\n[written in {turns} turns; give `turn` to read an earlier value]"),
    };
    Ok(Inspection { versions: vec![version.clone()], path: path.into(), pattern, every_key: false, footer })
}

impl Inspection {
    /// A search gives what it has found as soon as `out_of_time` says so.
    pub fn answer(&self, values: &Values, out_of_time: &dyn Fn() -> bool) -> Answer {
        let mut parts = Vec::new();
        for version in &self.versions {
            let Some(whole) = values.get(&version.seq) else { continue };
            match self.select(version, whole) {
                Ok(part) => parts.push((version.key.as_str(), part)),
                Err(path::Miss { failed_at, context }) => {
                    let (path, failed_at) = (head(&self.path, 300), head(&failed_at, 300));
                    let miss =
                        json!({"path_not_found": path, "key": version.key, "failed_at": failed_at, "context": context});
                    return Answer { text: miss.to_string(), found: false };
                }
            }
        }
        let text = match (&self.pattern, parts.first()) {
            (None, Some((key, part))) => self.show(key, part),
            (pattern, _) => {
                let at = |key| if self.every_key { format!("{key}#") } else { self.path.clone() };
                let values: Vec<_> = parts.iter().map(|(key, part)| (at(key), part)).collect();
                search::search(pattern.as_deref().unwrap_or_default(), &values, out_of_time)
            }
        };
        Answer { text: text + &self.footer, found: true }
    }

    /// Models often begin a path with the key's own name.
    fn select(&self, version: &Version, whole: &Json) -> Result<Json, path::Miss> {
        path::select(whole, &self.path).or_else(|miss| {
            let names = [version.key.as_str(), version.key.rsplit('/').next().unwrap_or_default()];
            let rest = names.iter().find_map(|name| self.path.strip_prefix(name));
            let rest = rest.filter(|rest| rest.is_empty() || rest.starts_with(['.', '[']));
            rest.and_then(|rest| path::select(whole, rest).ok()).ok_or(miss)
        })
    }

    fn show(&self, key: &str, value: &Json) -> String {
        let sliced = path::parse(&self.path).is_some_and(|path| matches!(path.last(), Some(path::Segment::Slice(..))));
        let text = without_files(value.get());
        let size = text.chars().count();
        if size <= if sliced { SLICE_CHARS } else { VALUE_CHARS } {
            return text.into();
        }
        let (kind, outline) = if value.is_object() {
            let shapes =
                value.fields().take(MAX_LISTED).map(|(name, field)| (head(&name, 60).into(), field.shape().into()));
            ("object", Value::Object(shapes.collect()))
        } else if let (Some(length), Some(first)) = (value.length(), value.items().next()) {
            let sample = without_files(first.get());
            let sample = serde_json::from_str(head(&sample, 500)).unwrap_or_else(|_| json!(clip(&sample, 500)));
            ("array", json!({"length": length, "items": first.shape(), "first": sample}))
        } else {
            let whole = value.string().unwrap_or_default();
            ("str", json!({"length": whole.chars().count(), "start": head(&whole, 2000)}))
        };
        let hint = "Too large to show. Give a `path` to a part, a slice such as [0:20] of an array or [0:8000] of a \
            text, or a `pattern`.";
        json!({"key": key, "size_chars": size, "type": kind, "outline": outline, "hint": hint}).to_string()
    }
}

/// JSON text with each `data:` URL replaced by its kind and size.
fn without_files(text: &str) -> Cow<'_, str> {
    static FILE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#""data:([a-zA-Z0-9.+/=;-]{0,100});base64,([A-Za-z0-9+/=]*)"#).expect("a valid pattern")
    });
    if !text.contains("\"data:") {
        return text.into();
    }
    FILE.replace_all(text, |file: &regex::Captures| format!("\"<{}, {} bytes>", &file[1], file[2].len() * 3 / 4))
}
