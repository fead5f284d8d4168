//! The structured part of a result: its fields go to state, to the model and to the tool's view.

use std::borrow::Cow;
use std::collections::HashMap;

use bytestring::ByteString;
use indexmap::IndexMap;

use super::copies::Copies;
use super::{Capture, FIELD_BYTES, MAX_KEYS, PREVIEW_BYTES, RESULT_BYTES, total_bytes};
use crate::record::View;
use crate::secret::{WITHHELD, is_secret};
use crate::text::{clip, head};
use crate::{Json, Status};

/// The most that a view is given in its activity.
const VIEW_BYTES: usize = 32 * RESULT_BYTES;
/// The quotes, colon and comma of a field.
const FIELD_MARKS: usize = 4;

/// The fields that were not withheld.
fn open_fields(value: &Json) -> impl Iterator<Item = (Cow<'_, str>, Json)> {
    let withheld = Json::of(WITHHELD);
    value.fields().filter(move |(name, field)| !(*field == withheld && is_secret(name)))
}

impl Capture<'_> {
    /// Takes the structured result, and leaves in `texts` only what adds to it.
    pub(super) fn structured(&mut self, value: Json, texts: &mut Vec<ByteString>) {
        let copies = Copies::of(&value, texts);
        if copies.are_items(texts) {
            texts.clear();
        }
        if !value.is_object() {
            texts.retain(|text| !copies.is_whole(text));
            return texts.push(value.into_text());
        }
        let [message, error] = value.pick(["message", "error"]).map(|field| Some(field?.string()?.into_owned()));
        if message.is_none() && error.is_some_and(|error| !error.is_empty()) {
            self.result.status = Status::Failed;
        }
        let message = message.map(|text| self.withheld.scrub_text(text.into()));
        let rest = self.store_fields(&value, message.is_some(), texts);
        self.view(&value, message.as_deref());

        // The server's own text stands. It may be a mere summary, so the data follows unless it is there.
        let untouched = message.is_none() && self.result.published.is_empty() && self.withheld.names.is_empty();
        let stands = untouched && !texts.is_empty() && total_bytes(texts) <= RESULT_BYTES;
        if stands && (texts.iter().any(|text| copies.is_whole(text)) || says_all(texts, &rest)) {
            return;
        }
        let keeps_prose = message.is_none() && !self.withheld.may_be_echoed;
        texts.retain(|text| !copies.is_whole(text) && (keeps_prose || Json::container(text).is_some()));
        texts.extend(message);
        if rest.get().len() > RESULT_BYTES {
            self.overflow("result", rest);
        } else if rest != Json::default() {
            self.reading.insert(0, rest.get().into());
        }
    }

    /// Stores the fields that are declared or large, and gives the others.
    fn store_fields(&mut self, value: &Json, has_message: bool, texts: &mut Vec<ByteString>) -> Json {
        let (tool, succeeded) = (self.tool, self.result.status == Status::Ok);
        let fields = || open_fields(value).filter(|(name, _)| !(has_message && name == "message"));
        let is_declared = |name: &str| succeeded && tool.declared.produces.contains_key(name);
        // Where a name is repeated, the last stands.
        let mut declared: HashMap<_, _> = fields().filter(|(name, _)| is_declared(name)).collect();
        Json::object(fields().filter(|(name, field)| {
            if let Some(last) = declared.remove(name) {
                self.store(name, last);
            }
            !is_declared(name) && !self.store_if_large(name, field, texts)
        }))
    }

    fn store_if_large(&mut self, name: &str, field: &Json, texts: &mut Vec<ByteString>) -> bool {
        if field.get().len() < FIELD_BYTES || self.result.published.len() >= MAX_KEYS {
            return false;
        }
        let version = self.store(name, field.clone());
        let reading = match field.data_url().is_none().then(|| field.string()).flatten() {
            Some(text) => {
                texts.retain(|other| **other != *text);
                let fits = text.len() + total_bytes(&self.reading) <= RESULT_BYTES - FIELD_BYTES;
                clip(&text, if fits { RESULT_BYTES } else { PREVIEW_BYTES }).into_owned()
            }
            None => version.shape.clone(),
        };
        self.reading.push(format!("{}: {reading}", head(name, 100)));
        true
    }

    /// Gives the tool's view the small fields themselves, and the large ones by reference.
    fn view(&mut self, value: &Json, message: Option<&str>) {
        let Some(uri) = self.tool.declared.view.clone().filter(|_| self.result.status == Status::Ok) else { return };
        let (mut data, mut refs) = (IndexMap::new(), Vec::new());
        for (name, field) in open_fields(value) {
            match message.filter(|_| name == "message") {
                Some(message) => _ = data.insert(name.into_owned(), Json::of(&clip(message, FIELD_BYTES))),
                None if field.get().len() >= FIELD_BYTES && self.result.published.contains_key(&*name) => {
                    refs.push(name.into_owned())
                }
                None if name.len() <= 100 => _ = data.insert(name.into_owned(), field),
                None => {}
            }
            if data.len() > VIEW_BYTES / FIELD_MARKS {
                return;
            }
        }
        // Many small fields add up: the largest go by reference too.
        let mut bytes: usize = data.values().map(|field| field.get().len()).sum();
        let mut sizes: Vec<_> = data.iter().map(|(name, field)| (field.get().len(), name.clone())).collect();
        sizes.sort_unstable();
        while bytes > RESULT_BYTES
            && refs.len() < 2 * MAX_KEYS
            && let Some((size, name)) = sizes.pop()
        {
            if let Some(field) = data.shift_remove(&name).filter(|_| !self.result.published.contains_key(&name)) {
                self.store(&name, field);
            }
            bytes -= size;
            refs.push(name);
        }
        if bytes <= VIEW_BYTES {
            let data = data.into_iter().map(|(name, field)| (name, field.to_raw())).collect();
            self.result.view = Some(View { toolset: self.tool.toolset.clone(), uri, data, refs });
        }
    }
}

fn says_all(texts: &[ByteString], fields: &Json) -> bool {
    fields.fields().all(|(_, field)| {
        let value = field.string().unwrap_or(field.get().into());
        texts.iter().any(|text| text.contains(&*value))
    })
}
