//! The MCP client, on rmcp: which tools there are, and calling them.
//!
//! It knows nothing of threads or models.

mod cached;
mod catalog;
mod connect;
mod credentials;
mod declarations;
mod failure;
mod function;
mod index;
mod programs;
mod result;
mod room;
mod transport;
mod view;

use std::sync::Arc;
use std::time::Duration;

use aws_config::SdkConfig;
use waybill_conversation::ask::{Elicitation, Inputs};
use waybill_conversation::capture::Output;
use waybill_conversation::{Json, Tool, Tools};
use waybill_settings::{Limits, McpSettings};
use waybill_store::Store;

pub use catalog::{Catalog, Toolset};
pub use credentials::Caller;
pub use failure::McpError;
pub use room::{Room, Share};
pub use view::View;

/// How often a server may ask to be called again with no question for the user.
const MAX_ROUNDS: usize = 10;

/// How a call ended. Every failure is an `Output` that the model can read.
#[derive(Debug)]
pub enum Called {
    Done(Output),
    NeedsInput(Elicitation),
}

/// What the agent needs of its servers.
#[async_trait::async_trait]
pub trait Toolsets: Send + Sync {
    async fn tools(&self, caller: &Caller) -> Arc<Tools>;

    /// Dropping the future cancels the call.
    async fn call(&self, caller: &Caller, tool: &Tool, arguments: Json, inputs: Inputs, share: Share) -> Called;
}

#[derive(Clone)]
pub struct Mcp(Arc<Inner>);

struct Inner {
    settings: McpSettings,
    limits: Limits,
    /// Keeps the catalog across processes.
    store: Option<Store>,
    connections: connect::Connections,
    catalog: catalog::Cache,
}

impl Mcp {
    /// `aws` is the configuration under which toolset functions are invoked.
    pub fn new(settings: McpSettings, limits: &Limits, aws: &SdkConfig, store: Option<Store>) -> Self {
        let connections = connect::Connections::new(aws, limits.result_bytes);
        let catalog = catalog::Cache::default();
        Self(Arc::new(Inner { settings, limits: limits.clone(), store, connections, catalog }))
    }

    pub fn limits(&self) -> &Limits {
        &self.0.limits
    }

    /// Ends every session and stops every local server.
    pub async fn close(&self) {
        self.0.connections.close().await;
    }

    /// One `tools/call`, with its result as the server wrote it, less any credential that it repeats.
    pub async fn call_raw(
        &self,
        caller: &Caller,
        tool: &Tool,
        arguments: Json,
        inputs: Inputs,
        share: Share,
    ) -> Result<Json, McpError> {
        let timeout = self.0.limits.tool_timeout;
        let call = async {
            let (server, headers) = self.reach(caller, &tool.toolset).await?;
            let result = self.0.connections.call(&server, &headers, tool, arguments, inputs, share.clone()).await?;
            Ok(credentials::hide(result, &server, &headers))
        };
        let late = format!("it gave no result within {} s, and may still take effect", timeout.as_secs_f64());
        let result = tokio::select! {
            biased;
            result = call => result,
            () = share.overdue(timeout) => Err(McpError::new(late, "timed out")),
        };
        result.inspect_err(|error| {
            tracing::warn!(toolset = tool.toolset, tool = tool.name, cause = error.cause, "a tool call failed")
        })
    }
}

#[async_trait::async_trait]
impl Toolsets for Mcp {
    async fn tools(&self, caller: &Caller) -> Arc<Tools> {
        self.catalog(caller, self.for_a_run()).await.tools.clone()
    }

    async fn call(&self, caller: &Caller, tool: &Tool, arguments: Json, mut inputs: Inputs, share: Share) -> Called {
        let failed = |why: &str| Called::Done(Output::failure(format!("{} failed: {why}.", tool.name)));
        for _ in 0..MAX_ROUNDS {
            let called = self.call_raw(caller, tool, arguments.clone(), inputs, share.clone()).await;
            match called.and_then(|raw| result::read(&raw)) {
                Ok(Called::NeedsInput(wanted)) if wanted.requests.is_empty() => {
                    inputs = Inputs { state: wanted.state, ..Inputs::default() };
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
                Ok(called) => return called,
                Err(error) if error.summary == failure::BROKEN => {
                    return failed(&format!("{error}, and the call may have taken effect"));
                }
                Err(error) => return failed(&error.summary),
            }
        }
        failed("it keeps asking to be called again")
    }
}
