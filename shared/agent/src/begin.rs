//! Taking a thread and admitting a request, in one round of storage calls where that is possible.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use backon::{ConstantBuilder, Retryable};
use futures::FutureExt;
use serde_json::Value;
use tokio::sync::oneshot;
use tokio::task::{JoinHandle, JoinSet};
use tokio::time::Instant;
use tracing::Instrument;
use waybill_agui::Projector;
use waybill_conversation::admit::{self, Admission, Policy};
use waybill_conversation::posted::Posted;
use waybill_conversation::prompt::{RESULT_CAP, window};
use waybill_conversation::record::Entry;
use waybill_conversation::{Thread, Tools, text};
use waybill_store::{Acquired, Claim, Head, Lease, Meter, Store, StoreError, ThreadKey};

use crate::cache::Folded;
use crate::feed::Feed;
use crate::halt::{Halt, Signal};
use crate::run::Run;
use crate::{Agent, Request, StartError, Started};

/// Reserved beyond the thread's own tokens before its prompt is known: tools, the question and the answer.
const EXPECTED_TOKENS: u64 = 16_000;

pub type Answer = oneshot::Sender<Result<Started, StartError>>;

/// A thread that this process holds.
pub struct Held {
    pub agent: Arc<Agent>,
    pub key: ThreadKey,
    pub lease: Arc<Lease>,
    pub meter: Meter,
    pub signal: Signal,
    pub began: Instant,
    epoch: String,
}

pub async fn serve(agent: Arc<Agent>, request: Request, answer: Answer) {
    let began = Instant::now();
    let (limits, closing) = (&agent.limits, agent.closing.subscribe());
    // A short function timeout still leaves the run half of it.
    let time_left = request.time_left.map(|left| left.saturating_sub(limits.deadline_margin).max(left / 2));
    let deadline = began + time_left.map_or(limits.run, |left| left.min(limits.run));
    let key = ThreadKey::new(&request.caller.owner, &request.thread_id);
    let (toolsets, caller) = (agent.toolsets.clone(), request.caller.clone());
    let tools = tokio::spawn(async move { toolsets.tools(&caller).await }.in_current_span());

    let mut cached = agent.threads.take(&key);
    let known: u64 = cached.iter().flat_map(|folded| window(&folded.thread)).map(|turn| turn.tokens(RESULT_CAP)).sum();
    let (posted, title) = (&request.posted, request.posted.title());
    let claim = Claim { run_id: &posted.run_id, request: &posted.request, title: &title, duration: limits.lease };
    let mut meter = agent.store.meter(&request.caller.owner, limits.daily_tokens);
    let tail = async {
        if let Some(Folded { epoch, thread }) = &mut cached {
            // A failure here only means that the tail is read again.
            let _ = agent.store.log(&key, epoch).catch_up(thread).await;
        }
    };
    let (acquired, reserved, ()) =
        tokio::join!(acquire(&agent.store, &key, &claim), meter.cover(0, known + EXPECTED_TOKENS), tail);
    let Acquired { lease, before } = match acquired {
        Ok(acquired) => acquired,
        Err(error) => {
            settle(&mut meter, 0).await;
            let _ = answer.send(match error {
                StoreError::Busy(head) if head.request == posted.request && !head.is_deleting() => {
                    Ok(Started::Replay(head.request))
                }
                other => Err(other.into()),
            });
            return;
        }
    };

    let (lease, signal, duration) = (Arc::new(lease), Signal::default(), limits.lease);
    let cached = cached.filter(|folded| folded.epoch == before.epoch).map(|folded| folded.thread);
    let held =
        Held { agent, key, lease: lease.clone(), meter, signal: signal.clone(), began, epoch: before.epoch.clone() };
    let work = AssertUnwindSafe(Box::pin(held.admit(&before, cached, reserved, request, tools, answer))).catch_unwind();
    // A task of its own, so that no token polls it. Dropping the set ends it.
    let mut keeping = JoinSet::new();
    keeping.spawn(signal.keep(lease.clone(), duration, deadline, closing.clone()).in_current_span());
    if work.await.is_err() {
        tracing::error!("a run panicked");
        let _ = lease.abandon().await;
    }
}

/// A run that has been cancelled is about to let go, so Stop and then a new question is no conflict.
async fn acquire(store: &Store, key: &ThreadKey, claim: &Claim<'_>) -> Result<Acquired, StoreError> {
    let is_stopping =
        |error: &StoreError| matches!(error, StoreError::Busy(head) if head.cancelled && head.request != claim.request);
    let waits = ConstantBuilder::new().with_delay(Duration::from_millis(200)).with_max_times(15);
    (|| store.acquire(key, claim)).retry(waits).when(is_stopping).await
}

async fn settle(meter: &mut Meter, used: u64) {
    if let Err(error) = meter.settle(used).await {
        tracing::warn!(?error, "the token budget could not be settled");
    }
}

