//! The agent loop. The core decides each step; this crate performs it and stores the outcome.
//!
//! It knows nothing of HTTP or Lambda. A run is a task of its own and does not depend on its client.

mod begin;
mod cache;
mod calls;
mod feed;
mod halt;
mod perform;
mod run;
mod think;

use std::sync::Arc;
use std::time::Duration;

use futures::stream::BoxStream;
use tracing::Instrument;
use waybill_conversation::admit::Rejection;
use waybill_conversation::posted::Posted;
use waybill_conversation::{Usage, prompt};
use waybill_mcp::{Caller, Toolsets};
use waybill_model::Model;
use waybill_settings::{Limits, ModelSettings};
use waybill_store::{Store, StoreError};

pub struct Agent {
    pub store: Store,
    pub limits: Limits,
    model: Arc<dyn Model>,
    toolsets: Arc<dyn Toolsets>,
    settings: ModelSettings,
    label: String,
    system: String,
    threads: cache::Threads,
    report: fn(&Report),
    /// Every run holds a receiver.
    closing: tokio::sync::watch::Sender<bool>,
}

pub struct Request {
    pub caller: Caller,
    pub thread_id: String,
    pub posted: Posted,
    /// The time until the function is killed, if that is known.
    pub time_left: Option<Duration>,
}

pub enum Started {
    /// SSE frames, up to the terminal event.
    Live(BoxStream<'static, Vec<u8>>),
    /// The request is a retry of the one with this hash.
    Replay(String),
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Rejected(#[from] Rejection),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("the run could not be started")]
    Internal,
}

/// The figures of a run that has ended.
#[derive(Debug)]
pub struct Report<'a> {
    pub failed: bool,
    pub first_token: Option<Duration>,
    pub usage: &'a [Usage],
}

impl Agent {
    pub fn new(
        store: Store,
        model: Arc<dyn Model>,
        toolsets: Arc<dyn Toolsets>,
        settings: ModelSettings,
        limits: Limits,
    ) -> Self {
        // Sealed blocks are valid only for the API that made them.
        let (label, system) = (
            format!("{:?} {:?} {}", settings.provider, settings.base_url, settings.model),
            prompt::system(settings.system_prompt.as_deref()),
        );
        Self {
            store,
            limits,
            model,
            toolsets,
            settings,
            label,
            system,
            threads: cache::Threads::default(),
            report: |_| (),
            closing: Default::default(),
        }
    }

    /// Has `report` called at the end of each run, before the terminal event.
    pub fn reporting(self, report: fn(&Report)) -> Self {
        Self { report, ..self }
    }

    /// Ends every run as interrupted, and returns once each has stored what it had.
    pub async fn shut_down(&self) {
        self.closing.send_replace(true);
        self.closing.closed().await;
    }

    /// Returns once the run's first entry is stored. Dropping the future or the stream stops nothing.
    pub async fn start(self: &Arc<Self>, request: Request) -> Result<Started, StartError> {
        let (started, receiver) = tokio::sync::oneshot::channel();
        let span = tracing::info_span!("run", thread = request.thread_id, run = request.posted.run_id);
        tokio::spawn(begin::serve(self.clone(), request, started).instrument(span));
        receiver.await.unwrap_or(Err(StartError::Internal))
    }
}
