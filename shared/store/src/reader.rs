//! Reading a thread that another process may be writing, or may have died writing.

use std::sync::Arc;

use waybill_conversation::log::Entry;
use waybill_conversation::thread::Lookup;
use waybill_conversation::{Reply, Thread, Version};

use crate::clients::Store;
use crate::error::{Result, StoreError};
use crate::head::Head;
use crate::item::{self, s};
use crate::journal::Journal;
use crate::key::ThreadKey;
use crate::log::Log;

#[derive(Debug)]
pub struct Reader {
    pub key: ThreadKey,
    pub head: Head,
    pub log: Log,
    journal: Journal,
    draft: Reply,
    /// Whether it has given a thread with an entry that is not stored, for a run that it took for dead.
    pub(crate) has_repaired: bool,
}

/// What has become of an open run.
#[derive(Debug)]
pub enum Progress<'a> {
    /// It has stored these entries.
    Stored(Vec<Entry>),
    /// It is alive, and has streamed this much of its current step.
    Streaming(&'a Reply),
    /// Its process is gone. This is the entry that the next writer will store.
    Crashed(Entry),
}

impl Store {
    pub async fn reader(&self, key: &ThreadKey) -> Result<Reader> {
        Ok(self.reader_at(key, self.head(key).await?))
    }

    pub(crate) fn reader_at(&self, key: &ThreadKey, head: Head) -> Reader {
        let log = self.log(key, &head.epoch);
        Reader {
            key: key.clone(),
            head,
            log,
            journal: Journal::default(),
            draft: Reply::default(),
            has_repaired: false,
        }
    }
}

impl Reader {
    /// The whole thread. A run whose process is gone shows as interrupted.
    pub async fn thread(&mut self) -> Result<Thread> {
        self.thread_from(0).await
    }

    /// As `thread`, but perhaps with only its later turns, and a part of its state.
    pub async fn recent(&mut self) -> Result<Thread> {
        self.thread_from(self.head.checkpoint).await
    }

    async fn thread_from(&mut self, checkpoint: u64) -> Result<Thread> {
        let mut thread = self.load(checkpoint).await?;
        while thread.open_run().is_some() && !self.is_alive(&thread).await? {
            match self.poll(&thread).await? {
                Progress::Stored(entries) => entries.iter().for_each(|entry| thread.append(entry)),
                Progress::Crashed(entry) => {
                    thread.append(&entry);
                    self.has_repaired = true;
                }
                Progress::Streaming(_) => break,
            }
        }
        thread.show_old_answer();
        Ok(thread)
    }

    /// The whole thread, exactly as it is stored.
    pub async fn stored(&self) -> Result<Thread> {
        self.load(0).await
    }

    /// One version of a key, or without a `seq` its latest. As a rule, the rest of the thread is not read.
    pub async fn find(&mut self, key: &str, seq: Option<u64>) -> Result<Option<Arc<Version>>> {
        // Only a fold can tell whether a run's rewind is to stand.
        if seq.is_none() && self.head.writer.is_some() {
            return Ok(self.with_value(key, None).await?.state.get(key, None).cloned());
        }
        self.log.find(self.head.entries, Lookup::new(key, seq)).await
    }

    /// Enough of the thread to tell the value of `key` at the end of `turn`, or now.
    pub async fn with_value(&mut self, key: &str, turn: Option<u32>) -> Result<Thread> {
        let recent = self.recent().await?;
        if recent.state.is_whole() || recent.state.get(key, turn).is_some() { Ok(recent) } else { self.thread().await }
    }

    async fn load(&self, checkpoint: u64) -> Result<Thread> {
        let thread = self.log.load(checkpoint).await?;
        // A log that is shorter than its head says is being deleted.
        if thread.entries < self.head.entries { Err(StoreError::NotFound) } else { Ok(thread) }
    }

    /// Reads the head again, and says whether anyone holds the thread.
    pub async fn is_held(&mut self) -> Result<bool> {
        let head = self.log.store.head(&self.key).await?;
        if head.epoch != self.head.epoch {
            return Err(StoreError::NotFound);
        }
        self.head = head;
        Ok(self.was_held())
    }

    /// Whether anyone holds the thread, by the head as it was last read.
    pub fn was_held(&self) -> bool {
        self.head.is_held(self.log.store.now())
    }

    /// Asks the run that holds the thread to save its reply more often, unless someone has asked already.
    pub async fn announce(&self) -> Result<()> {
        let Some(writer) = self.head.writer.as_ref().filter(|_| !self.head.followed) else { return Ok(()) };
        // It names no attribute but the key and the mark, which is all that a reader's policy allows.
        let update = self.log.store.update(&self.key.owner, &self.key.sk()).update_expression("SET followed = :writer");
        let update = update.condition_expression("attribute_exists(sk)");
        item::conditionally(update.expression_attribute_values(":writer", s(writer))).await.map(drop)
    }

    async fn is_alive(&mut self, thread: &Thread) -> Result<bool> {
        let Some(run) = thread.open_run() else { return Ok(false) };
        // A run that is being taken up has a new lease before its log says so.
        let has_thread = self.is_held().await? && self.head.request == run.start.request;
        Ok(has_thread || self.head.awaits_end_of(thread, self.log.store.now()))
    }

    /// Looks at the open run of `thread` once. The head is read before the log, so a run that ends in between is never
    /// taken for a crash. The journal is read before both, and counts only if its writer then still has the lease:
    /// what a stalled one adds later may not reach the process that takes the run up.
    pub async fn poll(&mut self, thread: &Thread) -> Result<Progress<'_>> {
        let Some(run) = thread.open_run() else { return Ok(Progress::Stored(self.log.read(thread.entries).await?)) };
        if !self.journal.is_on(run) {
            self.journal = Journal::of(run);
            self.draft = Reply::default();
        }
        let (mut journal, mut draft) = (self.journal.clone(), self.draft.clone());
        journal.read(&self.log, &mut draft).await?;
        let alive = self.is_alive(thread).await?;
        let is_sure = self.head.is_held_by(&run.writer, self.log.store.now());
        let entries = self.log.read(thread.entries).await?;
        if !entries.is_empty() {
            return Ok(Progress::Stored(entries));
        }
        if !alive {
            journal.read(&self.log, &mut draft).await?;
        }
        if is_sure || !alive {
            (self.journal, self.draft) = (journal, draft);
        }
        Ok(if alive {
            Progress::Streaming(&self.draft)
        } else {
            Progress::Crashed(thread.repair(Some(self.draft.clone()), self.head.was_stopped_between()))
        })
    }
}
