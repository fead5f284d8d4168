//! Withholding secret-named fields, at any depth.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use bytestring::ByteString;
use regex::{Captures, Regex};

use crate::Json;
use crate::json::cursor::{self, unquote};

/// What stands in place of a withheld value.
pub const WITHHELD: &str = "[withheld]";
/// Shorter secrets are not searched for in prose, where they would match by chance.
const MIN_ECHO_BYTES: usize = 6;
/// How much of a name is read, from its end.
const NAME_END_BYTES: usize = 1000;

/// Whether a field's name says that it holds a secret. The last word decides: `access_token` is
/// one, `token_count` is not.
pub fn is_secret(name: &str) -> bool {
    const FORMS: &[&str] = &["value", "hash", "string", "str", "pem", "b64", "base64", "header", "raw", "plain"];
    const SECRETS: &[&str] = &[
        "secret",
        "secrets",
        "password",
        "passwords",
        "passwd",
        "passphrase",
        "credential",
        "credentials",
        "authorization",
    ];
    const KEYS: &[&str] = &["api", "access", "private", "secret", "signing", "encryption"];
    const CURSORS: &[&str] = &["page", "next", "continuation", "pagination", "sync", "progress"];

    let mut words = words(&name[name.floor_char_boundary(name.len().saturating_sub(NAME_END_BYTES))..]);
    while words.len() > 1
        && words.last().is_some_and(|last| FORMS.contains(&last.as_str()) || last.chars().all(|c| c.is_ascii_digit()))
    {
        words.pop();
    }
    let joined = words.concat();
    let joined = joined.trim_end_matches(|c: char| c.is_ascii_digit());
    let ends = |text: &str, endings: &[&str]| endings.iter().any(|ending| text.ends_with(ending));
    let before = |endings: &[&str]| endings.iter().find_map(|ending| joined.strip_suffix(ending));
    ends(joined, SECRETS)
        || before(&["token"]).is_some_and(|rest| !ends(rest, CURSORS))
        || before(&["tokens"]).is_some_and(|rest| ends(rest, &["access", "refresh", "api", "auth"]))
        || before(&["key", "keys", "keybase"]).is_some_and(|rest| ends(rest, KEYS))
}

fn words(name: &str) -> Vec<String> {
    let mut words = vec![String::new()];
    let mut after_lower = false;
    for c in name.chars() {
        if !c.is_alphanumeric() || (c.is_uppercase() && after_lower) {
            words.push(String::new());
        }
        after_lower = c.is_lowercase();
        if let Some(word) = words.last_mut().filter(|_| c.is_alphanumeric()) {
            word.extend(c.to_lowercase());
        }
    }
    words.retain(|word| !word.is_empty());
    words
}

/// The secrets met so far in one result.
#[derive(Debug, Default)]
pub struct Withheld {
    pub names: BTreeSet<String>,
    values: BTreeSet<String>,
    /// Some secret is not among `values`, so prose beside it could repeat it unnoticed.
    pub may_be_echoed: bool,
}

impl Withheld {
    /// `value` as compact text, with each secret-named field's value replaced. It is copied only if it changes.
    pub fn scrub(&mut self, value: &Json) -> Json {
        let value = value.compact();
        let (mut cursor, mut verdicts) = (value.cursor(), HashMap::new());
        let (mut out, mut uncopied) = (String::new(), value.get());
        while let Some((_, string)) = cursor.string() {
            let mut replace = |old: &str, new: Json, rest| {
                out.extend([&uncopied[..uncopied.len() - old.len() - str::len(rest)], new.get()]);
                uncopied = rest;
            };
            if let Some(clean) = self.scrub_embedded(string) {
                replace(string, clean, cursor.remainder());
            }
            if !cursor.is_after_name() {
                continue;
            }
            if verdicts.len() > 4096 {
                verdicts.clear();
            }
            if *verdicts.entry(string).or_insert_with(|| is_secret(&cursor::name(string)))
                && let Some(secret) = cursor.value().filter(|value| !matches!(*value, "null" | "true" | "false"))
            {
                self.note(&cursor::name(string), secret);
                replace(secret, Json::of(WITHHELD), cursor.remainder());
            }
        }
        let clean = if out.is_empty() { value } else { Json::assembled(out + uncopied) };
        // A password often stands in a connection string too. A plain word elsewhere is likely just that word.
        let distinctive =
            self.values.iter().filter(|value| value.len() >= 20 || !value.chars().all(char::is_alphabetic));
        hide_in_json(&clean, distinctive.map(String::as_str)).and_then(Result::ok).unwrap_or(clean)
    }

