//! One run's thread and stream, and storing its entries.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, PoisonError};
use std::time::Duration;

use tokio::sync::{Mutex, MutexGuard};
use tokio::task::JoinHandle;
use tokio::time::Instant;
use tracing::Instrument;
use waybill_conversation::log::Entry;
use waybill_conversation::{Blob, Record, Thread, Usage};
use waybill_mcp::MemoryBudget;
use waybill_store::{Spent, StoreError};

use crate::agent::Responder;
use crate::choice::Choice;
use crate::leased::LeasedThread;
use crate::live::LiveStream;
use crate::stop::{EarlyEnd, StopReason};

/// The write of an entry, which goes on while the model is called. It gives any views' calls that it had to pass.
pub type Write = JoinHandle<Result<Vec<Entry>, FailedWrite>>;

pub enum FailedWrite {
    Opening(FailedOpening),
    Results(StoreError),
}

/// The client is told of this only once the thread is free again.
pub struct FailedOpening {
    pub responder: Responder,
    pub error: StoreError,
}

/// The agent and its subagents share it.
pub struct RunContext {
    pub leased: LeasedThread,
    pub stream: LiveStream,
    pub began: Instant,
    pub choice: Arc<Choice>,
    /// Tokens, as the provider counted them or else as estimated.
    spent: std::sync::Mutex<Spent>,
    pub first_token: OnceLock<Duration>,
    /// For the values of all its calls together.
    pub memory: MemoryBudget,
    /// From then on, no step begins in this process.
    pub yields_at: Option<Instant>,
    has_progressed: AtomicBool,
    book: Mutex<Book>,
}

/// The thread, with the state of its writing.
pub struct Book {
    pub thread: Thread,
    /// Until it is known to have ended.
    writing: Option<Write>,
    pub failed_opening: Option<FailedOpening>,
    /// The thread has taken records that could not be stored, so nothing more may be.
    is_broken: bool,
}

/// The book, while one lane has it. Whatever its thread takes is stored, or being stored, before it is let go.
pub struct Held<'a> {
    run: &'a RunContext,
    book: MutexGuard<'a, Book>,
}

impl RunContext {
    pub fn new(
        leased: LeasedThread,
        thread: Thread,
        stream: LiveStream,
        began: Instant,
        opening: Option<Write>,
    ) -> Self {
        Self {
            memory: MemoryBudget::new(leased.agent.limits.result_bytes.saturating_mul(2)),
            choice: leased.agent.model(None, &thread),
            leased,
            stream,
            began,
            spent: Default::default(),
            first_token: OnceLock::new(),
            yields_at: None,
            has_progressed: AtomicBool::new(false),
            book: Mutex::new(Book { thread, writing: opening, failed_opening: None, is_broken: false }),
        }
    }

    pub async fn hold(&self) -> Held<'_> {
        Held { run: self, book: self.book.lock().await }
    }

    pub fn into_parts(self) -> (LeasedThread, LiveStream, Book) {
        (self.leased, self.stream, self.book.into_inner())
    }

    pub fn spent(&self) -> Spent {
        self.spent.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn spend(&self, usage: &Usage) {
        self.spent.lock().unwrap_or_else(PoisonError::into_inner).add(&self.choice.priced(usage));
    }

    /// Returns once the day's budget has room for a request of about so many tokens.
    pub async fn cover(&self, tokens: u64) -> Result<(), EarlyEnd> {
        let cover = async { self.leased.meter.lock().await.cover(&self.spent(), tokens).await };
        Ok(self.leased.signal.race(cover).await??)
    }

    /// Whether it is time for another process to go on. Each does at least one step.
    pub fn should_yield(&self) -> bool {
        self.has_progressed.load(Ordering::Relaxed) && self.yields_at.is_some_and(|at| Instant::now() >= at)
    }
}

impl Deref for Held<'_> {
    type Target = Book;

    fn deref(&self) -> &Book {
        &self.book
    }
}

impl DerefMut for Held<'_> {
    fn deref_mut(&mut self) -> &mut Book {
        &mut self.book
    }
}

