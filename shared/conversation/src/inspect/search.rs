//! Searching values, with each leaf read as the line `path = value`.

use std::borrow::Cow;

use regex::{Regex, RegexBuilder};

use super::without_files;
use crate::json::cursor::{self, Cursor, unquote};
use crate::text::head;
use crate::{Json, path};

const MAX_MATCHES: usize = 50;
/// Anything deeper is one leaf.
const MAX_DEPTH: usize = 64;
const EXCERPT_BYTES: usize = 160;
const WINDOW_BYTES: usize = 32 * 1024;

/// `values` come with the paths at which they stand.
pub fn search(pattern: &str, values: &[(String, &Json)], out_of_time: &dyn Fn() -> bool) -> String {
    // Matching takes linear time; the size limit bounds the factor.
    let build = |pattern: &str| RegexBuilder::new(pattern).case_insensitive(true).size_limit(1 << 19).build();
    let Ok(regex) = build(pattern).or_else(|_| build(&regex::escape(pattern))) else {
        return "The pattern is too long.".into();
    };
    let mut search =
        Search { regex, out_of_time, stopped: false, line: String::new(), shown: Vec::new(), matches: 0, leaves: 0 };
    for (at, value) in values {
        search.line.clone_from(at);
        search.walk(&mut value.cursor(), 0);
    }
    let mut found = match (search.matches, values) {
        (0, [(_, only)]) => format!("No match in {} leaves of {}.", search.leaves, only.shape()),
        (0, _) => format!("No match in {} leaves.", search.leaves),
        (count, _) => format!("{count} match(es), {} shown:\n{}", search.shown.len(), search.shown.join("\n")),
    };
    if search.stopped {
        found += "\n[The search took too long and stopped early. Narrow the path or simplify the pattern.]";
    }
    found
}

struct Search<'a> {
    regex: Regex,
    out_of_time: &'a dyn Fn() -> bool,
    stopped: bool,
    /// The path of the value at the cursor, and for a moment its leaf too.
    line: String,
    shown: Vec<String>,
    matches: usize,
    leaves: usize,
}

impl Search<'_> {
    fn walk(&mut self, cursor: &mut Cursor, depth: usize) {
        let length = self.line.len();
        if depth < MAX_DEPTH && cursor.enter(b'[') {
            let mut index = 0_usize;
            while !self.stopped && !cursor.leave() {
                self.line.push('[');
                self.line.push_str(itoa::Buffer::new().format(index));
                self.line.push(']');
                self.walk(cursor, depth + 1);
                self.line.truncate(length);
                index += 1;
            }
        } else if depth < MAX_DEPTH && cursor.enter(b'{') {
            while !self.stopped && !cursor.leave() {
                path::push_field(&mut self.line, &cursor::name(cursor.value().unwrap_or_default()));
                self.walk(cursor, depth + 1);
                self.line.truncate(length);
            }
        } else if let Some(value) = cursor.value() {
            self.leaf(value);
        }
    }

    fn leaf(&mut self, value: &str) {
        self.leaves += 1;
        let text = if value.starts_with(['"', '[', '{']) { without_files(value) } else { value.into() };
        // Escapes are undone, so that a pattern can be written as the text reads.
        let reads_otherwise = matches!(text, Cow::Borrowed(_)) && (text.len() > EXCERPT_BYTES || text.contains('\\'));
        let plain = reads_otherwise.then(|| unquote(value)).flatten();
        let path_end = self.line.len();
        self.line.push_str(" = ");
        let (lead, mut next) = (self.line.len(), 0);
        self.line.push_str(plain.as_deref().unwrap_or(&text));
        let body = &self.line[lead..];
        // One search can cost its haystack times its pattern, so a long text is taken a window at a time.
        while next < self.line.len() && !self.stopped {
            self.stopped = (self.leaves.is_multiple_of(64) || body.len() > EXCERPT_BYTES) && (self.out_of_time)();
            let end = self.line.floor_char_boundary(next + WINDOW_BYTES);
            let Some(hit) = self.regex.find_at(&self.line[..end], next) else {
                next = if end == self.line.len() { end } else { self.line.floor_char_boundary(end - WINDOW_BYTES / 8) };
                continue;
            };
            let before = hit.start().saturating_sub(lead + EXCERPT_BYTES / 3);
            let from = if body.len() <= EXCERPT_BYTES { 0 } else { body.floor_char_boundary(before) };
            let excerpt = head(&body[from..], EXCERPT_BYTES);
            next = lead + from + excerpt.len();
            self.matches += 1;
            if self.shown.len() < MAX_MATCHES {
                let offset = (excerpt.len() < body.len()).then(|| format!("[{}:]", body[..from].chars().count()));
                let excerpt = if plain.is_some() { Json::of(excerpt).get().to_owned() } else { excerpt.to_owned() };
                let at = head(&self.line[..path_end], EXCERPT_BYTES);
                self.shown.push(format!("{at}{} = {excerpt}", offset.unwrap_or_default()));
            }
        }
    }
}
