//! The calls of one step. The core's `Schedule` says which may start and whose result is next to be stored.
//!
//! Each round folds the results that are due, notes the calls that this lets begin, stores both as one
//! entry, and only then starts those calls. So noting that a call has begun seldom costs a write of its own.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures::FutureExt;
use tokio::task::{JoinError, JoinSet};
use tracing::Instrument;
use waybill_calls::Calls;
use waybill_conversation::log::{Ask, Entry};
use waybill_conversation::tools::capture::{Returned, capture};
use waybill_conversation::tools::decide::{Action, Nested};
use waybill_conversation::tools::reach;
use waybill_conversation::tools::schedule::{Schedule, has_rival};
use waybill_conversation::tools::server_call::Allowed;
use waybill_conversation::{Blob, Call, CallResult, Record, Status, Thread, Tool, Tools};
use waybill_mcp::Permit;

use crate::context::{Held, RunContext};
use crate::perform::{Done, Finished, Task};
use crate::stop::EarlyEnd;

/// A result of this size is captured on a thread of its own.
const LARGE_BYTES: usize = 1_000_000;
/// An entry takes no more results once it is about this long, so that it seldom spills into the bucket.
const ENTRY_BYTES: usize = 16_000;

/// Whose calls they are, and what they are made with.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub run: &'a RunContext,
    pub tools: &'a Tools,
    pub calls: &'a Arc<Calls>,
    /// The script's or the subagent's own call, if they are not the agent's.
    pub parent: Option<&'a str>,
}

/// What keeps a step's other calls from running.
#[derive(Default)]
pub struct Left {
    pub asks: Vec<Ask>,
    /// Calls with steps of their own, whose turn it is. They are the caller's to run.
    pub nested: Vec<(Call, Nested)>,
}

/// Calls are known by their places in the schedule.
struct ToolStep<'a> {
    scope: Scope<'a>,
    schedule: Schedule<'a>,
    allowed: Allowed,
    permits: HashMap<usize, Permit>,
    tasks: JoinSet<(usize, Result<Done, EarlyEnd>)>,
    /// What is to start once the next entry is stored.
    starting: Vec<(usize, Action)>,
    /// The calls that the schedule takes to be running, and for each whether it has been sent to a server.
    running: BTreeMap<usize, Arc<AtomicBool>>,
    finished: HashMap<usize, Finished>,
    asks: BTreeMap<usize, Ask>,
    nested: Vec<(Call, Nested)>,
    next: NextEntry,
}

/// Records that the thread has taken, and that are still to be stored.
#[derive(Default)]
struct NextEntry {
    records: Entry,
    blobs: Vec<Blob>,
    /// The calls whose results these are.
    places: Vec<usize>,
    bytes: usize,
}

/// Stores `reply`, if there is a new one, and runs every open call that can run. Once it is time to yield, no more
/// are begun.
pub async fn perform(scope: Scope<'_>, reply: Option<Record>) -> Result<Left, EarlyEnd> {
    let mut held = scope.run.hold().await;
    if reach::needs_all_state(&held.thread, scope.parent, reply.as_ref()) {
        held.read_all_state().await?;
    }
    reply.iter().for_each(|reply| held.thread.apply(reply));
    let mut step = ToolStep {
        scope,
        schedule: Schedule::new(&held.thread, scope.tools, scope.parent),
        allowed: Allowed::new(),
        permits: HashMap::new(),
        tasks: JoinSet::new(),
        starting: Vec::new(),
        running: BTreeMap::new(),
        finished: HashMap::new(),
        asks: BTreeMap::new(),
        nested: Vec::new(),
        next: NextEntry { records: Vec::from_iter(reply), ..NextEntry::default() },
    };
    let mut held = Some(held);
    let ended = step.run_calls(&mut held).await;
    if matches!(ended, Err(EarlyEnd::Outcome(_) | EarlyEnd::Yield)) {
        step.wind_up(held).await?;
    }
    ended.map(|()| Left {
        asks: std::mem::take(&mut step.asks).into_values().collect(),
        nested: std::mem::take(&mut step.nested),
    })
}