impl Held<'_> {
    /// Waits until no entry is being stored in the background.
    pub async fn written(&mut self) -> Result<(), StoreError> {
        if let Some(write) = self.writing.take() {
            match write.await.unwrap_or_else(|panic| std::panic::resume_unwind(panic.into_panic())) {
                Ok(view_calls) => self.fold_passed(&view_calls),
                Err(FailedWrite::Opening(failed)) => self.failed_opening = Some(failed),
                Err(FailedWrite::Results(error)) => {
                    self.is_broken = true;
                    return Err(error);
                }
            }
        }
        if self.failed_opening.is_some() || self.is_broken { Err(StoreError::Fenced) } else { Ok(()) }
    }

    /// Gives a thread that was opened at a checkpoint every version of every key.
    pub async fn read_all_state(&mut self) -> Result<(), EarlyEnd> {
        self.written().await.map_err(EarlyEnd::Unwritable)?;
        let leased = &self.run.leased;
        let whole = leased.signal.race(leased.lease.log.load(0)).await??;
        // Only a writer that has taken the thread over can have added a version.
        if whole.state.next_seq() != self.thread.state.next_seq() {
            return Err(StopReason::LeaseLost.into());
        }
        self.thread.state = whole.state;
        Ok(())
    }

    pub fn fold_passed(&mut self, view_calls: &[Entry]) {
        for entry in view_calls {
            self.thread.append(entry);
        }
    }

    /// Stores the next entry. It is never raced against a stop, so no write is left in doubt.
    pub async fn store(&mut self, entry: &[Record], blobs: Vec<Blob>) -> Result<(), StoreError> {
        self.written().await?;
        let leased = &self.run.leased;
        let view_calls = leased.lease.append(self.thread.entries, entry, blobs).await.inspect_err(|_| {
            self.book.is_broken = true;
            leased.signal.raise(StopReason::LeaseLost);
        })?;
        self.fold_passed(&view_calls);
        Ok(())
    }

    /// Stores an entry whose records the thread has taken, and then shows it. If that fails, the run ends
    /// and its thread is not kept.
    ///
    /// Beside the write goes a look for a cancel request, so that what follows need not wait for one.
    pub async fn commit(&mut self, entry: &[Record], blobs: Vec<Blob>) -> Result<(), EarlyEnd> {
        let run = self.run;
        let (stored, _) = tokio::join!(self.store(entry, blobs), run.leased.signal.confirm(&run.leased.lease));
        stored.map_err(EarlyEnd::Unwritable)?;
        self.thread.entries += 1;
        if entry.iter().any(|record| !matches!(record, Record::Began(_))) {
            run.has_progressed.store(true, Ordering::Relaxed);
        }
        run.stream.send(|projector| projector.entry(&self.thread, entry));
        Ok(())
    }

    /// As `commit`, but does not wait for the write, so that the model can be called meanwhile. Until the entry has landed, the client
    /// hears nothing of it or of what follows, and nothing else is stored.
    pub async fn commit_behind(&mut self, entry: Entry, blobs: Vec<Blob>) -> Result<(), EarlyEnd> {
        self.written().await.map_err(EarlyEnd::Unwritable)?;
        let run = self.run;
        let at = self.thread.entries;
        self.thread.entries += 1;
        run.has_progressed.store(true, Ordering::Relaxed);
        let withheld = run.stream.withhold(|projector| projector.entry(&self.thread, &entry));
        let (lease, signal) = (run.leased.lease.clone(), run.leased.signal.clone());
        let write = async move {
            let stored = lease.append(at, &entry, blobs).await;
            match &stored {
                Ok(_) => withheld.release(),
                Err(_) => signal.raise(StopReason::LeaseLost),
            }
            stored.map_err(FailedWrite::Results)
        };
        self.writing = Some(tokio::spawn(write.in_current_span()));
        // No prompt is paid for after Stop. After a quick call the last look is still recent enough.
        let _ = run.leased.signal.confirm(&run.leased.lease).await;
        Ok(())
    }

    /// Has the thread take an entry, and commits it.
    pub async fn record(&mut self, entry: &[Record], blobs: Vec<Blob>) -> Result<(), EarlyEnd> {
        entry.iter().for_each(|record| self.thread.apply(record));
        self.commit(entry, blobs).await
    }
}
