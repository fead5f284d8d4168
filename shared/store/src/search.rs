//! Searching an owner's threads.
//!
//! A run writes nothing for this. A search keeps each thread's words in an item, and reads the log again only of a
//! thread that has changed since. So it finds threads of any age, and one that has no head is never found.

use std::collections::{HashMap, HashSet};

use futures::{StreamExt, TryStreamExt, future, stream};
use waybill_conversation::Thread;
use waybill_conversation::value::words::{self, Query, Snippet};

use crate::clients::Store;
use crate::error::{Result, StoreError};
use crate::head::{Head, Listed};
use crate::item::{self, Item, SK, s};
use crate::key::{ThreadKey, owner_partition, words_partition};
use crate::reader::Reader;

const PARALLEL_THREADS: usize = 48;
/// The words of so many threads are saved together, so a search that is cut off leaves the next one less to do.
const GROUP_THREADS: usize = 400;
/// An item holds no more. A thread with more words is read for each search.
const MAX_WORD_BYTES: usize = 390_000;
/// A query gives a megabyte at a time, so the items are read in these ranges side by side.
const RANGES: [(&str, &str); 4] = [("0", "3~"), ("4", "7~"), ("8", "b~"), ("c", "f~")];

#[derive(Debug)]
pub struct Found {
    pub thread: Listed,
    /// From the message that has the most of the words, or else from the first.
    pub snippet: Option<Snippet>,
    /// That message's turn and id, unless only the title matches.
    pub place: Option<(u32, String)>,
}

#[derive(Debug)]
pub struct Findings {
    pub threads: Vec<Found>,
    /// As in a page of the list.
    pub next: Option<(u64, String)>,
}

type Candidate = (ThreadKey, Head);

struct Words {
    distinct: String,
    /// A run's last entry can land after its thread is free, and then changes no stamp.
    is_final: bool,
}

/// Nothing if the thread has gone or is damaged, which must not keep the others from being found.
async fn readable(reader: &mut Reader) -> Result<Option<Thread>> {
    match reader.thread().await {
        Err(StoreError::NotFound | StoreError::Corrupt(_) | StoreError::NewerFormat(_)) => Ok(None),
        thread => thread.map(Some),
    }
}

/// Changes whenever what a thread says does. A run can add to it at any time, so one with a writer has none.
fn stamp(head: &Head) -> Option<String> {
    head.writer.is_none().then(|| format!("{} {}", head.epoch, head.entries))
}

impl Store {
    /// The owner's threads whose title, questions and answers hold every word, last active first.
    pub async fn search(
        &self,
        owner: &str,
        query: &Query,
        limit: u16,
        after: Option<(u64, String)>,
    ) -> Result<Findings> {
        let pk = owner_partition(owner);
        let (mut heads, mut kept) = futures::try_join!(self.heads(&pk), self.kept_words(&pk))?;
        heads.retain(|(_, head)| !head.deleting);
        let position = |(key, head): &Candidate| (head.active, key.hash.clone());
        let has_all = |head: &Head, said: &str| query.is_in(&[&words::fold(&head.title), said]);

        let mut matching = Vec::new();
        let mut changed = Vec::new();
        for candidate @ (key, head) in &heads {
            let item = kept.remove(&key.hash).unwrap_or_default();
            match item::text(&item, "words").filter(|_| item::text(&item, "stamp") == stamp(head).as_deref()) {
                Some(said) => matching.extend(has_all(head, said).then_some(candidate)),
                None => changed.push(candidate),
            }
        }
        for group in changed.chunks(GROUP_THREADS) {
            let said = self.read_words(&pk, group).await?;
            matching.extend(group.iter().zip(said).filter(|((_, head), said)| has_all(head, said)).map(|(one, _)| one));
        }
        self.delete_all(kept.keys().map(|hash| item::key(&words_partition(&pk), hash)).collect()).await?;

        matching.retain(|one| after.as_ref().is_none_or(|after| position(one) < *after));
        matching.sort_by_cached_key(|one| std::cmp::Reverse(position(one)));
        let has_more = matching.len() > limit.into();
        matching.truncate(limit.into());
        let describing: Vec<_> = matching.iter().map(|one| self.describe(one, query)).collect();
        let threads = stream::iter(describing).buffered(PARALLEL_THREADS).try_collect().await?;
        Ok(Findings { threads, next: matching.last().filter(|_| has_more).map(|last| position(last)) })
    }

    /// By thread.
    async fn kept_words(&self, pk: &str) -> Result<HashMap<String, Item>> {
        let partition = words_partition(pk);
        let parts = future::try_join_all(RANGES.map(|(first, last)| item::all(self.range(&partition, first, last))));
        let named = |item: Item| Some((item::text(&item, SK)?.to_owned(), item));
        Ok(parts.await?.into_iter().flatten().filter_map(named).collect())
    }

    /// Reads the words of these threads from their logs, and keeps them.
    async fn read_words(&self, pk: &str, threads: &[&Candidate]) -> Result<Vec<String>> {
        let read = async |(key, head): &Candidate| {
            let mut reader = self.reader_at(key, head.clone());
            let thread = readable(&mut reader).await?;
            Ok::<_, StoreError>(thread.map(|thread| Words {
                distinct: words::distinct(thread.said().map(|(.., text)| text)),
                is_final: thread.open_run().is_none() && !reader.has_repaired,
            }))
        };
        let reads: Vec<_> = threads.iter().map(|candidate| read(candidate)).collect();
        let said: Vec<_> = stream::iter(reads).buffered(PARALLEL_THREADS).try_collect().await?;

        let partition = words_partition(pk);
        let item = |((key, head), said): (&&Candidate, &Option<Words>)| {
            let said = said.as_ref().filter(|said| said.is_final && said.distinct.len() <= MAX_WORD_BYTES)?;
            let mut item = item::key(&partition, &key.hash);
            item.extend([("stamp".into(), s(stamp(head)?)), ("words".into(), s(&said.distinct))]);
            Some(item)
        };
        let items: Vec<_> = threads.iter().zip(&said).filter_map(item).collect();
        if !items.is_empty() {
            self.put_all(items).await?;
            // A thread may have been deleted meanwhile, and then its words must not outlive it.
            let heads = self.heads(pk).await?;
            let standing: HashSet<_> =
                heads.iter().filter(|(_, head)| !head.deleting).map(|(_, head)| &head.epoch).collect();
            let gone = threads.iter().filter(|(_, head)| !standing.contains(&head.epoch));
            self.delete_all(gone.map(|(key, _)| item::key(&partition, &key.hash)).collect()).await?;
        }
        Ok(said.into_iter().map(|said| said.map(|said| said.distinct).unwrap_or_default()).collect())
    }

    async fn describe(&self, (key, head): &Candidate, query: &Query) -> Result<Found> {
        let thread = readable(&mut self.reader_at(key, head.clone())).await?.unwrap_or_default();
        let counted = thread.said().map(|(turn, id, text)| (query.count_in(&text), turn, id, text));
        let best = counted.min_by_key(|(count, ..)| std::cmp::Reverse(*count));
        Ok(Found {
            thread: Listed {
                id: key.id.clone(),
                title: head.title.clone(),
                created: head.created,
                active: head.active,
            },
            snippet: best.as_ref().map(|(.., text)| query.snippet(text)),
            place: best.filter(|(count, ..)| *count > 0).map(|(_, turn, id, _)| (turn, id.into())),
        })
    }
}
