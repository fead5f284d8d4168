//! A run: model steps and tool calls in turn, each stored before anything rests on it.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinHandle;
use waybill_conversation::posted::Posted;
use waybill_conversation::record::Entry;
use waybill_conversation::{Blob, Failure, Outcome, Record, Thread, Tools};
use waybill_mcp::Caller;
use waybill_store::StoreError;

use crate::Report;
use crate::begin::{Answer, Held};
use crate::feed::Feed;
use crate::halt::Halt;
use crate::think::Thinker;

type Opening = JoinHandle<Result<(), (Answer, StoreError)>>;

pub struct Run {
    pub held: Held,
    pub thread: Thread,
    pub feed: Feed,
    pub caller: Caller,
    /// Tokens, as the provider counted them or else as estimated.
    pub used: u64,
    pub first_token: Option<Duration>,
    /// The write of the first entry, until it is known to have landed.
    opening: Option<Opening>,
    /// The client, if that write failed. It is answered once the thread is free again.
    unanswered: Option<(Answer, StoreError)>,
}

/// Why a run ends before its answer.
#[derive(Debug)]
pub enum Stop {
    /// The outcome can be stored.
    Ended(Outcome),
    /// The log cannot be written, or not by this run.
    Unwritable(StoreError),
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Ended(Outcome::Error(failure))
    }
}

impl From<Halt> for Stop {
    fn from(halt: Halt) -> Self {
        match halt {
            Halt::Cancelled => Self::Ended(Outcome::Cancelled),
            Halt::Deadline => {
                Failure::new("run_deadline", "The run reached its time limit. Ask it to continue.").into()
            }
            Halt::Closing => Failure::interrupted().into(),
            Halt::Lost => Self::Unwritable(StoreError::Fenced),
        }
    }
}

/// For anything but an append: the log is still sound, so the failure can be stored.
impl From<StoreError> for Stop {
    fn from(error: StoreError) -> Self {
        failure(&error).into()
    }
}

fn failure(error: &StoreError) -> Failure {
    match error {
        StoreError::OverBudget => Failure::new("budget_exceeded", waybill_store::OVER_BUDGET),
        StoreError::Fenced => Failure::interrupted(),
        _ => {
            tracing::error!(?error, "storage failed");
            Failure::new(
                "storage_unavailable",
                "Storage is not available, so the run could not go on. Try again shortly.",
            )
        }
    }
}

impl Run {
    pub fn new(held: Held, thread: Thread, feed: Feed, caller: Caller, opening: Opening) -> Self {
        Self { held, thread, feed, caller, used: 0, first_token: None, opening: Some(opening), unanswered: None }
    }

    pub async fn perform(mut self, posted: Posted, tools: JoinHandle<Arc<Tools>>, needs_blobs: bool) {
        let last = match self.steps(posted, tools, needs_blobs).await {
            Ok(last) => Ok(last),
            Err(Stop::Ended(outcome)) => Ok(self.thread.abandon(Some(self.feed.peek(Clone::clone)), outcome)),
            Err(Stop::Unwritable(error)) => self.opened().await.and(Err(error)),
        };
        let stored = match last {
            Ok(last) => self.store(&last, Vec::new()).await.map(|()| self.thread.append(&last)).map(|()| last),
            Err(error) => Err(error),
        };
        // The thread is free before the client hears that the run is over, so its next turn is never refused.
        match &stored {
            Ok(_) => self.held.release(&self.thread, self.used, None).await,
            Err(_) => self.held.abandon(self.used).await,
        }
        self.report();
        match (stored, self.unanswered) {
            (_, Some((answer, error))) => drop(answer.send(Err(error.into()))),
            (Err(error), _) => self.feed.send(|projector| projector.fail(&self.thread, &failure(&error))),
            (Ok(last), _) => {
                self.feed.send(|projector| projector.entry(&self.thread, &last));
                self.held.remember(self.thread);
            }
        }
    }

    /// Gives the run's last entry, which is still to be stored.
    async fn steps(&mut self, posted: Posted, tools: JoinHandle<Arc<Tools>>, needs_blobs: bool) -> Result<Entry, Stop> {
        let tools = self.held.signal.race(tools).await?.unwrap_or_default();
        let tools = if posted.tools.is_empty() {
            tools
        } else {
            Arc::new(Tools::new(tools.served().cloned().chain(posted.tools)))
        };
        if needs_blobs || self.thread.open_calls().next().is_some() {
            self.opened().await.map_err(Stop::Unwritable)?;
        }
        let agent = self.held.agent.clone();
        let mut thinker = Thinker::new(&agent, &tools, &posted.context);
        let mut steps = 0;
        loop {
            let asks = self.call_tools(&tools).await?;
            if !asks.is_empty() {
                return Ok(vec![Record::Ended(Outcome::Interrupt(asks))]);
            }
            if self.thread.open_calls().next().is_some() {
                return Ok(vec![Record::Ended(Outcome::Success)]);
            }
            if steps == agent.limits.steps {
                return Err(Failure::new(
                    "step_limit",
                    format!("The run reached its limit of {steps} model steps. Ask it to continue."),
                )
                .into());
            }
            steps += 1;
            let reply = Arc::new(thinker.think(self).await?);
            if reply.calls.iter().all(|call| call.client) {
                return Ok(vec![Record::Reply(reply), Record::Ended(Outcome::Success)]);
            }
            self.commit(Record::Reply(reply)).await?;
        }
    }

    async fn opened(&mut self) -> Result<(), StoreError> {
        if let Some(opening) = self.opening.take() {
            self.unanswered = opening.await.map_err(|panic| StoreError::Unavailable(panic.into()))?.err();
        }
        if self.unanswered.is_some() { Err(StoreError::Fenced) } else { Ok(()) }
    }

    async fn store(&mut self, entry: &[Record], blobs: Vec<Blob>) -> Result<(), StoreError> {
        self.opened().await?;
        self.held.lease.append(self.thread.entries, entry, blobs).await
    }

    pub async fn commit(&mut self, record: Record) -> Result<(), Stop> {
        self.thread.apply(&record);
        self.commit_folded(&[record], Vec::new()).await
    }

    /// Stores an entry whose records the thread has taken, and then shows it. It is never raced against
    /// a halt, so no write is left in doubt. If it fails, the run ends and its thread is not kept.
    pub async fn commit_folded(&mut self, entry: &[Record], blobs: Vec<Blob>) -> Result<(), Stop> {
        self.store(entry, blobs).await.map_err(Stop::Unwritable)?;
        self.thread.entries += 1;
        self.feed.send(|projector| projector.entry(&self.thread, entry));
        Ok(())
    }

    fn report(&self) {
        let Some(run) = &self.thread.run else { return };
        let outcome = match &run.outcome {
            Some(Outcome::Success) => "success",
            Some(Outcome::Cancelled) => "cancelled",
            Some(Outcome::Interrupt(_)) => "interrupt",
            Some(Outcome::Error(failure)) => &failure.code,
            None => "not_stored",
        };
        tracing::info!(
            outcome,
            steps = run.steps,
            tokens = self.used,
            ms = self.held.began.elapsed().as_millis() as u64,
            "run ended"
        );
        let failed = matches!(run.outcome, None | Some(Outcome::Error(_)));
        (self.held.agent.report)(&Report { failed, first_token: self.first_token, usage: &run.usage });
    }
}
