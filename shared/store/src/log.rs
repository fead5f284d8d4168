//! A thread's append-only log.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use aws_sdk_dynamodb::error::SdkError;
use aws_sdk_dynamodb::operation::put_item::PutItemError;
use aws_sdk_dynamodb::operation::put_item::builders::PutItemFluentBuilder;
use aws_sdk_dynamodb::types::ReturnValuesOnConditionCheckFailure;
use futures::{FutureExt, Stream, TryStreamExt};
use waybill_conversation::log::{Entry, FORMAT};
use waybill_conversation::{Record, Thread, id};

use crate::clients::Store;
use crate::error::{self, Result, StoreError};
use crate::item::{self, Item, SK, n, s};
use crate::key::ThreadKey;
use crate::marks::{self, WROTE};
use crate::objects::BODY;

pub(crate) const PARALLEL_OBJECTS: usize = 8;
/// In format 1: a checkpoint that has spilled, without the copy of the state that makes it long.
const BRIEF: &str = "brief";
/// Marks an entry that was written without the lease.
pub(crate) const ASIDE: &str = "aside";

#[derive(Debug, Clone)]
pub struct Log {
    pub(crate) store: Store,
    /// Names the thread in this epoch: its partitions and its folder in the bucket.
    pub(crate) name: String,
    pub(crate) staging_folder: String,
    /// No later entry is read.
    pub(crate) last: u64,
}

pub(crate) enum Written {
    Once,
    /// An earlier attempt may have landed too, and have been deleted with its thread.
    AfterRetry,
    /// This entry of another writer's stands there.
    No(Item),
}

impl Store {
    pub fn log(&self, key: &ThreadKey, epoch: &str) -> Log {
        let name = id::digest([&key.hash, epoch]);
        Log { store: self.clone(), name, staging_folder: key.staging_folder(), last: u64::MAX }
    }
}

impl Log {
    pub(crate) fn is(&self, key: &ThreadKey, epoch: &str) -> bool {
        self.name == id::digest([&key.hash, epoch])
    }

    pub(crate) fn partition(&self) -> String {
        format!("log#{}", self.name)
    }

    pub(crate) fn folder(&self) -> String {
        format!("threads/{}/", self.name)
    }

    /// The write of `entry`, still without its number. A long body goes to the bucket now.
    pub(crate) async fn prepare(&self, writer: &str, entry: &[Record]) -> Result<PutItemFluentBuilder> {
        let body = String::from(Box::<str>::from(waybill_conversation::json::raw(entry)));
        let mut put = self.store.put(&self.partition(), "").item("format", n(FORMAT)).item("writer", s(writer));
        if let Some(mark) = marks::of_entry(entry) {
            put = put.item(WROTE, s(mark));
        }
        let put = self.store.with_body(put, body, |body| self.folder() + &id::digest([body])).await?;
        Ok(put
            .condition_expression("attribute_not_exists(pk)")
            .return_values_on_condition_check_failure(ReturnValuesOnConditionCheckFailure::AllOld))
    }

    /// Writes a prepared entry as number `at`.
    pub(crate) async fn write(&self, put: &PutItemFluentBuilder, writer: &str, at: u64) -> Result<Written> {
        let attempts = Arc::new(AtomicUsize::new(0));
        let counted = attempts.clone();
        let put = put.clone().item(SK, s(position(at))).customize().mutate_request(move |_| {
            counted.fetch_add(1, Ordering::Relaxed);
        });
        match put.send().await.map_err(SdkError::into_service_error) {
            Ok(_) if attempts.load(Ordering::Relaxed) > 1 => Ok(Written::AfterRetry),
            Ok(_) => Ok(Written::Once),
            Err(PutItemError::ConditionalCheckFailedException(failed)) => {
                let standing = failed.item.unwrap_or_default();
                // A write that landed although its reply was lost meets itself here.
                let is_own = item::text(&standing, "writer") == Some(writer);
                Ok(if is_own { Written::Once } else { Written::No(standing) })
            }
            Err(other) => Err(StoreError::unavailable(other)),
        }
    }

    /// The entries from number `first` to the end.
    pub async fn read(&self, first: u64) -> Result<Vec<Entry>> {
        self.entries(first).try_collect().await
    }

    /// Only a page of the table's items is in memory at a time.
    fn entries(&self, first: u64) -> impl Stream<Item = Result<Entry>> + Send {
        let mut expected = first;
        item::each(self.store.range(&self.partition(), &position(first), &position(self.last)))
            // A gap means that the thread is being deleted, or that the query overtook a write.
            .try_take_while(move |item| {
                let follows = item::text(item, SK).and_then(|at| at.parse().ok()) == Some(expected);
                expected += 1;
                std::future::ready(Ok(follows))
            })
            .map_ok(move |item| self.decode(item).boxed())
            .try_buffered(PARALLEL_OBJECTS)
    }

    pub(crate) async fn decode(&self, mut item: Item) -> Result<Entry> {
        if let Some(brief) = item.remove(BRIEF) {
            item.insert(BODY.into(), brief);
        }
        let what = format!("entry {} of {}", item::text(&item, SK).unwrap_or_default(), self.partition());
        match item::number(&item, "format") {
            Some(format) if format > FORMAT.into() => Err(StoreError::NewerFormat(format)),
            Some(1..) => error::decode(&what, &self.store.body(item).await?),
            _ => Err(StoreError::corrupt(format!("{what} has no format"))),
        }
    }

    /// Folds the log from a checkpoint if that is possible, and otherwise from its start.
    pub async fn load(&self, checkpoint: u64) -> Result<Thread> {
        if checkpoint > 0
            && let Some(thread) = Thread::from_checkpoint(checkpoint, &self.read(checkpoint).await?)
        {
            return Ok(thread);
        }
        let mut thread = Thread::default();
        self.catch_up(&mut thread).await?;
        Ok(thread)
    }

    /// Folds the entries that `thread` lacks, and says whether there were any.
    pub async fn catch_up(&self, thread: &mut Thread) -> Result<bool> {
        let before = thread.entries;
        let mut entries = pin!(self.entries(before));
        while let Some(entry) = entries.try_next().await? {
            thread.append(&entry);
        }
        Ok(thread.entries > before)
    }
}

pub(crate) fn position(at: u64) -> String {
    format!("{at:020}")
}
