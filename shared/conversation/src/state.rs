//! Session state: every version of every key, without the large values themselves.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::{Json, Record, id};

/// A value of up to this many bytes stays in the log. One S3 write costs as much as 8 kB of table writes.
pub const INLINE_BYTES: usize = 4096;
/// The producer of state that a client posts.
pub const CLIENT: &str = "client";
/// The producer of attachments, and the source of arguments that the user edited.
pub const USER: &str = "user";
/// The source of arguments that the model wrote.
pub const MODEL: &str = "model";
const LISTED_KEYS: usize = 30;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Version {
    pub key: String,
    pub seq: u64,
    pub turn: u32,
    pub origin: Origin,
    pub bytes: usize,
    pub shape: String,
    pub value: Stored,
}

/// Where a value came from.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Origin {
    pub tool: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<String>,
    /// By argument path: a state key, `model` or `user`.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub inputs: IndexMap<String, String>,
    /// The version behind each input that is a key.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub sources: IndexMap<String, u64>,
}

impl Origin {
    pub fn of(tool: &str) -> Self {
        Self { tool: tool.into(), ..Self::default() }
    }

    /// The arguments that the model wrote, sorted.
    pub fn authored(&self) -> Vec<&str> {
        let written = self.inputs.iter().filter(|(path, from)| *from == MODEL && !self.sources.contains_key(*path));
        let mut names: Vec<_> = written.map(|(path, _)| path.as_str()).collect();
        names.sort_unstable();
        names
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stored {
    Inline(Box<RawValue>),
    /// The hash of an object in the bucket.
    Blob(String),
}

impl Stored {
    pub fn of(value: &Json) -> Self {
        if value.get().len() <= INLINE_BYTES {
            Self::Inline(value.to_raw())
        } else {
            Self::Blob(id::digest([value.get()]))
        }
    }
}

impl PartialEq for Stored {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Inline(a), Self::Inline(b)) => a.get() == b.get(),
            (Self::Blob(a), Self::Blob(b)) => a == b,
            _ => false,
        }
    }
}

/// A large value that must reach the bucket before the record that names it is appended.
#[derive(Debug)]
pub struct Blob {
    pub hash: String,
    pub json: Json,
}

/// Numbers new versions and collects their blobs.
#[derive(Debug)]
pub struct Writer {
    pub turn: u32,
    pub next_seq: u64,
    pub blobs: Vec<Blob>,
}

impl Writer {
    pub fn write(&mut self, key: String, value: Json, origin: Origin) -> Arc<Version> {
        let stored = Stored::of(&value);
        let (bytes, shape) = (value.get().len(), value.shape());
        if let Stored::Blob(hash) = &stored {
            self.blobs.push(Blob { hash: hash.clone(), json: value });
        }
        self.number(Version { key, seq: 0, turn: 0, origin, bytes, shape, value: stored })
    }

    /// Makes `version` the next write.
    pub fn number(&mut self, version: Version) -> Arc<Version> {
        self.next_seq += 1;
        Arc::new(Version { seq: self.next_seq - 1, turn: self.turn, ..version })
    }
}

#[derive(Debug, Clone, Default)]
pub struct State {
    /// Replaced turns' versions too: a `seq` reads the same for ever.
    all: BTreeMap<u64, Arc<Version>>,
    /// Each key's versions that still stand, oldest first.
    live: BTreeMap<String, Vec<Arc<Version>>>,
}

/// A state as a checkpoint holds it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Snapshot {
    versions: Vec<Arc<Version>>,
    replaced: BTreeSet<u64>,
}

impl State {
    pub fn next_seq(&self) -> u64 {
        self.all.last_key_value().map_or(1, |(seq, _)| seq + 1)
    }

    /// Adding a version again changes nothing, so entries that a checkpoint covers may be folded over it.
    pub(crate) fn add(&mut self, version: &Arc<Version>) {
        if self.all.insert(version.seq, version.clone()).is_none() {
            self.live.entry(version.key.clone()).or_default().push(version.clone());
        }
    }

    pub(crate) fn rewind(&mut self, seqs: &Range<u64>) {
        self.retain(|seq| !seqs.contains(&seq));
    }

    fn retain(&mut self, keep: impl Fn(u64) -> bool) {
        self.live.retain(|_, versions| {
            versions.retain(|version| keep(version.seq));
            !versions.is_empty()
        });
    }

