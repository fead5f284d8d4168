//! `delegate`: a task for a subagent.

use serde_json::json;

use super::seam::{Assignment, Builtin, Plan, Request};
use crate::tools::tool::{Declarations, Nesting};

pub fn builtin() -> Builtin {
    let schema = json!({"properties": {
        "task": {"type": "string"},
        "toolsets": {"type": "array", "items": {"type": "string"}, "description": "Servers"},
    }, "required": ["task"]});
    let description =
        "Give a long, separate task to a subagent with your tools and state, but not this chat. Several run at once.";
    let declared = Declarations { nesting: Some(Nesting::Subagent), ..Declarations::default() };
    Builtin::declared("delegate", description, schema, false, declared, |request| {
        plan(request).unwrap_or_else(Plan::Refuse)
    })
}

fn plan(request: &Request) -> Result<Plan, String> {
    let toolsets: Option<Vec<String>> = match request.arguments.field("toolsets") {
        Some(names) => names.read().map_err(|_| "`toolsets` must be a list of servers' names")?,
        None => None,
    };
    let mut known: Vec<_> = request.tools.served().map(|tool| tool.toolset.as_str()).collect();
    known.sort_unstable();
    known.dedup();
    if let Some(unknown) = toolsets.iter().flatten().find(|name| !known.contains(&name.as_str())) {
        return Err(format!("there is no server {unknown:?}. The servers are: {}", known.join(", ")));
    }
    Ok(Plan::Delegate(Assignment { task: request.text("task")?, toolsets }))
}
