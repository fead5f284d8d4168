//! The lease says who may write a thread. The log's conditional put is what enforces it.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use aws_sdk_dynamodb::operation::update_item::builders::UpdateItemFluentBuilder;
use aws_sdk_dynamodb::types::ReturnValue;
use tokio::sync::Mutex;
use tokio::time::Instant;
use waybill_conversation::log::Entry;
use waybill_conversation::{Blob, Record};

use crate::clients::{Store, millis};
use crate::error::{Result, StoreError};
use crate::head::{CANCEL_NOTICE, Head, IS_FREE};
use crate::item::{self, Item, Updated, n, s};
use crate::key::ThreadKey;
use crate::log::{ASIDE, Log, Written};

/// What a run says of itself when it takes a thread.
#[derive(Debug)]
pub struct Claim<'a> {
    /// A fresh id for the lease.
    pub writer: &'a str,
    pub run_id: &'a str,
    pub request: &'a str,
    /// Used only if the thread is new.
    pub title: &'a str,
    pub duration: Duration,
}

#[derive(Debug)]
pub struct Acquired {
    pub lease: Lease,
    /// The head as the last writer left it.
    pub before: Head,
}

#[derive(Debug)]
pub struct Lease {
    store: Store,
    pub(crate) key: ThreadKey,
    pub log: Log,
    pub writer: String,
    duration: u64,
    until: AtomicU64,
    followed: AtomicBool,
    /// When the latest look that found no cancel request was sent. Taking the lease counts as one.
    confirmed: Mutex<Instant>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Beat {
    Held,
    Cancelled,
    Lost,
}

impl Store {
    /// Takes the thread, making it if need be, in one call.
    pub async fn acquire(&self, key: &ThreadKey, claim: &Claim<'_>) -> Result<Acquired> {
        let writer = claim.writer.to_owned();
        let sent = Instant::now();
        let now = self.now();
        let duration = millis(claim.duration);
        let update = self
            .update(&key.owner, &key.sk())
            .update_expression(
                "SET writer = :writer, leaseUntil = :until, runId = :run, requestHash = :request, active = :now, \
                 id = :id, epoch = if_not_exists(epoch, :writer), title = if_not_exists(title, :title), \
                 created = if_not_exists(created, :now) REMOVE resumeBy",
            )
            // The last clause lets a call whose reply was lost be repeated.
            .condition_expression(format!("attribute_not_exists(deleting) AND ({IS_FREE} OR writer = :writer)"))
            .expression_attribute_values(":writer", s(&writer))
            .expression_attribute_values(":until", n(now + duration))
            .expression_attribute_values(":run", s(claim.run_id))
            .expression_attribute_values(":request", s(claim.request))
            .expression_attribute_values(":now", n(now))
            .expression_attribute_values(":id", s(&key.id))
            .expression_attribute_values(":title", s(claim.title))
            .return_values(ReturnValue::AllOld);
        match item::conditionally(update).await? {
            Updated::No(item) => Err(Head::from_item(&item).unwrap_or_default().refusal()),
            Updated::Yes(item) => {
                let before =
                    Head::from_item(&item).unwrap_or_else(|| Head { epoch: writer.clone(), ..Head::default() });
                Ok(Acquired { lease: self.lease(key, &before.epoch, writer, claim.duration, (now, sent)), before })
            }
        }
    }

    /// `asked` is when the request for it was sent, by both clocks.
    pub(crate) fn lease(
        &self,
        key: &ThreadKey,
        epoch: &str,
        writer: String,
        duration: Duration,
        asked: (u64, Instant),
    ) -> Lease {
        let duration = millis(duration);
        Lease {
            store: self.clone(),
            key: key.clone(),
            log: self.log(key, epoch),
            writer,
            duration,
            until: AtomicU64::new(asked.0 + duration),
            followed: AtomicBool::new(false),
            confirmed: Mutex::new(asked.1),
        }
    }
}

impl Lease {
    /// Fails once the lease has run out, as it may have while the process stood still.
    pub fn check(&self) -> Result<()> {
        if self.store.now() < self.until.load(Ordering::Relaxed) { Ok(()) } else { Err(StoreError::Fenced) }
    }

    /// Stores `entry` after its blobs, as number `at`. If views' calls have taken that number, it goes after
    /// them, and they are returned for the caller to fold. `Fenced` means that another writer got there first.
    pub async fn append(&self, at: u64, entry: &[Record], blobs: Vec<Blob>) -> Result<Vec<Entry>> {
        self.check()?;
        let appended = self.write(at, entry, blobs).await;
        // A write that was held up past the lease may have landed in a thread that has been deleted since.
        if self.check().is_err() {
            self.sweep_if_deleted().await?;
        }
        appended
    }

    async fn write(&self, at: u64, entry: &[Record], blobs: Vec<Blob>) -> Result<Vec<Entry>> {
        self.log.put_blobs(blobs).await?;
        let put = self.log.prepare(&self.writer, entry).await?;
        let mut passed = Vec::new();
        loop {
            match self.log.write(&put, &self.writer, at + passed.len() as u64).await? {
                Written::Once => return Ok(passed),
                // A run's last entry is written as its thread is freed, and from then on the thread can be deleted.
                Written::AfterRetry => return self.sweep_if_deleted().await.map(|()| passed),
                Written::No(standing) if standing.contains_key(ASIDE) => passed.push(self.log.decode(standing).await?),
                Written::No(_) => return Err(StoreError::Fenced),
            }
        }
    }

