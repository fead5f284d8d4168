//! Appending a view's call to a log without its lease, since a view can call while a run is going on.
//!
//! The entry takes the first free number. A run that then finds its next number taken by such an entry
//! folds it and takes the one after. Any other entry in its way is still the fence.

use std::sync::Arc;

use waybill_conversation::log::ViewCall;
use waybill_conversation::{Record, id};

use crate::error::{Result, StoreError};
use crate::item::{n, s};
use crate::log::{ASIDE, Written, position};
use crate::reader::Reader;

impl Reader {
    /// `from` is a number up to which the log is known to reach. Gives the number after the new entry.
    pub async fn append_view_call(&self, from: u64, call: Arc<ViewCall>) -> Result<u64> {
        let log = &self.log;
        let store = &self.log.store;
        let writer = id::mint("w");
        let put = log.prepare(&writer, &[Record::ViewCall(call)]).await?.item(ASIDE, n(1));
        let mut at = from;
        while let Written::No(_) = log.write(&put, &writer, at).await? {
            at += 1;
        }
        // Nothing keeps the thread from being deleted meanwhile, and then the entry must not outlive it.
        match store.head(&self.key).await {
            Ok(head) if head.epoch == self.head.epoch => Ok(at + 1),
            Ok(_) | Err(StoreError::NotFound) => {
                store.remove_if(&log.partition(), &position(at), "writer", s(writer)).await?;
                Err(StoreError::NotFound)
            }
            Err(error) => Err(error),
        }
    }
}
