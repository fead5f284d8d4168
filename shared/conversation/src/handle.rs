//! Handles: `@state:key`, `@state:key@turn`, and either with `#path`.
//!
//! `bind` decides which versions a call takes, and `Bound::fill` puts their values in. The caller
//! reads the values between the two.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::{Map, Value};

use crate::record::Receipt;
use crate::state::{MODEL, Origin, State, USER};
use crate::{Json, Thread, Tool, Version, path, text};

pub const PREFIX: &str = "@state:";
/// A call may read this many times what it may send.
const READ_FACTOR: usize = 2;

/// Values by `seq`.
pub type Values = HashMap<u64, Json>;

/// Why a call is not made, in words that the model can act on.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(pub String);

impl Refusal {
    pub fn new(tool: &str, cause: &str, state: &State) -> Self {
        Self(format!("{tool} was not run: {}\n\n{}", text::clip(cause, 2000), state.listing(None)))
    }
}

/// Each handle in `arguments`, without its prefix, by argument path.
pub fn find(arguments: &Map<String, Value>) -> IndexMap<String, &str> {
    let mut found = IndexMap::new();
    for (name, value) in arguments {
        let mut at = String::new();
        path::push_field(&mut at, name);
        collect(value, &mut at, &mut found);
    }
    found
}

fn collect<'a>(value: &'a Value, at: &mut String, found: &mut IndexMap<String, &'a str>) {
    let length = at.len();
    match value {
        Value::String(_) => found.extend(as_handle(value).map(|handle| (at.clone(), handle))),
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                at.push_str(&format!("[{index}]"));
                collect(item, at, found);
                at.truncate(length);
            }
        }
        Value::Object(fields) => {
            for (name, field) in fields {
                path::push_field(at, name);
                collect(field, at, found);
                at.truncate(length);
            }
        }
        _ => {}
    }
}

fn as_handle(value: &Value) -> Option<&str> {
    value.as_str()?.trim_start().strip_prefix(PREFIX)
}

/// Splits a handle into key, turn and path. Keys may hold `@` and `#`, so the longest known key wins.
pub fn split<'a>(handle: &'a str, state: &State) -> Option<(&'a str, Option<u32>, Option<&'a str>)> {
    let ends = handle.rmatch_indices(['@', '#']).map(|(at, _)| at);
    [handle.len()].into_iter().chain(ends).find_map(|end| {
        let (key, rest) = handle.split_at(end);
        if state.history(key).is_empty() {
            return None;
        }
        let (turn, path) = rest.split_once('#').map_or((rest, None), |(turn, path)| (turn, Some(path)));
        let turn = match turn.strip_prefix('@') {
            Some(number) => Some(number.parse().ok()?),
            None => None,
        };
        Some((key, turn, path.filter(|path| !path.is_empty())))
    })
}

/// How a call departs from the usual rules.
#[derive(Debug, Default)]
pub struct Rules<'a> {
    /// Calls whose writes this one must not see: those after it in its step.
    pub later_calls: Vec<&'a str>,
    /// Earlier calls of its step that failed, by tool.
    pub failed_before: Vec<&'a Tool>,
    /// The calls of its step.
    pub own_step: Vec<&'a str>,
    /// The versions that the user approved, by handle.
    pub pinned: BTreeMap<String, u64>,
    /// What the model wrote, where the user has edited the arguments since.
    pub edited_from: Option<Map<String, Value>>,
}

/// A call's arguments, with the version that each handle names.
#[derive(Debug)]
pub struct Bound {
    pub arguments: Map<String, Value>,
    pub origin: Origin,
    tool: Arc<Tool>,
    /// By handle.
    targets: BTreeMap<String, (Arc<Version>, Option<String>)>,
}

pub fn bind(thread: &Thread, tool: &Arc<Tool>, arguments: Map<String, Value>, rules: &Rules) -> Result<Bound, Refusal> {
    let state = &thread.state;
    let refuse = |cause: String| Refusal::new(&tool.name, &cause, state);
    let arguments: Map<_, _> =
        arguments.into_iter().map(|(name, value)| (tool.renamed.get(&name).cloned().unwrap_or(name), value)).collect();
    let edited = |name: &str| rules.edited_from.as_ref().is_some_and(|before| before.get(name) != arguments.get(name));
    for name in &tool.declared.not_authored {
        match arguments.get(name).filter(|value| !value.is_null()) {
            None if tool.required.contains(name) => {
                return Err(refuse(format!("`{name}` is missing. It needs an existing value, passed as a handle.")));
            }
            Some(value) if as_handle(value).is_none() && !edited(name) => {
                return Err(refuse(format!(
                    "`{name}` does not accept a value that the model wrote. Pass the handle of an existing value; \
                     if none fits, get one from another tool or tell the user what is missing."
                )));
            }
            _ => {}
        }
    }

    let (mut origin, mut targets) = (Origin::of(&tool.name), BTreeMap::new());
    for (name, _) in arguments.iter().filter(|(_, value)| as_handle(value).is_none() && is_authored(value)) {
        origin.inputs.insert(name.clone(), if edited(name) { USER } else { MODEL }.into());
    }
    for (at, handle) in find(&arguments) {
        let missing = |why: &str| refuse(format!("`{at}` is {PREFIX}{handle}, but {why}."));
        let (key, turn, path) = split(handle, state).ok_or_else(|| missing("that key does not exist"))?;
        if turn.is_some_and(|turn| !(1..=thread.turn()).contains(&turn)) {
            return Err(missing(&format!("the turns so far are 1 to {}", thread.turn())));
        }
        let visible = |version: &&Arc<Version>| {
            turn.is_none_or(|turn| version.turn <= turn)
                && version.origin.call.as_deref().is_none_or(|call| !rules.later_calls.contains(&call))
        };
        let pinned = rules.pinned.get(handle).and_then(|seq| state.by_seq(*seq));
        let version = pinned.or_else(|| state.history(key).iter().rfind(visible));
        let version = version.ok_or_else(|| missing("that key had not been written by then"))?;
        let is_fresh = version.origin.call.as_deref().is_some_and(|call| rules.own_step.contains(&call));
        if let Some(failed) =
            rules.failed_before.iter().find(|tool| turn.is_none() && !is_fresh && tool.may_produce(key))
        {
            let old = format!("{PREFIX}{key}@{}", version.turn);
            return Err(missing(&format!(
                "the call to {} that was to write it failed. For the older value, pass {old}",
                failed.name
            )));
        }
        origin.inputs.insert(at.clone(), version.key.clone());
        origin.sources.insert(at, version.seq);
        targets.insert(handle.to_owned(), (version.clone(), path.map(str::to_owned)));
    }
    Ok(Bound { arguments, origin, tool: tool.clone(), targets })
}

