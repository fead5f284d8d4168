//! Finding one version of a key without reading the rest of its thread.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use waybill_conversation::state::Lookup;
use waybill_conversation::{Record, Version, id};

use crate::item::{self, s};
use crate::log::{Checkpoints, PARALLEL_OBJECTS, position};
use crate::{Log, Result, SK, StoreError};

/// A short hash of each state key that an entry writes. An entry without it may bear on any key.
pub(crate) const KEYS: &str = "wrote";
const MAX_MARKED_KEYS: usize = 100;

impl Log {
    /// Looks for one version from the end of a log of at least `length` entries. The table sends only
    /// the entries that bear on its key.
    pub(crate) async fn find(&self, length: u64, mut lookup: Lookup<'_>) -> Result<Option<Arc<Version>>> {
        let query = self.store.range(&self.partition(), &position(0), &position(u64::MAX)).scan_index_forward(false);
        let query = query
            .filter_expression(format!("attribute_not_exists({KEYS}) OR contains({KEYS}, :key)"))
            .expression_attribute_values(":key", s(key_mark(lookup.key)));
        let (mut pages, mut scanned) = (query.into_paginator().send(), 0);
        while let Some(page) = pages.try_next().await.map_err(StoreError::unavailable)? {
            scanned += u64::from(page.scanned_count.unsigned_abs());
            let earlier = page.last_evaluated_key.as_ref().and_then(|last| item::text(last, SK)?.parse().ok());
            // A log that is shorter than its head says is being deleted.
            if scanned + earlier.unwrap_or(0) < length {
                return Err(StoreError::NotFound);
            }
            let entries: Vec<_> =
                page.items.into_iter().flatten().map(|item| self.decode(item, Checkpoints::Brief)).collect();
            let mut entries = stream::iter(entries).buffered(PARALLEL_OBJECTS);
            while let Some(entry) = entries.try_next().await? {
                if let Some(version) = lookup.meet(&entry) {
                    return Ok(Some(version));
                }
            }
        }
        Ok(None)
    }
}

fn key_mark(key: &str) -> String {
    id::digest([key])[..8].into()
}

pub(crate) fn keys_mark(entry: &[Record]) -> Option<String> {
    let versions = || entry.iter().flat_map(Record::versions);
    let rewinds = entry.iter().any(|record| matches!(record, Record::Rewound { .. }));
    (!rewinds && versions().count() <= MAX_MARKED_KEYS)
        .then(|| versions().map(|version| key_mark(&version.key)).collect())
}
