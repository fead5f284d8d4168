//! A thread's append-only log, and the values that its entries name.

use std::pin::pin;
use std::sync::Arc;

use aws_sdk_dynamodb::error::SdkError;
use aws_sdk_dynamodb::operation::put_item::PutItemError;
use aws_sdk_dynamodb::types::ReturnValuesOnConditionCheckFailure;
use futures::{FutureExt, Stream, StreamExt, TryStreamExt, stream};
use waybill_conversation::handle::Values;
use waybill_conversation::record::{Entry, FORMAT};
use waybill_conversation::{Blob, Json, Record, Stored, Thread, Version, id};

use crate::item::{self, Item, n, s};
use crate::lookup::{KEYS, keys_mark};
use crate::objects::{BODY, SPILL_BYTES};
use crate::{Result, SK, Store, StoreError, ThreadKey};

pub(crate) const PARALLEL_OBJECTS: usize = 8;
/// Stands in for a checkpoint that has spilled, or reading a whole log would take the square of its length.
const BRIEF: &str = "brief";

/// Whether a read needs the state and ids that checkpoints hold.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Checkpoints {
    Whole,
    Brief,
}

#[derive(Debug, Clone)]
pub struct Log {
    pub(crate) store: Store,
    /// Names the thread in this epoch: its partitions and its folder in the bucket.
    pub(crate) name: String,
}

impl Log {
    pub(crate) fn new(store: Store, key: &ThreadKey, epoch: &str) -> Self {
        Self { store, name: id::digest([&key.hash, epoch]) }
    }

    pub(crate) fn is(&self, key: &ThreadKey, epoch: &str) -> bool {
        self.name == id::digest([&key.hash, epoch])
    }

    pub(crate) fn partition(&self) -> String {
        format!("log#{}", self.name)
    }

    pub(crate) fn folder(&self) -> String {
        format!("threads/{}/", self.name)
    }

    pub(crate) async fn append(&self, writer: &str, at: u64, entry: &[Record], blobs: Vec<Blob>) -> Result<()> {
        let writes = blobs
            .into_iter()
            .map(|Blob { hash, json }| self.store.put_object(self.folder() + &hash, json.into_text().into_bytes()));
        stream::iter(writes.collect::<Vec<_>>()).buffer_unordered(PARALLEL_OBJECTS).try_collect::<()>().await?;
        let body = serde_json::to_string(entry).map_err(StoreError::unavailable)?;
        let put = self.store.put(&self.partition(), &position(at)).item("format", n(FORMAT)).item("writer", s(writer));
        let put = keys_mark(entry).into_iter().fold(put, |put, mark| put.item(KEYS, s(mark)));
        let brief = brief(entry).filter(|brief| body.len() > SPILL_BYTES && brief.len() <= SPILL_BYTES);
        let put = brief.into_iter().fold(put, |put, brief| put.item(BRIEF, s(brief)));
        let put = self.store.with_body(put, body, |body| self.folder() + &id::digest([body])).await?;
        let put = put
            .condition_expression("attribute_not_exists(pk)")
            .return_values_on_condition_check_failure(ReturnValuesOnConditionCheckFailure::AllOld);
        match put.send().await.map_err(SdkError::into_service_error) {
            Ok(_) => Ok(()),
            // A write that landed although its reply was lost meets itself here.
            Err(PutItemError::ConditionalCheckFailedException(failed)) => {
                let own = failed.item.is_some_and(|item| item::text(&item, "writer") == Some(writer));
                if own { Ok(()) } else { Err(StoreError::Fenced) }
            }
            Err(other) => Err(StoreError::unavailable(other)),
        }
    }

    /// The entries from number `first` to the end.
    pub async fn read(&self, first: u64) -> Result<Vec<Entry>> {
        self.entries(first, Checkpoints::Brief).try_collect().await
    }

    /// Only a page of the table's items is in memory at a time.
    fn entries(&self, first: u64, checkpoints: Checkpoints) -> impl Stream<Item = Result<Entry>> + Send {
        let mut next = first;
        item::each(self.store.range(&self.partition(), &position(first), &position(u64::MAX)))
            // A gap means that the thread is being deleted, or that the query overtook a write.
            .try_take_while(move |item| {
                next += 1;
                std::future::ready(Ok(item::text(item, SK).and_then(|at| at.parse().ok()) == Some(next - 1)))
            })
            .map_ok(move |item| self.decode(item, checkpoints).boxed())
            .try_buffered(PARALLEL_OBJECTS)
    }

    pub(crate) async fn decode(&self, mut item: Item, checkpoints: Checkpoints) -> Result<Entry> {
        if let Some(brief) = item.remove(BRIEF).filter(|_| checkpoints == Checkpoints::Brief) {
            item.insert(BODY.into(), brief);
        }
        match item::number(&item, "format") {
            Some(format) if format == u64::from(FORMAT) => {
                serde_json::from_str(&self.store.body(item).await?).map_err(StoreError::unavailable)
            }
            other => {
                Err(StoreError::unavailable(format!("an entry has format {other:?}, and this build reads {FORMAT}")))
            }
        }
    }

    /// Folds the log from a checkpoint if that is possible, and otherwise from its start.
    pub async fn load(&self, checkpoint: u64) -> Result<Thread> {
        if checkpoint > 0 {
            let entries: Vec<_> = self.entries(checkpoint, Checkpoints::Whole).try_collect().await?;
            if let Some(thread) = Thread::from_checkpoint(checkpoint, &entries) {
                return Ok(thread);
            }
        }
        let mut thread = Thread::default();
        self.catch_up(&mut thread).await?;
        Ok(thread)
    }

    /// Folds the entries that `thread` lacks, and says whether there were any.
    pub async fn catch_up(&self, thread: &mut Thread) -> Result<bool> {
        let before = thread.entries;
        let mut entries = pin!(self.entries(before, Checkpoints::Brief));
        while let Some(entry) = entries.try_next().await? {
            thread.append(&entry);
        }
        Ok(thread.entries > before)
    }

    /// Reads the values of these versions, unless `values` has them.
    pub async fn fetch(&self, versions: &[Arc<Version>], values: &mut Values) -> Result<()> {
        let mut wanted: Vec<_> = versions.iter().filter(|version| !values.contains_key(&version.seq)).collect();
        wanted.sort_by_key(|version| version.seq);
        wanted.dedup_by_key(|version| version.seq);
        let reads: Vec<_> = wanted.into_iter().map(|version| self.value(version)).collect();
        values.extend(stream::iter(reads).buffer_unordered(PARALLEL_OBJECTS).try_collect::<Vec<_>>().await?);
        Ok(())
    }

    async fn value(&self, version: &Version) -> Result<(u64, Json)> {
        let value = match &version.value {
            Stored::Inline(value) => value.clone().into(),
            Stored::Blob(hash) => {
                Json::parse(self.store.object_text(self.folder() + hash).await?).map_err(StoreError::unavailable)?
            }
        };
        Ok((version.seq, value))
    }

    /// A large value's bytes, as they come from the bucket.
    pub async fn stream(&self, hash: &str) -> Result<aws_sdk_s3::primitives::ByteStream> {
        Ok(self.store.get_object(self.folder() + hash).await?.body)
    }
}

pub(crate) fn position(at: u64) -> String {
    format!("{at:020}")
}

fn brief(entry: &[Record]) -> Option<String> {
    let [Record::Compacted(checkpoint)] = entry else { return None };
    Some(Json::of(&[Record::Compacted(checkpoint.brief().into())]).get().into())
}