impl<'a> ToolStep<'a> {
    /// The book is let go only while the step waits for its calls, and has nothing left to store.
    async fn run_calls(&mut self, book: &mut Option<Held<'a>>) -> Result<(), EarlyEnd> {
        let run = self.scope.run;
        let signal = &run.leased.signal;
        if self.schedule.has_tools_that_need_approval() {
            self.allowed = signal.race(run.leased.agent.store.allowed(&run.leased.key)).await??;
        }
        loop {
            let held = match book {
                Some(held) => held,
                None => book.insert(run.hold().await),
            };
            signal.check()?;
            self.plan(&held.thread);
            while self.next.bytes < ENTRY_BYTES && self.fold_due_result(held).await {
                self.plan(&held.thread);
            }
            self.note_beginnings(held);
            self.commit(held).await?;
            signal.check()?;
            self.start_tasks();

            if self.schedule.due().is_none() {
                *book = None;
                match signal.race(self.tasks.join_next()).await? {
                    Some(joined) => self.take(joined)?,
                    None => return Ok(()),
                }
            }
            while let Some(joined) = self.tasks.try_join_next() {
                self.take(joined)?;
            }
        }
    }

    /// Asks the schedule what can be done now.
    fn plan(&mut self, thread: &Thread) {
        if self.scope.run.should_yield() {
            return;
        }
        for (place, action) in self.schedule.start(thread, &self.allowed) {
            match action {
                Action::Settle(result) => {
                    self.finished.insert(place, Finished::Result(result));
                }
                Action::Ask(ask) => {
                    self.asks.insert(place, *ask);
                }
                Action::Nest(nested) => self.nested.push((self.schedule.call(place).clone(), nested)),
                Action::Check(_) => self.starting.push((place, action)),
                Action::Work(_) | Action::Compute(..) | Action::Send(_) => {
                    self.running.insert(place, Arc::default());
                    self.starting.push((place, action));
                }
            }
        }
    }

    fn push(&mut self, held: &mut Held, record: Record) {
        held.thread.apply(&record);
        self.next.records.push(record);
    }

    fn note_beginnings(&mut self, held: &mut Held) {
        let sends = self.starting.iter().filter(|(_, action)| matches!(action, Action::Send(_)));
        let ids: Vec<_> = sends.map(|(place, _)| self.schedule.call(*place).id.clone()).collect();
        if !ids.is_empty() {
            self.push(held, Record::Began(ids));
        }
    }

    async fn commit(&mut self, held: &mut Held<'_>) -> Result<(), EarlyEnd> {
        let is_last = self.is_last_before_model(&held.thread);
        let NextEntry { records, blobs, places, .. } = std::mem::take(&mut self.next);
        if is_last {
            held.commit_behind(records, blobs).await?;
        } else if !records.is_empty() {
            held.commit(&records, blobs).await?;
        }
        places.into_iter().for_each(|place| self.free_memory(place));
        // The fold finds each question's call by these.
        for ask in self.asks.values_mut() {
            ask.parent = self.scope.parent.map(str::to_owned);
            ask.agent = held.thread.agent_of(self.scope.parent).map(str::to_owned);
        }
        Ok(())
    }

    /// Whether the next entry has only the last results of the agent's own step. The model can then be called while it is
    /// stored, unless its prompt has an image, which is read back from the bucket.
    fn is_last_before_model(&self, thread: &Thread) -> bool {
        let is_text = |record: &Record| matches!(record, Record::Result(result) if result.images.is_empty());
        self.scope.parent.is_none()
            && !self.next.records.is_empty()
            && self.next.records.iter().all(is_text)
            && !thread.has_open_calls()
    }

    fn free_memory(&mut self, place: usize) {
        if let Some(permit) = self.permits.remove(&place) {
            permit.leave();
        }
    }

    fn start_tasks(&mut self) {
        let Scope { run, calls, .. } = self.scope;
        for (place, action) in std::mem::take(&mut self.starting) {
            let task = Task {
                calls: calls.clone(),
                lease: run.leased.lease.clone(),
                signal: run.leased.signal.clone(),
                call: self.schedule.call(place).clone(),
                permit: self.permits.entry(place).or_insert_with(|| run.memory.enter()).clone(),
                notifier: run.stream.notifier(),
            };
            let is_sent = self.running.get(&place).cloned().unwrap_or_default();
            let work = match action {
                Action::Work(work) => task.work(work).boxed(),
                Action::Compute(resolved, computation) => task.compute(*resolved, *computation).map(Ok).boxed(),
                Action::Check(server_call) => task.check(server_call).boxed(),
                Action::Send(server_call) => task.send(server_call, is_sent).boxed(),
                Action::Settle(_) | Action::Ask(_) | Action::Nest(_) => continue,
            };
            self.tasks.spawn(work.map(move |done| (place, done)).in_current_span());
        }
    }