    pub(crate) fn snapshot(&self) -> Snapshot {
        let live: BTreeSet<_> = self.live.values().flatten().map(|version| version.seq).collect();
        let replaced = self.all.keys().filter(|seq| !live.contains(seq)).copied().collect();
        Snapshot { versions: self.all.values().cloned().collect(), replaced }
    }

    pub(crate) fn restore(snapshot: &Snapshot) -> Self {
        let mut state = Self::default();
        snapshot.versions.iter().for_each(|version| state.add(version));
        state.retain(|seq| !snapshot.replaced.contains(&seq));
        state
    }

    pub fn is_empty(&self) -> bool {
        self.live.is_empty()
    }

    pub fn by_seq(&self, seq: u64) -> Option<&Arc<Version>> {
        self.all.get(&seq)
    }

    pub fn history(&self, key: &str) -> &[Arc<Version>] {
        self.live.get(key).map_or(&[], Vec::as_slice)
    }

    /// The value of `key` at the end of `turn`, or now.
    pub fn get(&self, key: &str, turn: Option<u32>) -> Option<&Arc<Version>> {
        self.history(key).iter().rfind(|version| turn.is_none_or(|turn| version.turn <= turn))
    }

    /// Every key's value at the end of `turn`, or now, by key.
    pub fn at(&self, turn: Option<u32>) -> impl Iterator<Item = &Arc<Version>> {
        self.live.keys().filter_map(move |key| self.get(key, turn))
    }

    pub fn newest_first(&self, turn: Option<u32>) -> Vec<&Arc<Version>> {
        let mut versions: Vec<_> = self.at(turn).collect();
        versions.sort_by_key(|version| std::cmp::Reverse(version.seq));
        versions
    }

    /// Every write that still stands, in order.
    pub fn writes(&self) -> Vec<&Arc<Version>> {
        let mut versions: Vec<_> = self.live.values().flatten().collect();
        versions.sort_by_key(|version| version.seq);
        versions
    }

    /// How many turns had written the key once `version` was written.
    pub fn turns_written(&self, version: &Version) -> usize {
        let history = self.history(&version.key);
        let upto = history.partition_point(|earlier| earlier.seq <= version.seq);
        history[..upto].chunk_by(|a, b| a.turn == b.turn).count()
    }

    /// What the model may pass by handle, newest first.
    pub fn listing(&self, turn: Option<u32>) -> String {
        let versions = self.newest_first(turn);
        if versions.is_empty() {
            return "Session state is empty.".into();
        }
        let mut lines = vec!["Session state, newest first:".to_owned()];
        for version in versions.iter().take(LISTED_KEYS) {
            let mut line = format!("- @state:{}: {}, from {}", version.key, version.shape, version.origin.tool);
            if let turns @ 2.. = self.turns_written(version) {
                line += &format!(", written in {turns} turns");
            }
            match version.origin.authored().as_slice() {
                _ if !version.origin.sources.is_empty() => {}
                [] => {}
                names @ ([_] | [_, _] | [_, _, _]) => line += &format!(" (the model wrote {})", names.join(", ")),
                names => line += &format!(" (the model wrote {} arguments)", names.len()),
            }
            lines.push(line);
        }
        if versions.len() > LISTED_KEYS {
            lines.push(format!("… and {} older keys; search them with inspect_state.", versions.len() - LISTED_KEYS));
        }
        lines.join("\n")
    }
}

/// Finds one version of a key in a log that is read from its end.
#[derive(Debug)]
pub struct Lookup<'a> {
    pub key: &'a str,
    seq: Option<u64>,
    rewound: Vec<Range<u64>>,
}

impl<'a> Lookup<'a> {
    /// Without a `seq`, it finds the key's value now.
    pub fn new(key: &'a str, seq: Option<u64>) -> Self {
        Self { key, seq, rewound: Vec::new() }
    }

    /// Looks in the next older entry. Those that neither rewind nor write the key may be left out.
    pub fn meet(&mut self, entry: &[Record]) -> Option<Arc<Version>> {
        entry.iter().rev().find_map(|record| {
            if let Record::Rewound { seqs, .. } = record {
                self.rewound.push(seqs.clone());
            }
            let stands = |version: &Version| !self.rewound.iter().any(|seqs| seqs.contains(&version.seq));
            let mut own = record.versions().filter(|version| version.key == self.key);
            own.rfind(|version| self.seq.map_or_else(|| stands(version), |seq| version.seq == seq)).cloned()
        })
    }
}
