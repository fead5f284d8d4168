//! `inspect_state`: bounded reading and searching of stored values.

mod search;
mod show;

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::seam::{Builtin, Computation, Materials, Plan, Request, Work};
use crate::job::{Input, Job, Task};
use crate::log::{Status, Version};
use crate::thread::{HANDLE_PREFIX, State};
use crate::tools::handle::{Handle, When};
use crate::value::text::head;
use crate::value::{Json, path};
use show::{MAX_LISTED, show};

pub const INSPECT: &str = "inspect_state";
/// How much one search over every key reads.
const SEARCH_BYTES: usize = 32_000_000;

pub fn builtin() -> Builtin {
    let schema = json!({"properties": {
        "key": {"type": "string", "description": "Or * for all"},
        "path": {"type": "string", "description": "a.b[0], or a[from:to] to page a list or text"},
        "pattern": {"type": "string", "description": "Regex"},
        "turn": {"type": "integer"},
    }, "required": ["key"]});
    let description = "Read, outline or search a stored value.";
    Builtin { key_parameter: Some("key"), ..Builtin::new(INSPECT, description, schema, false, plan) }
}

#[derive(Deserialize)]
struct Arguments {
    key: Option<String>,
    path: Option<String>,
    pattern: Option<String>,
    turn: Option<u32>,
}

fn plan(request: &Request) -> Plan {
    let arguments: Arguments = match request.arguments.read() {
        Ok(arguments) => arguments,
        Err(error) => return Plan::Refuse(error.to_string()),
    };
    let state = &request.thread.state;
    let written = arguments.key.as_deref().unwrap_or_default();
    let written = written.strip_prefix(HANDLE_PREFIX).unwrap_or(written);
    let mut handle =
        Handle::parse(written, state).unwrap_or(Handle { key: written, when: When::Now, path: None, format: None });
    if let Some(turn) = arguments.turn.filter(|_| !matches!(handle.when, When::Seq(_))) {
        handle.when = When::EndOfTurn(turn);
    }
    let turn = if let When::EndOfTurn(turn) = handle.when { Some(turn) } else { None };
    let path = arguments.path.as_deref().filter(|path| !path.is_empty()).or(handle.path).unwrap_or_default();
    let pattern = arguments.pattern.filter(|pattern| !pattern.is_empty());

    let turns_so_far = request.thread.turn();
    if let Some(turn) = turn.filter(|turn| !(1..=turns_so_far).contains(turn)) {
        let miss = json!({"no_such_turn": turn, "turns_so_far": turns_so_far, "reason": "Turns count from 1."});
        return Plan::Say(Status::Failed, miss.to_string());
    }
    let standing = |key: &str| request.circumstances.standing(state, key, turn);
    let all = || state.newest_first(turn).into_iter().filter_map(|newest| standing(&newest.key)).collect::<Vec<_>>();
    let with_keys = |status, answer| Plan::Say(status, with_keys(answer, state, &all(), turn));
    if handle.key.is_empty() || handle.key == "*" {
        return match pattern {
            _ if !path.is_empty() => with_keys(Status::Failed, json!({"error": "A path needs one key."})),
            Some(pattern) => search_every_key(all(), pattern),
            None => with_keys(Status::Ok, json!({})),
        };
    }
    let version = if let When::Seq(_) = handle.when { handle.version(state) } else { standing(handle.key) };
    let Some(version) = version else {
        return with_keys(Status::Failed, json!({"unknown_or_empty_key": head(written, 200)}));
    };
    let footer = match (handle.when, state.turns_written(version)) {
        (When::EndOfTurn(turn), _) => format!("\n[as of the end of turn {turn}]"),
        (When::Now, turns @ 2..) => format!("\n[written in {turns} turns; give `turn` to read an earlier value]"),
        _ => String::new(),
    };
    read_one(version.clone(), path.to_owned(), pattern, footer)
}

/// `answer` with the keys that exist.
fn with_keys(mut answer: Value, state: &State, versions: &[&Arc<Version>], turn: Option<u32>) -> String {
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
    answer.to_string()
}

fn search_every_key(all: Vec<&Arc<Version>>, pattern: String) -> Plan {
    let mut versions = Vec::new();
    let mut bytes = 0;
    let mut skipped = 0;
    for version in all {
        if !version.needs_job() && bytes + version.bytes <= SEARCH_BYTES {
            bytes += version.bytes;
            versions.push(version.clone());
        } else {
            skipped += 1;
        }
    }
    let searched = versions.clone();
    let run = move |materials: &Materials| {
        let with_path =
            |version: &Arc<Version>| Some((format!("{}#", version.key), materials.values.get(&version.seq)?));
        let values: Vec<_> = searched.iter().filter_map(with_path).collect();
        let mut text = search::search(&pattern, &values, materials.is_out_of_time);
        if skipped > 0 {
            text += &format!("\n[{skipped} large key(s) were not searched; search them one by one]");
        }
        (Status::Ok, text)
    };
    Plan::Work(Work { versions, run: Box::new(run) })
}

fn read_one(version: Arc<Version>, path: String, pattern: Option<String>, footer: String) -> Plan {
    if version.needs_job() {
        let task = Task::Inspect { key: version.key.clone(), pattern };
        let job = Job::new(task, vec![Input::of(&version.key, &version, Some(&path))]);
        return Plan::Compute(Box::new(Computation { footer, ..Computation::unsaved(job) }));
    }
    let versions = vec![version.clone()];
    let run = move |materials: &Materials| {
        let whole = &materials.values[&version.seq];
        match inspect(&version.key, whole, &path, pattern.as_deref(), materials.is_out_of_time) {
            Ok(text) => (Status::Ok, text + &footer),
            Err(miss) => (Status::Failed, miss),
        }
    };
    Plan::Work(Work { versions, run: Box::new(run) })
}

/// What the model reads of `whole`, which is the value of `key`, or why its path leads nowhere.
pub fn inspect(
    key: &str,
    whole: &Json,
    path: &str,
    pattern: Option<&str>,
    is_out_of_time: &dyn Fn() -> bool,
) -> Result<String, String> {
    let (at, part) = select(key, whole, path).map_err(|path::Miss { failed_at, context }| {
        json!({"path_not_found": head(path, 300), "key": key, "failed_at": head(&failed_at, 300), "context": context})
            .to_string()
    })?;
    Ok(match pattern {
        Some(pattern) => search::search(pattern, &[(path.to_owned(), &part)], is_out_of_time),
        None => show(key, whole, at, &part),
    })
}

/// The part, with the path that led to it. Models often begin a path with the key's own name.
fn select<'a>(key: &str, whole: &Json, path: &'a str) -> Result<(&'a str, Json), path::Miss> {
    let miss = match path::select(whole, path) {
        Ok(part) => return Ok((path, part)),
        Err(miss) => miss,
    };
    let names = [key, key.rsplit('/').next().unwrap_or_default()];
    let rest = names.iter().find_map(|name| path.strip_prefix(name));
    let rest = rest.filter(|rest| rest.is_empty() || rest.starts_with(['.', '[']));
    rest.and_then(|rest| Some((rest, path::select(whole, rest).ok()?))).ok_or(miss)
}
