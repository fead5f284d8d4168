//! Splitting a tool's result into what the model reads and what goes to session state.

mod copies;
mod structured;

use std::collections::BTreeMap;
use std::sync::Arc;

use bytestring::ByteString;

use crate::record::File;
use crate::secret::Withheld;
use crate::state::{Blob, Origin, State, Writer};
use crate::text::{clip, is_blank};
use crate::{Call, CallResult, Json, Status, Thread, Tool, attachment};

/// A field of this many bytes is captured even if the tool does not declare it.
pub const FIELD_BYTES: usize = 2048;
/// The most that the model reads of one result, breadcrumb aside.
pub const RESULT_BYTES: usize = 8000;
const PREVIEW_BYTES: usize = 1500;
/// A result with more large fields or blocks than this has them stored together.
const MAX_KEYS: usize = 32;
const MAX_IMAGES: usize = 4;

/// A result as it came from a server or a client.
#[derive(Debug, Default)]
pub struct Output {
    pub blocks: Vec<Block>,
    pub structured: Option<Json>,
    pub failed: bool,
}

#[derive(Debug)]
pub enum Block {
    Text(String),
    Binary { mime: String, base64: String },
}

impl Output {
    pub fn bytes(&self) -> usize {
        let blocks = self.blocks.iter().map(|(Block::Text(text) | Block::Binary { base64: text, .. })| text.len());
        blocks.chain(self.structured.as_ref().map(|value| value.get().len())).sum()
    }

    pub fn failure(text: impl Into<String>) -> Self {
        Self { blocks: vec![Block::Text(text.into())], structured: None, failed: true }
    }
}

struct Capture<'a> {
    tool: &'a Tool,
    origin: Origin,
    writer: Writer,
    result: CallResult,
    withheld: Withheld,
    /// The paragraphs that the model will read.
    reading: Vec<String>,
}

/// The result to store, and the blobs to write before it.
pub fn capture(thread: &Thread, call: &Call, tool: &Tool, origin: Origin, output: Output) -> (CallResult, Vec<Blob>) {
    let status = if output.failed { Status::Failed } else { Status::Ok };
    let mut capture = Capture {
        tool,
        origin: Origin { tool: tool.name.clone(), call: Some(call.id.clone()), ..origin },
        writer: thread.writer(),
        result: CallResult { tool: tool.name.clone(), ..CallResult::text(call, status, "") },
        withheld: Withheld::default(),
        reading: Vec::new(),
    };
    let (mut texts, mut binaries) = (Vec::new(), Vec::new());
    for block in output.blocks {
        match block {
            Block::Text(text) if is_blank(&text) => {}
            Block::Text(text) => texts.push(text.into()),
            Block::Binary { mime, base64 } => binaries.push((mime, base64)),
        }
    }
    if let Some(value) = output.structured.filter(|value| !value.is_null()) {
        let clean = capture.withheld.scrub(&value);
        drop(value);
        capture.structured(clean, &mut texts);
    }
    capture.text(texts);
    capture.binaries(binaries);
    capture.finish(&thread.state)
}

