//! `run_script`: JavaScript over stored values, which may call servers' tools.

use serde_json::json;

use super::seam::{Builtin, Computation, Plan, Request};
use crate::job::{Job, Task};
use crate::tools::tool::{Declarations, Nesting};

pub fn builtin() -> Builtin {
    let schema = json!({"properties": {
        "code": {"type": "string"},
        "inputs": {"type": "object", "additionalProperties": {"type": "string"}, "description": "Handles by name"},
        "save_as": {"type": "string"},
    }, "required": ["code"]});
    let description = "Run an async JavaScript function body and store its return value. Has inputs.NAME (tables are \
        lists of records), console.log, and await tools[name](args), up to 200 times, as for each row. No network or \
        imports.";
    let declared = Declarations { nesting: Some(Nesting::Script), ..Declarations::default() };
    Builtin::declared("run_script", description, schema, true, declared, |request| {
        plan(request).unwrap_or_else(Plan::Refuse)
    })
}

fn plan(request: &Request) -> Result<Plan, String> {
    // The time is set when the script first runs.
    let task = Task::Script { id: request.call.id.clone(), code: request.text("code")?, now_ms: 0 };
    Ok(Plan::Script(Box::new(Computation::saved_as(Job::new(task, request.inputs("inputs")?), request)?)))
}
