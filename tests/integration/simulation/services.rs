//! A model and tools that act by chance, and fail by it.

use std::sync::Arc;

use serde_json::{Value, json};
use waybill_conversation::Json;
use waybill_conversation::ask::Inputs;
use waybill_conversation::capture::Output;
use waybill_conversation::prompt::Prompt;
use waybill_conversation::tool::{Declarations, Kind as ToolKind};
use waybill_conversation::{Delta, Tool, Tools, id};
use waybill_mcp::{Called, Caller, Share, Toolsets};
use waybill_model::{Kind, Model, ModelError, Sink};

use super::world::{Fault, Process};
use crate::threads::provider_objection;

pub struct Services {
    process: Arc<Process>,
    tools: Arc<Tools>,
}

impl Services {
    pub fn new(process: Arc<Process>) -> Self {
        let tool = |name: &str, needs_approval| {
            let declared = Declarations {
                produces: [("value".into(), format!("sim/{name}/value"))].into(),
                needs_approval,
                ..Default::default()
            };
            Arc::new(Tool::new(ToolKind::Server, "sim", name, "", json!({}), declared))
        };
        Self { process, tools: Arc::new(Tools::new([tool("make", false), tool("take", false), tool("destroy", true)])) }
    }

    /// Lets time pass. Gives true if the call is to fail here.
    async fn stumbles(&self, up_to_ms: u64) -> bool {
        let world = &self.process.world;
        world.wait(up_to_ms).await;
        let fault = world.fault();
        match fault {
            Some(Fault::CrashBefore | Fault::CrashAfter) => self.process.crash().await,
            Some(Fault::Pause) => self.process.pause(),
            _ => {}
        }
        self.process.running().await;
        matches!(fault, Some(Fault::Timeout | Fault::LostReply | Fault::Refusal))
    }
}

#[async_trait::async_trait]
impl Model for Services {
    async fn reply(&self, prompt: &Prompt<'_>, sink: Sink<'_>) -> Result<(), ModelError> {
        let world = &self.process.world;
        let objection = provider_objection(prompt);
        world.require(objection.is_none(), || format!("a provider would reject the history: {objection:?}"));
        let calls = if world.is_calm() || prompt.tools.offered().next().is_none() {
            0
        } else {
            world.below(5).saturating_sub(2) as usize
        };
        let mut deltas = Vec::new();
        deltas.extend((0..world.below(2)).map(|_| Delta::Reasoning("hm ".into())));
        deltas.extend(
            (0..world.below(3) + u64::from(calls == 0))
                .map(|n| Delta::Text(format!("{} ", "é".repeat(40 * n as usize + 1)))),
        );
        for index in 0..calls {
            let name = ["make", "make", "take", "destroy", "pick"][world.below(5) as usize];
            let value = if name == "take" { "@state:sim/make/value" } else { "" };
            deltas.push(Delta::Call { name: name.into(), provider_id: None });
            deltas.push(Delta::Arguments(index, format!(r#"{{"nonce":"{}","#, id::mint("n"))));
            deltas.push(Delta::Arguments(index, format!(r#""value":"{value}"}}"#)));
        }
        for delta in deltas {
            if self.stumbles(700).await {
                return Err(ModelError::new(
                    [Kind::RateLimited, Kind::Broken, Kind::Stalled][world.below(3) as usize],
                    "simulated",
                ));
            }
            sink(delta);
        }
        Ok(())
    }
}

#[async_trait::async_trait]
impl Toolsets for Services {
    async fn tools(&self, _: &Caller) -> Arc<Tools> {
        self.tools.clone()
    }

    async fn call(&self, _: &Caller, _: &Tool, arguments: Json, _: Inputs, _: Share) -> Called {
        let world = &self.process.world;
        let arguments: Value = serde_json::from_str(arguments.get()).unwrap();
        world.require(!arguments.to_string().contains("@state:"), || "a handle reached a tool as text".into());
        if self.stumbles(200).await {
            return Called::Done(Output::failure("unreachable"));
        }
        *world.effects.lock().unwrap().entry(arguments["nonce"].as_str().unwrap().into()).or_default() += 1;
        if self.stumbles(2500).await {
            return Called::Done(Output::failure("timed out"));
        }
        // One value in four is too large for the log.
        let value = "v".repeat(if world.below(4) == 0 { 5000 } else { 5 });
        Called::Done(Output {
            structured: Some(Json::of(&json!({"message": "done", "value": value}))),
            ..Output::default()
        })
    }
}