    pub(crate) async fn sweep_if_deleted(&self) -> Result<()> {
        match self.store.head(&self.key).await {
            Ok(head) if self.log.is(&self.key, &head.epoch) => Ok(()),
            Ok(_) | Err(StoreError::NotFound) => self.log.erase().await.and(Err(StoreError::Fenced)),
            Err(error) => Err(error),
        }
    }

    pub(crate) fn while_held(&self, expression: &str) -> UpdateItemFluentBuilder {
        let update = self.store.update(&self.key.owner, &self.key.sk()).update_expression(expression);
        update.condition_expression("writer = :writer").expression_attribute_values(":writer", s(&self.writer))
    }

    /// As `beat`, unless a look is recent enough for a call to begin on it. Calls that ask together share one.
    pub async fn confirm(&self) -> Result<Beat> {
        let asked = Instant::now();
        let mut confirmed = self.confirmed.lock().await;
        if *confirmed + CANCEL_NOTICE > asked && self.check().is_ok() {
            return Ok(Beat::Held);
        }
        let sent = Instant::now();
        let beat = self.beat().await?;
        if beat == Beat::Held {
            *confirmed = sent;
        }
        // The process may have stood still while it waited for the answer.
        Ok(if self.check().is_ok() { beat } else { Beat::Lost })
    }

    /// Whether a look has found that someone follows the run from storage.
    pub fn is_followed(&self) -> bool {
        self.followed.load(Ordering::Relaxed)
    }

    /// What a head says to this lease. Nothing if it is not this one's.
    fn heed(&self, item: Option<Item>) -> Option<Beat> {
        let head = Head::from_item(&item?).filter(|head| head.writer.as_ref() == Some(&self.writer))?;
        self.followed.fetch_or(head.followed, Ordering::Relaxed);
        Some(if head.cancelled { Beat::Cancelled } else { Beat::Held })
    }

    fn is_due(&self, now: u64) -> bool {
        self.until.load(Ordering::Relaxed).saturating_sub(now) <= self.duration * 3 / 4
    }

    /// As `beat`, at half the price where no renewal is due. It may see a cancel request late, so no call begins on it.
    pub async fn glance(&self) -> Result<Beat> {
        if self.is_due(self.store.now()) {
            return self.beat().await;
        }
        let head = self.store.get_lately(&self.key.owner, &self.key.sk()).await?;
        Ok(self.heed(head).unwrap_or(Beat::Held))
    }

    /// Looks for a cancel request. A read costs a fifth of a write, so it renews only once a quarter
    /// of the lease has gone.
    pub async fn beat(&self) -> Result<Beat> {
        let now = self.store.now();
        if self.check().is_err() {
            return Ok(Beat::Lost);
        }
        let head = if !self.is_due(now) {
            self.store.get(&self.key.owner, &self.key.sk()).await?
        } else {
            // A renewal that was held up must not undo the giving up of the lease.
            let renew = self
                .while_held("SET leaseUntil = :until")
                .condition_expression("writer = :writer AND leaseUntil > :never")
                .expression_attribute_values(":never", n(0))
                .expression_attribute_values(":until", n(now + self.duration));
            match item::conditionally(renew.return_values(ReturnValue::AllNew)).await? {
                // Readers may have reported a lease that lapsed meanwhile as a crash, so it stays lost.
                Updated::Yes(item) if self.check().is_ok() => {
                    self.until.fetch_max(now + self.duration, Ordering::Relaxed);
                    Some(item)
                }
                _ => None,
            }
        };
        Ok(self.heed(head).unwrap_or(Beat::Lost))
    }

    /// Frees the thread, vouching for the length of its log. A thread that stayed empty is removed.
    /// If no run began after all, `active` puts the thread back in its place in the list.
    pub async fn release(&self, entries: u64, checkpoint: u64, active: Option<u64>) -> Result<()> {
        if entries == 0 {
            return self.store.remove_if(&self.key.owner, &self.key.sk(), "writer", s(&self.writer)).await;
        }
        let restore = if active.is_some() { ", active = :active" } else { "" };
        let mut update = self
            .while_held(&format!(
                "SET entries = :entries, checkpoint = :checkpoint{restore} \
                 REMOVE writer, leaseUntil, cancelled, followed, resumeBy, ender, endsBy"
            ))
            .expression_attribute_values(":entries", n(entries))
            .expression_attribute_values(":checkpoint", n(checkpoint));
        if let Some(active) = active {
            update = update.expression_attribute_values(":active", n(active));
        }
        item::conditionally(update).await.map(drop)
    }

    /// Frees the thread when the state of its log is in doubt. The next writer repairs it.
    pub async fn abandon(&self) -> Result<()> {
        self.give_up(self.while_held("SET leaseUntil = :never REMOVE resumeBy")).await.map(drop)
    }

    /// Says whether the lease was still this one's to give up.
    pub(crate) async fn give_up(&self, update: UpdateItemFluentBuilder) -> Result<bool> {
        self.until.store(0, Ordering::Relaxed);
        Ok(matches!(item::conditionally(update.expression_attribute_values(":never", n(0))).await?, Updated::Yes(_)))
    }
}
