//! `POST /threads/{id}/views/call`: a view's own `tools/call`. It adds nothing to the thread.

use serde::Deserialize;
use serde_json::{Map, Value, json};
use waybill_api::{ApiError, Request, Result, response};
use waybill_conversation::ask::Inputs;
use waybill_conversation::handle::{self, Rules, Values};
use waybill_conversation::json::Tree;
use waybill_conversation::secret::Withheld;
use waybill_mcp::{Caller, Mcp, Share, Toolsets};
use waybill_store::Store;

#[derive(Deserialize)]
struct ViewCall {
    toolset: String,
    name: String,
    arguments: Option<Tree<Map<String, Value>>>,
    /// The page sets this once the user has said yes. The view cannot, since it cannot reach this route.
    approved: Option<bool>,
}

pub async fn handle((store, mcp): (Store, Mcp), request: Request) -> Result {
    let ViewCall { toolset, name, arguments, approved } = request.json()?;
    let mut reader = store.reader(&request.thread()).await?;
    let thread = reader.thread().await?;
    if !thread
        .steps()
        .flat_map(|step| step.results())
        .filter_map(|result| result.view.as_ref())
        .any(|view| view.toolset == toolset)
    {
        return Err(ApiError::not_found("The thread shows no view of that toolset."));
    }
    let caller = Caller { owner: request.owner, headers: request.headers };
    let tools = mcp.tools(&caller).await;
    let tool =
        tools.served().find(|tool| tool.toolset == toolset && tool.name == name && !tool.declared.hidden_from_apps);
    let tool = tool.ok_or_else(|| {
        ApiError::new(403, "tool_not_allowed", "A view can call only its own server's tools that are visible to apps.")
    })?;
    let bound = handle::bind(&thread, tool, arguments.map(|tree| tree.0).unwrap_or_default(), &Rules::default());
    // The refusal's first paragraph names the cause. The rest lists state, which a view must not learn.
    let refused =
        |text: &str| Ok(response::json(&json!({"isError": true, "content": [{"type": "text", "text": text}]})));
    let bound = match bound {
        Ok(bound) => bound,
        Err(refusal) => return refused(refusal.0.split("\n\n").next().unwrap_or_default()),
    };
    if tool.declared.needs_approval && approved != Some(true) {
        return Err(ApiError::new(403, "approval_required", format!("The user must allow {name} to run.")));
    }
    let not_run = |cause| refused(&format!("{name} was not run: {cause}"));
    let (max_bytes, mut values) = (mcp.limits().result_bytes, Values::new());
    match bound.versions(max_bytes) {
        Ok(versions) => reader.log.fetch(&versions, &mut values).await?,
        Err(cause) => return not_run(cause),
    }
    let arguments = match bound.fill(&values, max_bytes) {
        Ok(filled) => filled.arguments,
        Err(cause) => return not_run(cause),
    };
    drop(values);
    let result = mcp
        .call_raw(&caller, tool, arguments, Inputs::default(), Share::default())
        .await
        .map_err(|error| ApiError::toolset_unavailable(&toolset, error))?;
    Ok(response::of(response::JSON, response::full(Withheld::default().scrub(&result).into_text().into_bytes())))
}
