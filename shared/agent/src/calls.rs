//! The tool calls of one step, side by side.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use tokio::task::{JoinError, JoinSet};
use tracing::Instrument;
use waybill_conversation::ask::Ask;
use waybill_conversation::capture::{self, Output};
use waybill_conversation::handle::{Bound, Refusal};
use waybill_conversation::step::{self, Action};
use waybill_conversation::{Blob, Call, CallResult, Json, Record, Status, Tool, Tools, text};
use waybill_mcp::Room;
use waybill_store::StoreError;

use crate::halt::Halt;
use crate::perform::{Done, inspect, invoke};
use crate::run::{Run, Stop};

const LARGE_BYTES: usize = 1_000_000;
/// An entry takes no more results once it is this long, so that it seldom spills into the bucket.
const ENTRY_BYTES: usize = 16_000;

/// The calls of a step that have been started.
#[derive(Default)]
struct Started {
    running: JoinSet<(Result<Done, StoreError>, Call)>,
    /// Each call's place in the step, by id.
    places: HashMap<String, usize>,
    /// The tool of each call that is running or finished, by its place.
    unrecorded: BTreeMap<usize, Option<Arc<Tool>>>,
    finished: BTreeMap<usize, (Call, Done)>,
    asks: BTreeMap<usize, Ask>,
    room: Room,
}

impl Started {
    fn finish(&mut self, call: Call, done: Done) {
        self.finished.insert(self.places[&call.id], (call, done));
    }

    fn take(&mut self, joined: Result<(Result<Done, StoreError>, Call), JoinError>) -> Result<(), StoreError> {
        let (done, call) = joined.unwrap_or_else(|panic| std::panic::resume_unwind(panic.into_panic()));
        self.finish(call, done?);
        Ok(())
    }

    fn ready<'a>(&self, run: &'a Run, tools: &Tools) -> Vec<&'a Call> {
        step::ready(&run.thread, tools, |call| self.places.contains_key(&call.id))
    }

    /// The first finished call that no earlier one could overwrite.
    fn due(&self) -> Option<usize> {
        let is_due = |place: &usize| {
            let Some(own) = &self.unrecorded[place] else { return true };
            !self.unrecorded.range(..place).flat_map(|(_, tool)| tool).any(|other| step::share_keys(other, own))
        };
        self.finished.keys().copied().find(is_due)
    }
}

impl Run {
    /// Runs every open call that can run, and gives the questions on which the rest wait.
    pub async fn call_tools(&mut self, tools: &Tools) -> Result<Vec<Ask>, Stop> {
        let room = Room::new(self.held.agent.limits.result_bytes.saturating_mul(2));
        let mut started = Started { room, ..Started::default() };
        let stop = loop {
            if let Err(halt) = self.start_ready(tools, &mut started).await {
                break halt.into();
            }
            let joined = match started.running.try_join_next() {
                Some(joined) => joined,
                None if started.due().is_some() => {
                    self.store_due(tools, &mut started).await?;
                    continue;
                }
                None => match self.held.signal.race(started.running.join_next()).await {
                    Ok(Some(joined)) => joined,
                    Ok(None) => return Ok(started.asks.into_values().collect()),
                    Err(halt) => break halt.into(),
                },
            };
            if let Err(error) = started.take(joined) {
                break Stop::from(error);
            }
        };
        // The calls that have finished keep their results, and the others are cancelled.
        while let Some(joined) = started.running.try_join_next() {
            let _ = started.take(joined);
        }
        started.running.abort_all();
        started.unrecorded.retain(|place, _| started.finished.contains_key(place));
        while started.due().is_some() {
            self.store_due(tools, &mut started).await?;
        }
        Err(stop)
    }

