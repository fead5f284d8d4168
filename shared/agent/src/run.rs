//! One process's share of a run: its steps, and then its end or its hand-off to another process.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::OptionFuture;
use tokio::task::{JoinHandle, JoinSet};
use tokio::time::{Instant, sleep};
use tracing::Instrument;
use waybill_calls::Calls;
use waybill_conversation::log::Entry;
use waybill_conversation::{Failure, Outcome, Record, Thread, Tools};
use waybill_settings::Limits;
use waybill_store::{Lease, StoreError};

use crate::agent::Report;
use crate::context::{FailedOpening, Held, RunContext};
use crate::leased::LeasedThread;
use crate::steps::{self, Rest};
use crate::stop::{EarlyEnd, StopReason};
use crate::tool_step::Scope;
use crate::wakeup::Wakeup;
use crate::watch::{Given, Stage, Watch};

/// What a run works with, beside its thread.
pub struct RunInput {
    pub given: Arc<Given>,
    /// The servers' tools, which are fetched while the thread is taken.
    pub tools: JoinHandle<Arc<Tools>>,
    /// The first entry has values that a step may read from the bucket.
    pub opens_with_blobs: bool,
    /// The time that this process had left when it began, if that is known.
    pub time_left: Option<Duration>,
}

/// How long this process may work, if it is a function. A short timeout still leaves the run half of it.
fn function_time(limits: &Limits, time_left: Option<Duration>) -> Option<Duration> {
    time_left.map(|left| left.saturating_sub(limits.deadline_margin).max(left / 2))
}

/// How long steps may begin in this process. The last one gets the time of a tool call to finish in.
pub fn segment(limits: &Limits, time_left: Option<Duration>) -> Duration {
    let before_last_step = |time: Duration| time - (limits.tool_timeout + Duration::from_secs(10)).min(time / 4);
    function_time(limits, time_left).map_or(limits.segment, |time| before_last_step(time).min(limits.segment))
}

/// Does `work` while the lease is kept alive, and frees the thread if it panics.
pub async fn holding(leased: LeasedThread, work: impl AsyncFnOnce(LeasedThread)) {
    let lease: Arc<Lease> = leased.lease.clone();
    let closing = leased.agent.closing.subscribe();
    // A task of its own, so that no token polls it. Dropping the set ends it.
    let mut beating = JoinSet::new();
    beating.spawn(
        leased.signal.clone().keep_alive(lease.clone(), leased.agent.limits.lease, closing.clone()).in_current_span(),
    );
    if AssertUnwindSafe(Box::pin(work(leased))).catch_unwind().await.is_err() {
        tracing::error!("a run panicked");
        let _ = lease.abandon().await;
    }
}

pub async fn perform(mut run: RunContext, input: RunInput) {
    let watch = watch(&run, &input.given).await;
    let agent = run.leased.agent.clone();
    let limits = &agent.limits;
    let age = Duration::from_millis(agent.store.now().saturating_sub(input.given.began_ms));
    let whole = Instant::now() + limits.run.saturating_sub(age);
    let (deadline, reason) = match function_time(limits, input.time_left).map(|time| run.began + time) {
        Some(own) if own < whole => {
            (own, if watch.is_some() { StopReason::ProcessDeadline } else { StopReason::Deadline })
        }
        _ => (whole, StopReason::Deadline),
    };
    let mut timers = JoinSet::new();
    timers.spawn(run.leased.signal.clone().raise_at(deadline, reason));
    if let Some(watch) = watch.clone() {
        run.yields_at = Some(run.began + segment(limits, input.time_left));
        let wait = limits.watch.saturating_sub(age);
        timers.spawn(sleep(wait).then(move |()| async move { _ = watch.begin().await }).in_current_span());
    }

    let early = match take_steps(&run, input).await {
        Ok(last) => return end(run, watch.as_deref(), Ok(last)).await,
        Err(early) => early,
    };
    let early = match (early, &watch) {
        (EarlyEnd::Yield, Some(watch)) => match hand_off(&run, watch).await {
            Ok(()) => {
                let (_, stream, book) = run.into_parts();
                return stream.hand_over(book.thread);
            }
            Err(early) => early,
        },
        (early, _) => early,
    };
    let mut held = run.hold().await;
    let draft = Some(run.stream.peek(Clone::clone));
    let last = match early {
        EarlyEnd::Outcome(outcome) => Ok(held.thread.abandon(draft, outcome)),
        EarlyEnd::Yield => Ok(held.thread.abandon(draft, Outcome::Error(Failure::deadline()))),
        EarlyEnd::Unwritable(error) => match held.written().await {
            Ok(()) | Err(StoreError::Fenced) => Err(error),
            // A write that failed in the background has stopped the run, and knows why.
            Err(cause) => Err(cause),
        },
    };
    drop(held);
    end(run, watch.as_deref(), last).await;
}

async fn watch(run: &RunContext, given: &Arc<Given>) -> Option<Arc<Watch>> {
    let LeasedThread { agent, key, lease, .. } = &run.leased;
    let continuation = agent.continuation.clone()?;
    let latest = run.hold().await.thread.run.as_ref().map(|latest| (latest.start.request.clone(), latest.hand_offs));
    let (request, hand_offs) = latest?;
    let wakeup = Wakeup {
        owner: given.caller.owner.clone(),
        thread_id: key.id.clone(),
        request,
        began: Some(given.began_ms),
        from: None,
    };
    let stage = if hand_offs > 0 { Stage::Watched } else { Stage::Idle };
    Some(Arc::new(Watch::new(continuation, lease.clone(), given.clone(), wakeup, agent.limits.clone(), stage)))
}

