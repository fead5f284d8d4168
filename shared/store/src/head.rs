//! A thread's head item: its title, its lease, and how far its log had got at the last release.

use std::time::Duration;

use aws_sdk_dynamodb::types::ReturnValue;
use waybill_conversation::Thread;

use crate::clients::Store;
use crate::error::{Holder, Result, StoreError};
use crate::item::{self, ACTIVE, Item, PK, RECENT, SK, Updated, n, s};
use crate::key::{THREAD_PREFIX, ThreadKey, owner_partition};

/// A run begins a call only if it has looked for a cancel request within this time, and a cancel request
/// is answered only once it has stood for this time. So no call begins after that answer, and yet the
/// look can go beside the write that comes before the call.
pub(crate) const CANCEL_NOTICE: Duration = Duration::from_millis(50);

#[derive(Debug, Clone, Default)]
pub struct Head {
    pub title: String,
    /// Tells this thread from a deleted one that had its id.
    pub epoch: String,
    /// The log has at least so many entries. Views' calls may follow, and so may the entries of `writer` or `ender`.
    pub entries: u64,
    /// The entry from which a run can start to read.
    pub checkpoint: u64,
    /// Who holds the lease, or held it and did not release it.
    pub writer: Option<String>,
    pub(crate) lease_until: u64,
    /// Until then, a run whose lease has ended is still to be taken up by another process. 0 if it is not.
    pub resume_by: u64,
    /// The last writer that freed the thread beside its last entry, which has until `ends_by` to land.
    pub(crate) ender: String,
    pub(crate) ends_by: u64,
    /// The hash of the request that took the lease.
    pub request: String,
    pub(crate) run_id: String,
    pub created: u64,
    /// When a run last began.
    pub active: u64,
    /// The run that holds the lease has been asked to stop.
    pub cancelled: bool,
    /// Someone follows that run from storage.
    pub(crate) followed: bool,
    pub(crate) deleting: bool,
    /// Only the shares that were made under it are valid.
    pub share_key: Option<String>,
}

impl Head {
    pub(crate) fn from_item(item: &Item) -> Option<Self> {
        let text = |name| item::text(item, name).map(str::to_owned);
        let number = |name| item::number(item, name).unwrap_or(0);
        let names_writer = |name| item.contains_key("writer") && text(name) == text("writer");
        Some(Self {
            epoch: text("epoch")?,
            title: text("title").unwrap_or_default(),
            run_id: text("runId").unwrap_or_default(),
            created: number("created"),
            active: number(ACTIVE),
            share_key: text("shareKey"),
            entries: number("entries"),
            checkpoint: number("checkpoint"),
            cancelled: names_writer("cancelled"),
            followed: names_writer("followed"),
            writer: text("writer"),
            lease_until: number("leaseUntil"),
            resume_by: number("resumeBy"),
            ender: text("ender").unwrap_or_default(),
            ends_by: number("endsBy"),
            request: text("requestHash").unwrap_or_default(),
            deleting: item.contains_key("deleting"),
        })
    }

    pub(crate) fn is_held_by(&self, writer: &str, now: u64) -> bool {
        self.writer.as_deref() == Some(writer) && now < self.lease_until
    }

    /// Whether a run has the thread, or is about to have it again.
    pub(crate) fn is_held(&self, now: u64) -> bool {
        self.writer.is_some() && (now < self.lease_until || (now < self.resume_by && !self.cancelled))
    }

    /// Whether the open run of `thread` has freed it, and may still be storing its last entry.
    pub fn awaits_end_of(&self, thread: &Thread, now: u64) -> bool {
        now < self.ends_by && thread.open_run().is_some_and(|run| run.writer == self.ender)
    }

    /// Whether a run was stopped while it waited to be taken up.
    pub fn was_stopped_between(&self) -> bool {
        self.cancelled && self.resume_by > 0
    }

    /// Whether the last writer gave its lease up for another process to go on.
    pub fn was_offered(&self) -> bool {
        self.lease_until == 0 && self.resume_by > 0
    }

    /// Why someone else cannot have the thread now.
    pub fn refusal(&self) -> StoreError {
        if self.deleting {
            return StoreError::Deleting;
        }
        StoreError::Busy(Holder { request: self.request.clone(), is_stopping: self.cancelled })
    }
}

#[derive(Debug)]
pub struct Listed {
    pub id: String,
    pub title: String,
    pub created: u64,
    pub active: u64,
}

#[derive(Debug)]
pub struct Page {
    pub threads: Vec<Listed>,
    /// Where the next page starts: a thread's `active` and its hash.
    pub next: Option<(u64, String)>,
}

