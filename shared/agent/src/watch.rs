//! Seeing that a run outlasts its process. Nothing here is done for a run that is short.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;
use waybill_conversation::log::CLIENT;
use waybill_conversation::tools::{Declarations, Runner};
use waybill_conversation::{Json, Tool};
use waybill_mcp::Caller;
use waybill_settings::Limits;
use waybill_store::{Lease, StoreError};

use crate::wakeup::{Continuation, Wakeup};

/// A schedule fires up to a minute late, and an invocation may wait in its queue.
const WAKING_TIME: Duration = Duration::from_secs(90);

/// What a request gave a run, and its log does not hold.
#[derive(Clone)]
pub struct Given {
    pub caller: Caller,
    /// What the client wants the model to know.
    pub context: String,
    pub client_tools: Vec<Arc<Tool>>,
    /// When the run began, in milliseconds since 1970.
    pub began_ms: u64,
}

/// `Given`, as it is sealed. The headers hold the user's credentials.
#[derive(Serialize, Deserialize)]
pub struct Carried {
    headers: Vec<(String, String)>,
    toolsets: Option<Vec<String>>,
    context: String,
    /// Each has a name, a description and a schema.
    client_tools: Vec<(String, String, Json)>,
    began_ms: u64,
}

impl Carried {
    fn of(given: &Given) -> Self {
        let headers = given
            .caller
            .headers
            .iter()
            .filter_map(|(name, value)| Some((name.to_string(), value.to_str().ok()?.into())));
        let tools = given
            .client_tools
            .iter()
            .map(|tool| (tool.name.clone(), tool.description.clone(), tool.schema.clone().into()));
        Self {
            headers: headers.collect(),
            toolsets: given.caller.toolsets.clone(),
            context: given.context.clone(),
            client_tools: tools.collect(),
            began_ms: given.began_ms,
        }
    }

    pub fn into_given(self, owner: &str) -> Option<Given> {
        let headers =
            self.headers.into_iter().filter_map(|(name, value)| name.try_into().ok().zip(value.try_into().ok()));
        let mut caller = Caller::new(owner.into(), headers.collect::<http::HeaderMap>()).ok()?;
        caller.toolsets = self.toolsets;
        let tool = |(name, description, schema): (String, String, Json)| {
            Arc::new(Tool::new(
                Runner::Client,
                CLIENT,
                &name,
                &description,
                schema.read().unwrap_or_default(),
                Declarations::default(),
            ))
        };
        let client_tools = self.client_tools.into_iter().map(tool).collect();
        Some(Given { caller, context: self.context, client_tools, began_ms: self.began_ms })
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    /// Nothing has been stored for it.
    Idle,
    /// What it was given may be stored, but no look at it is sure to come.
    Sealed,
    Watched,
    Ended,
}

pub struct Watch {
    continuation: Continuation,
    lease: Arc<Lease>,
    given: Arc<Given>,
    wakeup: Wakeup,
    limits: Limits,
    stage: Mutex<Stage>,
}

/// Within how long the next look at a run comes.
pub fn promise(limits: &Limits) -> Duration {
    limits.watch + limits.lease + WAKING_TIME
}

impl Watch {
    pub fn new(
        continuation: Continuation,
        lease: Arc<Lease>,
        given: Arc<Given>,
        wakeup: Wakeup,
        limits: Limits,
        stage: Stage,
    ) -> Self {
        Self { continuation, lease, given, wakeup, limits, stage: Mutex::new(stage) }
    }

    /// From now on, the run is taken up again if its process dies. Says whether another process could take it up.
    pub async fn begin(&self) -> bool {
        let mut stage = self.stage.lock().await;
        if matches!(*stage, Stage::Watched | Stage::Ended) {
            return *stage == Stage::Watched;
        }
        *stage = Stage::Sealed;
        if let Err(error) = self.seal().await {
            tracing::warn!(?error, "the run cannot outlast this process");
            return false;
        }
        match self.continuation.waker.wake_after(self.limits.watch, &self.wakeup).await {
            Ok(()) if self.lease.promise_resume(promise(&self.limits)).await.is_ok() => *stage = Stage::Watched,
            failed => tracing::warn!(cause = failed.err(), "the run is not watched"),
        }
        true
    }

    async fn seal(&self) -> Result<(), StoreError> {
        self.lease.check()?;
        let kept = self.limits.run + promise(&self.limits);
        self.continuation.vault.run(&self.lease.log).save(&Carried::of(&self.given), kept).await
    }

    /// Gives the lease up, and calls another process. Says whether the lease was still held.
    pub async fn hand_off(&self) -> Result<bool, StoreError> {
        *self.stage.lock().await = Stage::Ended;
        if !self.lease.offer(promise(&self.limits)).await? {
            return Ok(false);
        }
        // If this is lost, the next look finds the run without a process.
        let wakeup = Wakeup { from: Some(self.lease.writer.clone()), ..self.wakeup.clone() };
        if let Err(cause) = self.continuation.waker.wake_now(&wakeup).await {
            tracing::warn!(cause, "no other process could be called");
        }
        Ok(true)
    }

    /// Ends a watch that has stored nothing, and says whether this was one.
    pub async fn end_if_idle(&self) -> bool {
        let mut stage = self.stage.lock().await;
        let is_idle = *stage == Stage::Idle;
        if is_idle {
            *stage = Stage::Ended;
        }
        is_idle
    }

    /// Removes what was sealed. This comes before the thread is freed, since the next run seals in the same place.
    pub async fn end(&self) {
        let stage = std::mem::replace(&mut *self.stage.lock().await, Stage::Ended);
        if matches!(stage, Stage::Sealed | Stage::Watched)
            && self.lease.check().is_ok()
            && let Err(error) = self.continuation.vault.run(&self.lease.log).remove().await
        {
            tracing::warn!(?error, "what was sealed for the run stays until it expires");
        }
    }
}