    async fn start_ready(&self, tools: &Tools, started: &mut Started) -> Result<(), Halt> {
        let ready = started.ready(self, tools);
        if !ready.is_empty() {
            self.held.signal.race(async {}).await?;
        }
        for call in ready.into_iter().cloned() {
            let mut calls = self.thread.step().into_iter().flat_map(|step| &step.reply.calls);
            let place = calls.position(|other| other.id == call.id).unwrap_or_default();
            started.places.insert(call.id.clone(), place);
            started.unrecorded.insert(place, tools.get(&call.name).cloned());
            let (agent, lease, caller) = (self.held.agent.clone(), self.held.lease.clone(), self.caller.clone());
            let share = started.room.enter(place);
            match step::decide(&self.thread, tools, &call) {
                Action::Settle(result) => started.finish(call, Done::Result(result)),
                Action::Ask(ask) => started.finish(call, Done::Ask(ask)),
                Action::Inspect(inspection) => {
                    started.running.spawn(async move { (inspect(&lease, &call, inspection, share).await, call) });
                }
                Action::Invoke(invocation) => {
                    let work = async move { (invoke(&agent, &lease, &caller, &call, invocation, share).await, call) };
                    started.running.spawn(work.in_current_span());
                }
            }
        }
        Ok(())
    }

    /// A large result takes seconds on a small function, in which the lease must still be renewed.
    async fn capture(&mut self, call: &Call, bound: &Bound, output: Output) -> (CallResult, Vec<Blob>) {
        let (tool, origin) = (bound.tool().clone(), bound.origin.clone());
        if output.bytes() < LARGE_BYTES {
            return capture::capture(&self.thread, call, &tool, origin, output);
        }
        let (thread, call) = (std::mem::take(&mut self.thread), call.clone());
        let work =
            tokio::task::spawn_blocking(move || (capture::capture(&thread, &call, &tool, origin, output), thread));
        let captured;
        (captured, self.thread) = work.await.unwrap_or_else(|panic| std::panic::resume_unwind(panic.into_panic()));
        captured
    }

    /// Stores the results that are due in one entry, so that calls which end together cost one write.
    async fn store_due(&mut self, tools: &Tools, started: &mut Started) -> Result<(), Stop> {
        let (mut entry, mut blobs, mut places, mut bytes) = (Vec::new(), Vec::new(), Vec::new(), 0);
        while let Some((place, (call, done))) = started.due().and_then(|place| started.finished.remove_entry(&place)) {
            started.unrecorded.remove(&place);
            places.push(place);
            match self.result_of(&call, done).await {
                Ok((result, own)) => {
                    let record = Record::Result(Arc::new(result));
                    bytes += Json::of(&record).get().len();
                    self.thread.apply(&record);
                    entry.push(record);
                    blobs.extend(own);
                }
                Err(ask) => _ = started.asks.insert(place, *ask),
            }
            // A call that can start now may have to be stored before those that are left.
            if bytes >= ENTRY_BYTES || !started.ready(self, tools).is_empty() {
                break;
            }
        }
        if !entry.is_empty() {
            self.commit_folded(&entry, blobs).await?;
        }
        places.into_iter().for_each(|place| started.room.leave(place));
        Ok(())
    }

    /// A call's result with its blobs, or else its question.
    async fn result_of(&mut self, call: &Call, done: Done) -> Result<(CallResult, Vec<Blob>), Box<Ask>> {
        Ok(match done {
            Done::Ask(ask) => return Err(ask),
            Done::Result(result) => (*result, Vec::new()),
            Done::Refused(cause) => (
                CallResult::text(call, Status::Refused, Refusal::new(&call.name, &cause, &self.thread.state).0),
                Vec::new(),
            ),
            Done::Output { invocation, received, output, duration_ms } => {
                let bound = &invocation.bound;
                let (mut result, blobs) = self.capture(call, bound, output).await;
                result.edited = invocation.edited.then(|| bound.arguments.clone().into());
                if let Some(arguments) = &result.edited {
                    result.content += &format!(
                        "\n\n[The user changed the arguments to {}]",
                        text::clip(&arguments.to_string(), 2000)
                    );
                }
                (CallResult { received, duration_ms, ..result }, blobs)
            }
        })
    }
}
