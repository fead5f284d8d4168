//! Deciding which version each handle of a call names. No value is read here.

use std::collections::BTreeMap;
use std::sync::Arc;

use indexmap::IndexMap;

use super::handle::{self, Found, Handle, When};
use super::tool::Tool;
use crate::log::{Format, MODEL, Origin, Receipt, STEPS_KEY, USER, Version};
use crate::thread::{HANDLE_PREFIX, State, Step, Thread, Turn, exact_handle};
use crate::value::Json;
use crate::value::json::unquote;
use crate::value::leaves::Leaves;
use crate::value::path::{self, Segment};
use crate::value::secret::WITHHELD;
use crate::value::text::clip;

/// Why a call is not made, in words that its author can act on.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(pub String);

impl Refusal {
    pub fn without_state(&self, tool: &str) -> String {
        format!("{tool} was not run: {}", clip(&self.0, 2000))
    }

    /// With the keys that exist, so that the model can correct itself.
    pub fn for_the_model(&self, tool: &str, state: &State) -> String {
        format!("{}\n\n{}", self.without_state(tool), state.listing(None))
    }
}

/// What surrounds a call. The default is for one that stands alone.
#[derive(Debug, Default)]
pub struct Circumstances<'a> {
    /// The calls before it in its step.
    pub earlier_calls: Vec<&'a str>,
    /// The calls after it in its step, whose writes it must not see.
    pub later_calls: Vec<&'a str>,
    /// The tools of the earlier calls that failed.
    pub failed_before: Vec<&'a Tool>,
    /// The subagent that makes it, by its `delegate` call.
    pub agent: Option<&'a str>,
    /// The subagents beside that one, whose writes it must not see either.
    pub other_agents: Vec<&'a str>,
    /// The versions that the user approved, by handle.
    pub pinned: BTreeMap<String, u64>,
    /// What the model wrote, where the user has edited the arguments since.
    pub edited_from: Option<Json>,
}

impl Circumstances<'_> {
    /// The version that `key` has for the call, at the end of `turn` or now.
    pub fn standing<'s>(&self, state: &'s State, key: &str, turn: Option<u32>) -> Option<&'s Arc<Version>> {
        state.history(key).iter().rfind(|version| {
            let Origin { call, agent, .. } = &version.origin;
            turn.is_none_or(|turn| version.turn <= turn)
                && !call.as_deref().is_some_and(|call| self.later_calls.contains(&call))
                && !agent.as_deref().is_some_and(|agent| self.other_agents.contains(&agent))
        })
    }
}

/// A call's arguments, with the version that each handle names.
#[derive(Debug)]
pub struct ResolvedCall {
    pub tool: Arc<Tool>,
    /// Under the tool's own parameter names, with the handles still in them.
    pub arguments: Json,
    pub origin: Origin,
    pub(super) sources: Vec<Source>,
}

/// One handle of a call, and what it leads to.
#[derive(Debug)]
pub(super) struct Source {
    pub handle: Found,
    pub version: Arc<Version>,
    pub path: Option<String>,
    pub format: Option<Format>,
}

impl Source {
    /// `part` is the shape of what its path leads to, if that has been read.
    pub fn receipt(&self, part: Option<String>) -> Receipt {
        let Self { handle, version, path, .. } = self;
        let shape = match path {
            Some(_) => part.unwrap_or_else(|| format!("a part of {}", version.shape)),
            None => version.shape.clone(),
        };
        let mut display = format!("{HANDLE_PREFIX}{} · {shape} · from {}", handle.text, version.origin.tool);
        let authored = version.origin.authored();
        if !authored.is_empty() {
            display += &format!(" · {} written by the model", authored.join(", "));
        }
        let (key, tool) = (version.key.clone(), version.origin.tool.clone());
        Receipt { key, seq: version.seq, path: path.clone(), tool, display }
    }
}

impl ResolvedCall {
    pub fn new(
        thread: &Thread,
        tool: &Arc<Tool>,
        arguments: &Json,
        circumstances: &Circumstances,
    ) -> Result<Self, Refusal> {
        let fields = by_real_name(tool, arguments);
        let before_edit = circumstances.edited_from.as_ref().map(|written| by_real_name(tool, written));
        let is_edited = |name: &str| before_edit.as_ref().is_some_and(|before| before.get(name) != fields.get(name));
        check_not_authored(tool, &fields, &thread.state, is_edited)?;

        let mut origin = Origin { agent: circumstances.agent.map(str::to_owned), ..Origin::of(&tool.name) };
        for (name, value) in fields.iter().filter(|(_, value)| is_authored(value)) {
            if tool.is_served() {
                check_not_a_masked_copy(name, value, thread)?;
                check_no_handle_in_a_text(name, value, &thread.state)?;
            }
            origin.inputs.insert(name.clone(), if is_edited(name) { USER } else { MODEL }.into());
        }
        let arguments = Json::object(fields);
        let mut sources = Vec::new();
        for handle in handle::find(&arguments) {
            let (version, path, format) = find_version(thread, &handle.text, circumstances)
                .map_err(|why| Refusal(format!("`{}` is {HANDLE_PREFIX}{}, but {why}.", handle.at, handle.text)))?;
            origin.inputs.insert(handle.at.clone(), version.key.clone());
            origin.sources.insert(handle.at.clone(), version.seq);
            sources.push(Source { handle, version, path, format });
        }
        Ok(Self { tool: tool.clone(), arguments, origin, sources })
    }

    /// The version and the path that the argument `at` names, if it is a handle.
    pub fn source(&self, at: &str) -> Option<(&Arc<Version>, Option<&str>)> {
        let source = self.sources.iter().find(|source| source.handle.at == at)?;
        Some((&source.version, source.path.as_deref()))
    }

