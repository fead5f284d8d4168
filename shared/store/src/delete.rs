//! Deleting a thread. Each step can be repeated, and the head goes last, so a failure halfway loses
//! track of nothing.

use aws_sdk_dynamodb::types::ReturnValue;

use crate::clients::Store;
use crate::error::{Holder, Result, StoreError};
use crate::head::{Head, IS_FREE};
use crate::item::{self, Updated, n, s};
use crate::key::{ThreadKey, words_partition};
use crate::log::Log;
use crate::objects::empty_folder;

impl Store {
    /// Removes a thread with all that it stored. An unknown thread is no error; a running one is `Busy`.
    pub async fn delete(&self, key: &ThreadKey) -> Result<()> {
        match self.hollow_out(key, u64::MAX).await? {
            Some(epoch) => self.remove_head(key, epoch).await,
            None => Ok(()),
        }
    }

    /// Removes all of a thread but its head, and gives its epoch if it has one. It is `Busy` if a run has begun in it
    /// at or after the time `idle_since`.
    pub(crate) async fn hollow_out(&self, key: &ThreadKey, idle_since: u64) -> Result<Option<String>> {
        let mut marked = self.mark(key, idle_since, "").await?;
        // A run that has only just freed the thread may still be storing its last entry.
        if let Updated::No(item) = &marked
            && let Some(head) = Head::from_item(item).filter(|head| head.ends_by > 0 && !head.is_held(self.now()))
        {
            if self.now() < head.ends_by && !self.log(key, &head.epoch).has_ended(&head).await? {
                return Err(StoreError::Busy(Holder { request: head.request, is_stopping: true }));
            }
            marked = self.mark(key, idle_since, &head.ender).await?;
        }
        let epoch = match marked {
            Updated::No(item) => {
                return match Head::from_item(&item) {
                    Some(head) => Err(head.refusal()),
                    None => self.empty(&key.staging_folder()).await.map(|()| None),
                };
            }
            Updated::Yes(item) => Head::from_item(&item).unwrap_or_default().epoch,
        };
        let log = self.log(key, &epoch);
        let words = item::key(&words_partition(&key.owner), &key.hash);
        futures::try_join!(log.erase(), self.empty(&log.staging_folder), self.delete_all(vec![words]))?;
        Ok(Some(epoch))
    }

    /// Closes a free thread to runs. It stays in the list until the end, so that the user can try again.
    /// `ended` is a writer whose last entry is known to have landed.
    async fn mark(&self, key: &ThreadKey, idle_since: u64, ended: &str) -> Result<Updated> {
        let mark = self
            .update(&key.owner, &key.sk())
            .update_expression("SET deleting = :now REMOVE writer, ender, endsBy")
            .condition_expression(format!(
                "attribute_exists(epoch) AND active < :since AND {IS_FREE} AND \
                 (attribute_not_exists(endsBy) OR endsBy <= :now OR ender = :ended)"
            ))
            .expression_attribute_values(":now", n(self.now()))
            .expression_attribute_values(":since", n(idle_since))
            .expression_attribute_values(":ended", s(ended));
        item::conditionally(mark.return_values(ReturnValue::AllNew)).await
    }

    pub(crate) async fn remove_head(&self, key: &ThreadKey, epoch: String) -> Result<()> {
        self.remove_if(&key.owner, &key.sk(), "epoch", s(epoch)).await
    }

    pub(crate) async fn empty(&self, folder: &str) -> Result<()> {
        let exists = empty_folder(self.s3(), &self.0.bucket, folder).await.map_err(StoreError::unavailable)?;
        if exists { Ok(()) } else { Err(StoreError::unavailable("there is no such bucket")) }
    }
}

impl Log {
    pub(crate) async fn erase(&self) -> Result<()> {
        let log = self.store.delete_partition(self.partition());
        let journal = self.store.delete_partition(self.journal_partition());
        futures::try_join!(log, journal)?;
        self.store.empty(&self.folder()).await
    }
}