    /// A string that holds JSON with a secret in it, without the secret.
    fn scrub_embedded(&mut self, string: &str) -> Option<Json> {
        let starts_as_json = string[1..].trim_start_matches("\\n").trim_start().starts_with(['{', '[']);
        let text = starts_as_json.then(|| unquote(string))??;
        self.scrub_if_secret(&Json::container(&text.into_owned().into())?).map(|clean| Json::of(clean.get()))
    }

    fn scrub_if_secret(&mut self, value: &Json) -> Option<Json> {
        Some(self.scrub(value)).filter(|clean| clean.get().contains(WITHHELD))
    }

    /// `secret` is a JSON value.
    fn note(&mut self, name: &str, secret: &str) {
        if self.names.len() < 20 {
            self.names.insert(crate::text::head(name, 60).into());
        }
        match unquote(secret).filter(|text| text.len() >= MIN_ECHO_BYTES && self.values.len() < 100) {
            Some(text) => drop(self.values.insert(text.into_owned())),
            None => self.may_be_echoed = true,
        }
    }

    /// `text` without secrets: its own if it is JSON, and those met so far if it repeats them.
    pub fn scrub_text(&mut self, text: ByteString) -> ByteString {
        let text = match Json::container(&text).map(|value| self.scrub_if_secret(&value)) {
            Some(Some(clean)) => return clean.into_text(),
            Some(None) => text,
            None => self.scrub_fragments(&text).map_or(text, Into::into),
        };
        let repeats = self.values.iter().any(|secret| text.contains(secret));
        if repeats { hide(text.into(), self.values.iter().map(String::as_str)).into() } else { text }
    }

    /// JSON also comes as lines, in a fence or after a sentence. Nothing if `text` has no field at all.
    fn scrub_fragments(&mut self, text: &str) -> Option<String> {
        static FIELD: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#""([^"\\\n]{1,80})"\s*:\s*("(?:[^"\\\n]|\\.)*")"#).expect("a valid pattern"));
        let hide_field = |field: &Captures| {
            if !is_secret(&field[1]) {
                return field[0].to_owned();
            }
            self.note(&field[1], &field[2]);
            format!("\"{}\": \"{WITHHELD}\"", &field[1])
        };
        match text.contains("\":").then(|| FIELD.replace_all(text, hide_field))? {
            Cow::Owned(clean) => Some(clean),
            Cow::Borrowed(_) => None,
        }
    }

    /// Tells the model, if there is anything to tell.
    pub fn notice(&self) -> Option<String> {
        let names: Vec<_> = self.names.iter().map(String::as_str).collect();
        (!names.is_empty()).then(|| format!("[withheld as secret: {}]", names.join(", ")))
    }
}

/// `text` with each of these secrets replaced.
pub fn hide<'a>(text: String, secrets: impl IntoIterator<Item = &'a str>) -> String {
    secrets.into_iter().fold(text, |text, secret| {
        if secret.len() >= MIN_ECHO_BYTES && text.contains(secret) { text.replace(secret, WITHHELD) } else { text }
    })
}

/// Nothing if no secret stands in `value`, which is compact; an error if one stood outside a string, as a number does.
pub fn hide_in_json<'a>(value: &Json, secrets: impl IntoIterator<Item = &'a str>) -> Option<serde_json::Result<Json>> {
    let escaped = secrets
        .into_iter()
        .filter(|secret| secret.len() <= value.get().len())
        .map(Json::of)
        .map(|quoted| quoted.get()[1..quoted.get().len() - 1].to_owned());
    let present: Vec<_> =
        escaped.filter(|secret| secret.len() >= MIN_ECHO_BYTES && value.get().contains(secret)).collect();
    (!present.is_empty()).then(|| Json::parse(hide(value.get().into(), present.iter().map(String::as_str))))
}