    /// Takes what a task came to.
    fn take(&mut self, joined: Result<(usize, Result<Done, EarlyEnd>), JoinError>) -> Result<(), EarlyEnd> {
        let (place, done) = match joined {
            Ok((place, done)) => (place, done?),
            Err(error) if error.is_cancelled() => return Ok(()),
            Err(error) => std::panic::resume_unwind(error.into_panic()),
        };
        match done {
            Done::Cleared(server_call) => {
                self.schedule.clear(place, server_call);
                self.free_memory(place);
            }
            Done::Asks(ask) => {
                self.schedule.pause(place);
                self.asks.insert(place, *ask);
                self.free_memory(place);
            }
            Done::Finished(finished) => {
                self.schedule.finish(place);
                self.finished.insert(place, finished);
            }
        }
        self.running.remove(&place);
        Ok(())
    }

    /// Adds the result that is due to the next entry, and says whether there was one.
    async fn fold_due_result(&mut self, held: &mut Held<'_>) -> bool {
        let Some((place, finished)) = self.schedule.due().and_then(|place| self.finished.remove_entry(&place)) else {
            return false;
        };
        let Scope { tools, parent, .. } = self.scope;
        let call = self.schedule.call(place);
        let has_rival = has_rival(&held.thread, tools, parent, call);
        let (result, blobs) = match finished {
            Finished::Result(result) => (*result, Vec::new()),
            Finished::Refused(tool, refusal) => (
                CallResult::text(call, Status::Refused, refusal.for_the_model(&tool.name, &held.thread.state)),
                Vec::new(),
            ),
            Finished::Returned(tool, returned) => {
                let returned = Returned { is_for_script: held.thread.is_script(parent), ..*returned };
                capture_aside(&mut held.thread, call, tool, returned, has_rival).await
            }
            Finished::Computed(computed) => computed.into_result(&held.thread, call, has_rival),
        };
        self.next.blobs.extend(blobs);
        self.next.bytes += result.stored_bytes();
        self.next.places.push(place);
        let record = self.schedule.record(&held.thread, place, result);
        self.push(held, record);
        true
    }

    /// The run is leaving this process. The calls that have finished keep their results, and the others are cancelled.
    async fn wind_up(&mut self, held: Option<Held<'a>>) -> Result<(), EarlyEnd> {
        self.tasks.abort_all();
        while let Some(joined) = self.tasks.join_next().await {
            let _ = self.take(joined);
        }
        let held = &mut match held {
            Some(held) => held,
            None => self.scope.run.hold().await,
        };
        let running = std::mem::take(&mut self.running);
        for place in running.keys() {
            self.schedule.pause(*place);
        }
        while self.fold_due_result(held).await {
            if self.next.bytes >= ENTRY_BYTES {
                self.commit(held).await?;
            }
        }
        // The log says that these have begun, and only this process knows that they had no effect.
        let unsent = running.iter().filter(|(_, is_sent)| !is_sent.load(Ordering::Relaxed)).map(|(place, _)| *place);
        for place in unsent.chain(std::mem::take(&mut self.asks).into_keys()) {
            let record = held.thread.not_run(self.scope.parent, self.schedule.call(place));
            self.push(held, record);
        }
        self.commit(held).await
    }
}

/// Other lanes may be waiting for the memory.
impl Drop for ToolStep<'_> {
    fn drop(&mut self) {
        self.permits.values().for_each(Permit::leave);
    }
}

/// A large result takes seconds on a small function, in which the lease must still be renewed.
async fn capture_aside(
    thread: &mut Thread,
    call: &Call,
    tool: Arc<Tool>,
    returned: Returned,
    has_rival: bool,
) -> (CallResult, Vec<Blob>) {
    if returned.output.bytes() < LARGE_BYTES {
        return capture(thread, call, &tool, returned, has_rival);
    }
    let (lent, call) = (std::mem::take(thread), call.clone());
    let work = tokio::task::spawn_blocking(move || (capture(&lent, &call, &tool, returned, has_rival), lent));
    let captured;
    (captured, *thread) = work.await.unwrap_or_else(|panic| std::panic::resume_unwind(panic.into_panic()));
    captured
}
