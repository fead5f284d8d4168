//! Storing a run's last entry and freeing its thread in one round.
//!
//! The two writes go side by side, so the thread may be free while its log still has an open run. The head then names
//! that run's writer as its `ender`, until the time at which the lease would have run out. Till then, a reader does not
//! take the run for dead, the next run waits for the entry, and the thread is not deleted.

use waybill_conversation::Record;
use waybill_conversation::log::Entry;

use crate::error::Result;
use crate::head::Head;
use crate::item::{self, n, s};
use crate::lease::Lease;
use crate::log::{ASIDE, Log, position};

impl Lease {
    /// As `append` and then `release`. The head keeps the checkpoint that it has.
    pub async fn append_last(&self, at: u64, entry: &[Record]) -> Result<Vec<Entry>> {
        let release = self
            .while_held(
                "SET entries = :entries, ender = writer, endsBy = leaseUntil \
                 REMOVE writer, leaseUntil, cancelled, followed",
            )
            .expression_attribute_values(":entries", n(at));
        let (appended, released) = tokio::join!(self.append(at, entry, Vec::new()), item::conditionally(release));
        if let Err(error) = released {
            tracing::warn!(?error, "the lease could not be released, and will run out");
        }
        if appended.is_err() {
            // If these fail too, it is as after a crash.
            let _ = self.stop_ending().await;
            let _ = self.sweep_if_deleted().await;
        }
        appended
    }

    async fn stop_ending(&self) -> Result<()> {
        let update = self.log.store.update(&self.key.owner, &self.key.sk()).update_expression("REMOVE ender, endsBy");
        let update = update.condition_expression("ender = :writer");
        item::conditionally(update.expression_attribute_values(":writer", s(&self.writer))).await.map(drop)
    }
}

impl Log {
    /// Whether the last entry of the head's `ender` has landed, or another writer's has taken its place.
    pub(crate) async fn has_ended(&self, head: &Head) -> Result<bool> {
        // No body is read: a long one is in the bucket, which those who delete may not read.
        let later =
            item::all(self.store.range(&self.partition(), &position(head.entries), &position(u64::MAX))).await?;
        Ok(later.iter().any(|entry| !entry.contains_key(ASIDE)))
    }
}