impl Held {
    async fn admit(
        mut self,
        before: &Head,
        cached: Option<Thread>,
        reserved: Result<(), StoreError>,
        request: Request,
        tools: JoinHandle<Arc<Tools>>,
        answer: Answer,
    ) {
        let Request { caller, mut posted, .. } = request;
        let mut thread = match self.open(before, cached, &posted).await {
            Ok(thread) => thread,
            Err(error) => {
                self.abandon(0).await;
                return drop(answer.send(Err(error.into())));
            }
        };
        let policy =
            Policy { writer: &self.lease.writer, unsupported: self.agent.settings.unsupported_types(), validate };
        let admission = match reserved {
            Err(error) if !thread.knows(&posted.request) => Err(error.into()),
            _ => admit::admit(&mut thread, &mut posted, &policy).map_err(StartError::from),
        };
        let (entry, blobs, client) = match admission {
            Ok(Admission::Run { entry, blobs, client }) => (entry, blobs, client),
            Ok(Admission::Replay(request)) => {
                return self.decline(before, thread, answer, Ok(Started::Replay(request))).await;
            }
            Err(error) => return self.decline(before, thread, answer, Err(error)).await,
        };

        // The model is called while the first entry is stored. The client hears nothing until it is.
        let (feed, frames) = Feed::new(Projector::live(&self.key.id, &thread, &entry, client, &mut posted));
        let needs_blobs = !blobs.is_empty();
        let (lease, signal, at) = (self.lease.clone(), self.signal.clone(), thread.entries - 1);
        let opening = async move {
            match lease.append(at, &entry, blobs).await {
                Ok(()) => drop(answer.send(Ok(Started::Live(frames)))),
                Err(error) => {
                    signal.raise(Halt::Lost);
                    return Err((answer, error));
                }
            }
            Ok(())
        };
        let opening = tokio::spawn(opening.in_current_span());
        Run::new(self, thread, feed, caller, opening).perform(posted, tools, needs_blobs).await;
    }

    async fn decline(mut self, before: &Head, thread: Thread, answer: Answer, outcome: Result<Started, StartError>) {
        self.release(&thread, 0, Some(before.active).filter(|active| *active > 0)).await;
        self.remember(thread);
        let _ = answer.send(outcome);
    }

    /// The thread as it is stored, with any run that died closed off.
    async fn open(&self, before: &Head, cached: Option<Thread>, posted: &Posted) -> Result<Thread, StoreError> {
        let log = &self.lease.log;
        let released = before.writer.is_none();
        let mut thread = match cached {
            Some(thread) if released && thread.entries == before.entries => thread,
            None if released && before.entries == 0 => Thread::default(),
            Some(mut thread) if thread.is_whole() => log.catch_up(&mut thread).await.map(|_| thread)?,
            _ => log.load(if posted.last_message.is_some() { before.checkpoint } else { 0 }).await?,
        };
        if !thread.is_whole() && (!released || admit::needs_whole(&thread, posted)) {
            thread = log.load(0).await?;
        }
        if !released {
            self.take_over(&mut thread).await?;
        }
        Ok(thread)
    }

    /// The last writer may only have stalled. Once an entry of ours stands after its last, its next must collide.
    async fn take_over(&self, thread: &mut Thread) -> Result<(), StoreError> {
        let log = &self.lease.log;
        loop {
            let journalled = match thread.open_run() {
                Some(run) => Some(log.journalled(run).await?),
                None => None,
            };
            let repair: Entry = thread.repair(journalled);
            match self.lease.append(thread.entries, &repair, Vec::new()).await {
                Ok(()) => {
                    thread.append(&repair);
                    return Ok(());
                }
                Err(StoreError::Fenced) if self.lease.check().is_ok() && log.catch_up(thread).await? => {}
                Err(error) => return Err(error),
            }
        }
    }

    pub async fn release(&mut self, thread: &Thread, used: u64, active: Option<u64>) {
        let checkpoint = thread.checkpoint().map_or(0, |checkpoint| checkpoint.entry);
        let (released, ()) =
            tokio::join!(self.lease.release(thread.entries, checkpoint, active), settle(&mut self.meter, used));
        if let Err(error) = released {
            tracing::warn!(?error, "the lease could not be released, and will run out");
        }
    }

    pub async fn abandon(&mut self, used: u64) {
        let _ = tokio::join!(self.lease.abandon(), settle(&mut self.meter, used));
    }

    pub fn remember(self, thread: Thread) {
        if thread.entries > 0 {
            self.agent.threads.put(self.key, Folded { epoch: self.epoch, thread });
        }
    }
}

/// A schema that cannot be compiled accepts every answer, or the thread could never go on.
fn validate(schema: &Value, payload: &Value) -> Result<(), String> {
    let Ok(validator) = jsonschema::validator_for(schema) else { return Ok(()) };
    validator
        .validate(payload)
        .map_err(|error| text::clip(&format!("{error} (at {:?})", error.instance_path().as_str()), 300).into())
}