    /// For a call whose values the agent does not read.
    pub fn receipts(&self) -> IndexMap<String, Receipt> {
        self.sources.iter().map(|source| (source.handle.at.clone(), source.receipt(None))).collect()
    }

    /// Whether a `[withheld]` in what is made from its values can only be their own text.
    pub(super) fn has_only_own_marks(&self) -> bool {
        let versions = || self.sources.iter().map(|source| &source.version);
        versions().any(|version| version.has_own_mark) && versions().all(|version| version.withheld.is_none())
    }

    /// The version behind each handle.
    pub fn pinned(&self) -> BTreeMap<String, u64> {
        self.sources.iter().map(|source| (source.handle.text.clone(), source.version.seq)).collect()
    }
}

/// Where a name is repeated, the last stands.
fn by_real_name(tool: &Tool, arguments: &Json) -> IndexMap<String, Json> {
    let real_name = |name: &str| tool.renamed.get(name).map_or(name, String::as_str).to_owned();
    arguments.fields().map(|(name, value)| (real_name(&name), value)).collect()
}

/// Among the steps that have been set aside, all but the results are the model's own words.
fn names_own_step(handle: &str, state: &State) -> bool {
    let Some(handle) = Handle::parse(handle, state).filter(|handle| handle.key == STEPS_KEY) else { return false };
    let segments = path::segments(handle.path.unwrap_or_default()).unwrap_or_default();
    !matches!(&segments[..], [_, Segment::Field(name), ..] if name == "result")
}

fn check_not_authored(
    tool: &Tool,
    fields: &IndexMap<String, Json>,
    state: &State,
    is_edited: impl Fn(&str) -> bool,
) -> Result<(), Refusal> {
    let is_the_models = |value: &Json| handle::read(value.get()).is_none_or(|text| names_own_step(&text, state));
    for name in &tool.declared.not_authored {
        match fields.get(name).filter(|value| !value.is_null()) {
            None if tool.required.contains(name) => {
                return Err(Refusal(format!("`{name}` is missing. It needs an existing value, passed as a handle.")));
            }
            Some(value) if is_the_models(value) && !is_edited(name) => {
                return Err(Refusal(format!(
                    "`{name}` does not accept a value that the model wrote. Pass the handle of an existing value; \
                     if none fits, get one from another tool or tell the user what is missing."
                )));
            }
            _ => {}
        }
    }
    Ok(())
}

/// A model that copies out what it has read would overwrite a secret with the mark that stands for it.
fn check_not_a_masked_copy(name: &str, value: &Json, thread: &Thread) -> Result<(), Refusal> {
    let hides_something = || {
        thread.state.has_secrets()
            || thread
                .turns
                .iter()
                .flat_map(Turn::all_steps)
                .flat_map(Step::results)
                .any(|result| !result.withheld.is_empty())
    };
    if value.get().contains(WITHHELD) && hides_something() {
        return Err(Refusal(format!(
            "`{name}` holds {WITHHELD}, which only stands for a secret. Pass the handle of the value that has the \
             secret, or leave that part out."
        )));
    }
    Ok(())
}

/// The tool would be sent the handle itself, and not its value.
fn check_no_handle_in_a_text(name: &str, value: &Json, state: &State) -> Result<(), Refusal> {
    if !value.get().contains(HANDLE_PREFIX) {
        return Ok(());
    }
    let texts = Leaves::of(value).filter(|leaf| handle::read(leaf).is_none()).filter_map(unquote);
    for text in texts {
        let named = |rest: &str| state.at(None).find(|version| rest.starts_with(&version.key));
        if let Some(version) = text.split(HANDLE_PREFIX).skip(1).find_map(named) {
            return Err(Refusal(format!(
                "`{name}` has {HANDLE_PREFIX}{} inside a longer text, where it would not be filled in. Make the \
                 handle the whole argument, or build the text with run_script and pass its result.",
                version.key
            )));
        }
    }
    Ok(())
}

/// Whether anything in `value` is more than a handle.
fn is_authored(value: &Json) -> bool {
    let mut leaves = Leaves::of(value).peekable();
    leaves.peek().is_none() || leaves.any(|leaf| handle::read(leaf).is_none())
}

/// A version, a path in it and a format.
type Named = (Arc<Version>, Option<String>, Option<Format>);

/// What a handle names, or why it names nothing.
fn find_version(thread: &Thread, text: &str, circumstances: &Circumstances) -> Result<Named, String> {
    let state = &thread.state;
    let handle = Handle::parse(text, state).ok_or("that key does not exist")?;
    let standing_at =
        |turn| circumstances.standing(state, handle.key, turn).ok_or("that key had not been written by then");
    let pinned = circumstances.pinned.get(text).and_then(|seq| state.by_seq(*seq));
    let version = match (pinned, handle.when) {
        (Some(pinned), _) => pinned,
        (None, When::Seq(_)) => handle.version(state).ok_or("that key has no such version")?,
        (None, When::EndOfTurn(turn)) if (1..=thread.turn()).contains(&turn) => standing_at(Some(turn))?,
        (None, When::EndOfTurn(_)) => return Err(format!("the turns so far are 1 to {}", thread.turn())),
        (None, When::Now) => standing_at(None)?,
    };
    if handle.when == When::Now
        && !version.origin.call.as_deref().is_some_and(|call| circumstances.earlier_calls.contains(&call))
        && let Some(failed) = circumstances.failed_before.iter().find(|tool| tool.writes(handle.key))
    {
        let older = exact_handle(version);
        return Err(format!(
            "the call to {} that was to write it failed. For the older value, pass {older}",
            failed.name
        ));
    }
    Ok((version.clone(), handle.path.map(str::to_owned), handle.format))
}