/// Gives the run's last entry, which is still to be stored.
async fn take_steps(run: &RunContext, input: RunInput) -> Result<Entry, EarlyEnd> {
    let RunInput { given, tools, opens_with_blobs, .. } = input;
    let LeasedThread { agent, lease, signal, .. } = &run.leased;
    let mut tools = signal.race(tools).await?.map_err(|panic| {
        tracing::error!(%panic, "the tools could not be put together");
        Failure::internal()
    })?;
    if !given.client_tools.is_empty() {
        tools = Arc::new(tools.with(&given.client_tools));
    }
    let mut held = run.hold().await;
    if opens_with_blobs || held.thread.has_open_calls() {
        held.written().await.map_err(EarlyEnd::Unwritable)?;
    }
    drop(held);
    let calls = Arc::new(Calls {
        log: lease.log.clone(),
        toolsets: agent.toolsets.clone(),
        compute: agent.compute.clone(),
        caller: given.caller.clone(),
        max_bytes: agent.limits.result_bytes,
    });
    let success = Record::Ended(Outcome::Success);
    let last = match steps::take(Scope { run, tools: &tools, calls: &calls, parent: None }, &given.context).await? {
        Rest::Answered(reply) => return Ok(vec![Record::Reply(reply), success]),
        Rest::Asks(asks) => vec![Record::Ended(Outcome::Interrupt(asks))],
        Rest::AwaitsClient(reply) => reply.map(Record::Reply).into_iter().chain([success]).collect(),
    };
    // After Stop, neither the user nor the client is to be given any call.
    match signal.confirm(lease).await {
        Ok(()) | Err(EarlyEnd::Yield) => Ok(last),
        Err(early) => Err(early),
    }
}

/// Stores what was cut off, and leaves the run to another process.
async fn hand_off(run: &RunContext, watch: &Watch) -> Result<(), EarlyEnd> {
    let mut held = run.hold().await;
    held.written().await.map_err(EarlyEnd::Unwritable)?;
    if !watch.begin().await {
        return Err(EarlyEnd::Yield);
    }
    let cut_off = held.thread.interruption(Some(run.stream.peek(Clone::clone)));
    if !cut_off.is_empty() {
        held.record(&cut_off, Vec::new()).await?;
    }
    run.leased.settle(&run.spent()).await;
    tracing::info!(tokens = run.spent().tokens(), ms = run.began.elapsed().as_millis() as u64, "run handed off");
    match watch.hand_off().await {
        Ok(true) => Ok(()),
        Ok(false) => Err(EarlyEnd::Unwritable(StoreError::Fenced)),
        Err(error) => Err(EarlyEnd::Unwritable(error)),
    }
}

async fn end(run: RunContext, watch: Option<&Watch>, last: Result<Entry, StoreError>) {
    let mut held = run.hold().await;
    // The thread is free before the client hears that the run is over, so its next turn is never refused.
    let stored = match last {
        Ok(last) => store_and_free(&run, &mut held, watch, &last).await.map(|()| last),
        Err(error) => Err(error),
    };
    if stored.is_err() {
        if let Some(watch) = watch {
            watch.end().await;
        }
        run.leased.abandon(&run.spent()).await;
    }
    report(&run, &held.thread);
    drop(held);
    let (leased, stream, book) = run.into_parts();
    if let Some(FailedOpening { responder, error }) = book.failed_opening {
        return responder.send(Err(error.into()));
    }
    match stored {
        Ok(last) => {
            stream.send(|projector| projector.entry(&book.thread, &last));
            leased.cache(book.thread);
        }
        Err(error) => stream.send(|projector| projector.fail(&book.thread, &error.report())),
    }
}

/// Most runs do both in one round. One that another process would resume keeps its thread until the entry has landed.
async fn store_and_free(
    run: &RunContext,
    held: &mut Held<'_>,
    watch: Option<&Watch>,
    last: &[Record],
) -> Result<(), StoreError> {
    let (leased, spent) = (&run.leased, run.spent());
    held.written().await?;
    if leased.can_free_early(&held.thread) && OptionFuture::from(watch.map(Watch::end_if_idle)).await != Some(false) {
        let (view_calls, ()) = tokio::join!(leased.lease.append_last(held.thread.entries, last), leased.settle(&spent));
        held.fold_passed(&view_calls?);
        held.thread.append(last);
        return Ok(());
    }
    held.store(last, Vec::new()).await?;
    held.thread.append(last);
    if let Some(watch) = watch {
        watch.end().await;
    }
    leased.release(&held.thread, &spent).await;
    Ok(())
}

fn report(run: &RunContext, thread: &Thread) {
    let Some(latest) = &thread.run else { return };
    let outcome = match &latest.outcome {
        Some(Outcome::Success) => "success",
        Some(Outcome::Cancelled) => "cancelled",
        Some(Outcome::Interrupt(_)) => "interrupt",
        Some(Outcome::Error(failure)) => &failure.code,
        None => "not_stored",
    };
    let ms = run.began.elapsed().as_millis() as u64;
    tracing::info!(outcome, steps = latest.steps, tokens = run.spent().tokens(), ms, "run ended");
    let failed = matches!(latest.outcome, None | Some(Outcome::Error(_)));
    let first_token = run.first_token.get().copied().filter(|_| latest.hand_offs == 0);
    (run.leased.agent.report)(&Report { failed, first_token, usage: &latest.usage });
}