/// The opposite of `Head::is_held`, as a condition.
pub(crate) const IS_FREE: &str = "(attribute_not_exists(writer) OR (leaseUntil <= :now AND \
    (attribute_not_exists(resumeBy) OR resumeBy <= :now OR cancelled = writer)))";
pub(crate) const EXISTS: &str = "attribute_exists(epoch) AND attribute_not_exists(deleting)";

impl Store {
    pub async fn head(&self, key: &ThreadKey) -> Result<Head> {
        let item = self.get(&key.owner, &key.sk()).await?;
        item.as_ref().and_then(Head::from_item).filter(|head| !head.deleting).ok_or(StoreError::NotFound)
    }

    /// All the threads in an owner's partition, those that are being deleted too.
    pub(crate) async fn heads(&self, partition: &str) -> Result<Vec<(ThreadKey, Head)>> {
        let items = item::all(self.range(partition, THREAD_PREFIX, &format!("{THREAD_PREFIX}~"))).await?;
        Ok(items.iter().filter_map(|item| ThreadKey::of_head(item).zip(Head::from_item(item))).collect())
    }

    pub async fn rename(&self, key: &ThreadKey, title: &str) -> Result<()> {
        let update = self.update(&key.owner, &key.sk()).update_expression("SET title = :title");
        match item::conditionally(update.condition_expression(EXISTS).expression_attribute_values(":title", s(title)))
            .await?
        {
            Updated::Yes(_) => Ok(()),
            Updated::No(_) => Err(StoreError::NotFound),
        }
    }

    /// As `rename`, if the title is still `old`.
    pub async fn retitle(&self, key: &ThreadKey, old: &str, new: &str) -> Result<()> {
        let update = self.update(&key.owner, &key.sk()).update_expression("SET title = :new");
        let update = update.condition_expression("title = :old").expression_attribute_values(":old", s(old));
        item::conditionally(update.expression_attribute_values(":new", s(new))).await.map(drop)
    }

    /// Asks the run to stop, and says whether it is running. The request names the run's lease, so it
    /// can never stop a later run.
    pub async fn cancel(&self, key: &ThreadKey, run_id: &str) -> Result<bool> {
        let update = self
            .update(&key.owner, &key.sk())
            .update_expression("SET cancelled = writer")
            .condition_expression(
                "runId = :run AND attribute_exists(writer) AND (leaseUntil > :now OR resumeBy > :now)",
            )
            .expression_attribute_values(":run", s(run_id))
            .expression_attribute_values(":now", n(self.now()))
            .return_values(ReturnValue::None);
        match item::conditionally(update).await? {
            Updated::Yes(_) => {
                tokio::time::sleep(CANCEL_NOTICE).await;
                Ok(true)
            }
            Updated::No(item) => {
                Head::from_item(&item).filter(|head| !head.deleting).map(|_| false).ok_or(StoreError::NotFound)
            }
        }
    }

    /// The owner's threads, last active first. The index may lag a moment behind.
    pub async fn list(&self, owner: &str, limit: u16, after: Option<(u64, String)>) -> Result<Page> {
        let pk = s(owner_partition(owner));
        let start = after.map(|(active, hash)| {
            Item::from([
                (PK.into(), pk.clone()),
                (SK.into(), s(format!("{THREAD_PREFIX}{hash}"))),
                (ACTIVE.into(), n(active)),
            ])
        });
        let query = self.0.db.query().table_name(&self.0.table).index_name(RECENT).scan_index_forward(false);
        let query = query.key_condition_expression("pk = :pk").expression_attribute_values(":pk", pk);
        // One more than asked for tells whether there is a next page.
        let mut found =
            query.limit(i32::from(limit) + 1).set_exclusive_start_key(start).into_paginator().items().send();
        let mut items = Vec::new();
        let mut more = false;
        while let Some(item) = found.try_next().await.map_err(StoreError::unavailable)? {
            if items.len() == usize::from(limit) {
                more = true;
                break;
            }
            items.push(item);
        }
        let position = |item: &Item| {
            Some((item::number(item, ACTIVE)?, item::text(item, SK)?.strip_prefix(THREAD_PREFIX)?.into()))
        };
        let listed = |item: &Item| {
            Some(Listed {
                id: item::text(item, "id")?.into(),
                title: item::text(item, "title")?.into(),
                created: item::number(item, "created")?,
                active: item::number(item, ACTIVE)?,
            })
        };
        Ok(Page {
            threads: items.iter().filter_map(listed).collect(),
            next: items.last().filter(|_| more).and_then(position),
        })
    }
}
