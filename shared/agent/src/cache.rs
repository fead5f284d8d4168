//! Threads that this process has folded, so that a later turn reads only the log's tail.

use std::sync::{Mutex, PoisonError};

use lru::LruCache;
use waybill_conversation::Thread;
use waybill_store::ThreadKey;

/// A rough bound on the text held. A larger thread stays only until a run begins on another.
const MAX_BYTES: u64 = 8 << 20;
const THREAD_BYTES: u64 = 4096;

pub struct Folded {
    pub epoch: String,
    pub thread: Thread,
}

/// Each thread with its size, and the sum of the sizes.
type Weighed = (LruCache<ThreadKey, (Folded, u64)>, u64);

pub struct Threads(Mutex<Weighed>);

impl Default for Threads {
    fn default() -> Self {
        Self(Mutex::new((LruCache::unbounded(), 0)))
    }
}

impl Threads {
    /// A run owns its thread until it has stored all that it folded, so a failed run leaves no copy.
    pub fn take(&self, key: &ThreadKey) -> Option<Folded> {
        let (threads, total) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let taken = threads.pop(key).inspect(|(_, bytes)| *total -= bytes);
        if *total > MAX_BYTES {
            threads.clear();
            *total = 0;
        }
        taken.map(|(folded, _)| folded)
    }

    pub fn put(&self, key: ThreadKey, folded: Folded) {
        let text: u64 = folded.thread.turns.iter().map(|turn| 4 * turn.tokens(usize::MAX) + 512).sum();
        let bytes = THREAD_BYTES + text + 512 * folded.thread.state.next_seq();
        let (threads, total) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        *total += bytes;
        *total -= threads.put(key, (folded, bytes)).map_or(0, |(_, replaced)| replaced);
        while *total > MAX_BYTES && threads.len() > 1 {
            *total -= threads.pop_lru().map_or(0, |(_, (_, bytes))| bytes);
        }
    }
}
