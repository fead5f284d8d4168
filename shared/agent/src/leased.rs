//! A thread whose lease this process holds: reading it, taking it over from a dead run, and letting it go.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;
use waybill_conversation::admit::needs_whole;
use waybill_conversation::admit::posted::Posted;
use waybill_conversation::log::Entry;
use waybill_conversation::{Reply, Thread};
use waybill_store::{Head, Lease, Meter, Spent, StoreError, ThreadKey};

use crate::agent::Agent;
use crate::cache::CachedThread;
use crate::stop::StopSignal;

/// Between looks for the last entry of a run that has freed its thread.
const ENDING_PAUSE: Duration = Duration::from_millis(50);

pub struct LeasedThread {
    pub agent: Arc<Agent>,
    pub key: ThreadKey,
    pub lease: Arc<Lease>,
    /// The head as the last writer left it.
    pub before: Head,
    pub meter: Mutex<Meter>,
    pub signal: StopSignal,
}

impl LeasedThread {
    pub fn new(agent: Arc<Agent>, key: ThreadKey, lease: Lease, before: Head, meter: Meter) -> Self {
        Self { agent, key, lease: Arc::new(lease), before, meter: Mutex::new(meter), signal: StopSignal::default() }
    }

    /// The thread as it is stored, with any run that died closed off.
    pub async fn open(&self, cached: Option<CachedThread>, posted: &Posted) -> Result<Thread, StoreError> {
        let before = &self.before;
        let log = &self.lease.log;
        let was_released = before.writer.is_none();
        let cached = cached.filter(|cached| cached.epoch == before.epoch).map(|cached| cached.thread);
        let mut thread = match cached {
            Some(thread) if was_released && thread.entries >= before.entries => thread,
            None if was_released && before.entries == 0 => Thread::default(),
            Some(mut thread) if thread.is_whole() => {
                log.catch_up(&mut thread).await?;
                thread
            }
            _ if posted.last_message.is_some() => log.load(before.checkpoint).await?,
            _ => log.load(0).await?,
        };
        self.await_last_entry(&mut thread).await?;
        let is_closed = was_released && thread.open_run().is_none();
        if !thread.is_whole() && (!is_closed || needs_whole(&thread, posted)) {
            thread = log.load(0).await?;
        }
        if !is_closed {
            self.take_over(&mut thread, |thread, journalled| thread.repair(journalled, before.was_stopped_between()))
                .await?;
            if let Some(continuation) = self.agent.continuation.as_ref().filter(|_| before.resume_by > 0) {
                continuation.vault.run(log).remove().await?;
            }
        }
        Ok(thread)
    }

    /// The run before this one may have freed the thread while its last entry was on its way.
    async fn await_last_entry(&self, thread: &mut Thread) -> Result<(), StoreError> {
        let mut head = self.before.clone();
        while head.awaits_end_of(thread, self.agent.store.now()) {
            if !self.lease.log.catch_up(thread).await? {
                tokio::time::sleep(ENDING_PAUSE).await;
                head = self.agent.store.head(&self.key).await?;
            }
        }
        Ok(())
    }

    /// The last writer may only have stalled. Once an entry of ours stands after its last, its next must collide.
    /// `make_entry` is given what had streamed of an open run's step.
    pub async fn take_over(
        &self,
        thread: &mut Thread,
        make_entry: impl Fn(&Thread, Option<Reply>) -> Entry,
    ) -> Result<(), StoreError> {
        let log = &self.lease.log;
        loop {
            let journalled = match thread.open_run() {
                Some(run) => Some(log.journalled(run).await?),
                None => None,
            };
            let repair = make_entry(thread, journalled);
            match self.lease.append(thread.entries, &repair, Vec::new()).await {
                Ok(view_calls) => {
                    for entry in view_calls.iter().chain([&repair]) {
                        thread.append(entry);
                    }
                    return Ok(());
                }
                // The old writer has added an entry meanwhile, so the repair is made again after it.
                Err(StoreError::Fenced) if self.lease.check().is_ok() && log.catch_up(thread).await? => {}
                Err(error) => return Err(error),
            }
        }
    }

    /// Frees the thread after a run that has `spent` so much.
    pub async fn release(&self, thread: &Thread, spent: &Spent) {
        self.release_as_of(thread, spent, None).await;
    }

    /// Whether the head would be right about `thread` even if its run's last entry never landed. Readers trust a free
    /// head that no old answer will come back, and that its checkpoint is not in an open run.
    pub fn can_free_early(&self, thread: &Thread) -> bool {
        !thread.is_regenerating() && checkpoint_of(thread) == self.before.checkpoint
    }

    /// Frees the thread when no run began after all, and leaves it in its place in the list.
    pub async fn release_unused(&self, thread: &Thread) {
        self.release_as_of(thread, &Spent::default(), Some(self.before.active).filter(|active| *active > 0)).await;
    }

    async fn release_as_of(&self, thread: &Thread, spent: &Spent, active: Option<u64>) {
        let release = self.lease.release(thread.entries, checkpoint_of(thread), active);
        let (released, ()) = tokio::join!(release, self.settle(spent));
        if let Err(error) = released {
            tracing::warn!(?error, "the lease could not be released, and will run out");
        }
    }

    /// Frees the thread when the state of its log is in doubt.
    pub async fn abandon(&self, spent: &Spent) {
        let _ = tokio::join!(self.lease.abandon(), self.settle(spent));
    }

    pub async fn settle(&self, spent: &Spent) {
        settle(&mut *self.meter.lock().await, spent).await;
    }

    /// Keeps a thread that is as it is stored, for its next turn.
    pub fn cache(self, thread: Thread) {
        if thread.entries > 0 {
            self.agent.threads.put(self.key, CachedThread { epoch: self.before.epoch, thread });
        }
    }
}

fn checkpoint_of(thread: &Thread) -> u64 {
    thread.checkpoint().map_or(0, |checkpoint| checkpoint.entry)
}

pub async fn settle(meter: &mut Meter, spent: &Spent) {
    if let Err(error) = meter.settle(spent).await {
        tracing::warn!(?error, "the token budget could not be settled");
    }
}