/// Whether anything in `value` is more than a handle.
fn is_authored(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.is_empty() || items.iter().any(is_authored),
        Value::Object(fields) => fields.is_empty() || fields.values().any(is_authored),
        other => as_handle(other).is_none(),
    }
}

/// What a call sends.
#[derive(Debug)]
pub struct Filled {
    pub arguments: Json,
    pub received: IndexMap<String, Receipt>,
}

impl Bound {
    /// The versions whose values `fill` needs, or the cause of a refusal. Even a part needs its whole value read.
    pub fn versions(&self, max_bytes: usize) -> Result<Vec<Arc<Version>>, String> {
        let whole = self.targets.values().filter(|(_, path)| path.is_none());
        if whole.map(|(version, _)| version.bytes).sum::<usize>() > max_bytes {
            return Err(past_limit(max_bytes));
        }
        let by_seq: BTreeMap<_, _> = self.targets.values().map(|(version, _)| (version.seq, version.clone())).collect();
        let max_read = max_bytes.saturating_mul(READ_FACTOR);
        if by_seq.values().map(|version| version.bytes).sum::<usize>() > max_read {
            return Err(format!("the values that it takes parts of add up to more than {max_read} bytes."));
        }
        Ok(by_seq.into_values().collect())
    }

    pub fn pinned(&self) -> BTreeMap<String, u64> {
        self.targets.iter().map(|(handle, (version, _))| (handle.clone(), version.seq)).collect()
    }

    /// Puts the values in, or gives the cause of a refusal.
    pub fn fill(&self, values: &Values, max_bytes: usize) -> Result<Filled, String> {
        let (mut parts, mut received, mut bytes) = (HashMap::new(), IndexMap::new(), 0);
        for (at, handle) in find(&self.arguments) {
            let (version, path) = &self.targets[handle];
            let whole = values.get(&version.seq).ok_or_else(|| format!("{} could not be read.", version.key))?;
            let part = path::select(whole, path.as_deref().unwrap_or_default()).map_err(|miss| {
                let path::Miss { failed_at, context } = miss;
                format!("`{at}` is {PREFIX}{handle}, but the path fails at {failed_at}: there stands {context}.")
            })?;
            bytes += part.get().len();
            if bytes > max_bytes {
                return Err(past_limit(max_bytes));
            }
            let shape = if path.is_some() { part.shape() } else { version.shape.clone() };
            let mut display = format!("{PREFIX}{handle} · {shape} · from {}", version.origin.tool);
            if let names @ [_, ..] = version.origin.authored().as_slice() {
                display += &format!(" · {} written by the model", names.join(", "));
            }
            let (key, tool) = (version.key.clone(), version.origin.tool.clone());
            received.insert(at, Receipt { key, seq: version.seq, path: path.clone(), tool, display });
            parts.insert(handle, part);
        }
        Ok(Filled { arguments: splice_fields(&self.arguments, &parts), received })
    }

    pub fn tool(&self) -> &Arc<Tool> {
        &self.tool
    }
}

fn past_limit(max_bytes: usize) -> String {
    format!("its handles add up to more than the limit of {max_bytes} bytes.")
}

/// `value` with each handle replaced by the text that it names.
fn splice(value: &Value, parts: &HashMap<&str, Json>) -> Json {
    match value {
        Value::Array(items) => Json::array(items.iter().map(|item| splice(item, parts))),
        Value::Object(fields) => splice_fields(fields, parts),
        other => as_handle(other).and_then(|handle| parts.get(handle)).cloned().unwrap_or_else(|| Json::of(other)),
    }
}

fn splice_fields(fields: &Map<String, Value>, parts: &HashMap<&str, Json>) -> Json {
    Json::object(fields.iter().map(|(name, field)| (name, splice(field, parts))))
}