impl Capture<'_> {
    /// Stores `value` under `field`, or under `field_2` and so on if this result has used the name.
    fn store(&mut self, field: &str, value: Json) -> Arc<crate::Version> {
        let field = if self.tool.declared.produces.contains_key(field) { field } else { crate::text::head(field, 100) };
        let mut names = (1..).map(|n| if n == 1 { field.to_owned() } else { format!("{field}_{n}") });
        let name = names.find(|name| !self.result.published.contains_key(name)).unwrap_or_default();
        let version = self.writer.write(self.tool.key_for(&name), value, self.origin.clone());
        self.result.published.insert(name, version.clone());
        version
    }

    fn text(&mut self, texts: Vec<ByteString>) {
        let texts: Vec<_> = texts.into_iter().map(|text| self.withheld.scrub_text(text)).collect();
        let text = <[_; 1]>::try_from(texts).map_or_else(|texts| texts.join("\n").into(), |[only]| only);
        let room = RESULT_BYTES.saturating_sub(total_bytes(&self.reading));
        if text.len() <= room.max(PREVIEW_BYTES) {
            return self.reading.insert(0, text.into());
        }
        match Json::parse(text.clone()) {
            Ok(value) => {
                let compact = self.withheld.scrub(&value);
                self.overflow("result", compact);
            }
            Err(_) => self.store_whole("text", Json::of(&*text), &text),
        }
    }

    fn overflow(&mut self, field: &str, value: Json) {
        self.store_whole(field, value.clone(), &value.string().unwrap_or(value.get().into()));
    }

    /// Stores what is too long to read, and shows the start of its `text`.
    fn store_whole(&mut self, field: &str, value: Json, text: &str) {
        let (start, version) = (clip(text, PREVIEW_BYTES), self.store(field, value));
        self.reading.insert(0, format!("{start}\n[The whole is at {}; read on with inspect_state.]", version.key));
    }

    fn binaries(&mut self, blocks: Vec<(String, String)>) {
        let mut blocks = blocks.into_iter();
        for (claimed, base64) in blocks.by_ref().take(MAX_KEYS) {
            let visible = attachment::image_type(&base64).filter(|_| self.result.images.len() < MAX_IMAGES);
            let mime = visible.unwrap_or(crate::text::head(&claimed, 100));
            let field = mime.split('/').next().filter(|kind| matches!(*kind, "image" | "audio")).unwrap_or("resource");
            let version = self.store(field, attachment::data_url(mime, &base64));
            self.reading.push(format!("[{field}: {}, at {}]", version.shape, version.key));
            let file =
                |mime: &str| File { name: field.into(), mime: mime.into(), key: version.key.clone(), seq: version.seq };
            self.result.images.extend(visible.map(file));
        }
        if blocks.len() > 0 {
            self.store("files", Json::array(blocks.map(|(mime, base64)| attachment::data_url(&mime, &base64))));
        }
    }

    fn finish(mut self, before: &State) -> (CallResult, Vec<Blob>) {
        self.reading.retain(|paragraph| !paragraph.is_empty());
        let mut paragraphs = vec![clip(&self.reading.join("\n"), RESULT_BYTES + PREVIEW_BYTES).into_owned()];
        paragraphs.extend(self.withheld.notice());
        let keys = self.result.published.values().map(|version| version.key.as_str());
        paragraphs.extend(breadcrumb(keys, before, self.writer.turn));
        paragraphs.retain(|paragraph| !is_blank(paragraph));
        self.result.content = match (paragraphs.is_empty(), self.result.status) {
            (false, _) => paragraphs.join("\n\n"),
            (true, Status::Ok) => "The tool succeeded and returned nothing.".into(),
            (true, _) => "The tool failed and gave no reason.".into(),
        };
        (self.result, self.writer.blobs)
    }
}

/// Names the keys just written, and the turns whose values they replace.
pub(crate) fn breadcrumb<'a>(keys: impl Iterator<Item = &'a str>, before: &State, turn: u32) -> Option<String> {
    let mut keys: Vec<_> = keys.collect();
    keys.sort_unstable();
    let mut replaced: BTreeMap<u32, Vec<&str>> = BTreeMap::new();
    for version in keys.iter().filter_map(|key| before.get(key, None)).filter(|version| version.turn < turn) {
        replaced.entry(version.turn).or_default().push(&version.key);
    }
    let clauses: String =
        replaced.iter().map(|(turn, keys)| format!("; replaces {} from turn {turn}", keys.join(", "))).collect();
    (!keys.is_empty()).then(|| format!("[state updated: {}]", clip(&(keys.join(", ") + &clauses), RESULT_BYTES)))
}

fn total_bytes(texts: &[impl AsRef<str>]) -> usize {
    texts.iter().map(|text| text.as_ref().len()).sum()
}
