//! Finding words in a text, whatever their case and accents.

use std::collections::HashSet;
use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use unicode_normalization::char::decompose_compatible;

const MAX_WORDS: usize = 20;
/// A snippet has about so many bytes before its first match, and in all.
const LEAD_BYTES: usize = 40;
const SNIPPET_BYTES: usize = 200;

/// The words that are looked for. Each must begin a word of the text.
#[derive(Debug)]
pub struct Query(Vec<String>);

#[derive(Debug, PartialEq)]
pub struct Snippet {
    pub text: String,
    /// Where the words are in it, in UTF-16 code units, as JavaScript counts.
    pub highlights: Vec<[usize; 2]>,
}

fn fold_into(out: &mut String, letter: char) {
    if letter.is_ascii() {
        return out.push(letter.to_ascii_lowercase());
    }
    decompose_compatible(letter, |part| {
        for lower in part.to_lowercase() {
            match lower {
                // Accents, the vowel marks of Hebrew and Arabic, and the hamza on a letter.
                '\u{300}'..='\u{36f}' | '\u{591}'..='\u{5bd}' | '\u{5c1}' | '\u{5c2}' | '\u{64b}'..='\u{655}' => {}
                'ß' => out.push_str("ss"),
                'æ' => out.push_str("ae"),
                'œ' => out.push_str("oe"),
                'ς' => out.push('σ'),
                'ø' => out.push('o'),
                'ł' => out.push('l'),
                'đ' => out.push('d'),
                'ı' => out.push('i'),
                // With Hebrew's geresh and gershayim, for which people type quotes.
                '’' | '\u{5f3}' => out.push('\''),
                '\u{5f4}' => out.push('"'),
                other => out.push(other),
            }
        }
    });
}

/// What a reader sees of Markdown.
pub fn plain(markdown: &str) -> String {
    let mut text = String::with_capacity(markdown.len());
    for event in Parser::new_ext(markdown, Options::ENABLE_TABLES | Options::ENABLE_TASKLISTS) {
        match event {
            Event::Text(part) | Event::Code(part) | Event::Html(part) | Event::InlineHtml(part) => text += &part,
            Event::Start(Tag::Emphasis | Tag::Strong | Tag::Link { .. }) => {}
            Event::End(TagEnd::Emphasis | TagEnd::Strong | TagEnd::Link) => {}
            _ => text.push('\n'),
        }
    }
    text
}

/// A text in lower case, with no accents.
pub fn fold(text: &str) -> String {
    let mut folded = String::with_capacity(text.len());
    text.chars().for_each(|letter| fold_into(&mut folded, letter));
    folded
}

/// Each word of these texts once, folded. A query finds in this what it would find in them.
pub fn distinct(texts: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let folded: Vec<_> = texts.into_iter().map(|text| fold(text.as_ref())).collect();
    let mut seen = HashSet::new();
    folded
        .iter()
        .flat_map(|text| text.split_whitespace())
        .filter(|word| seen.insert(*word))
        .collect::<Vec<_>>()
        .join(" ")
}

/// Thai, Lao, Burmese, Khmer, Chinese and Japanese put no spaces between words, so one can begin anywhere.
fn is_unspaced(letter: char) -> bool {
    matches!(u32::from(letter), 0xe00..=0xeff | 0x1000..=0x109f | 0x1780..=0x17ff | 0x2e80..=0x9fff | 0x2_0000..)
}

/// Where `word` begins a word of `folded`.
fn places<'a>(folded: &'a str, word: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
    let joins = |letter: char| letter.is_alphanumeric() && !is_unspaced(letter);
    let found = memchr::memmem::find_iter(folded.as_bytes(), word);
    found.filter(move |at| !(word.starts_with(joins) && folded[..*at].ends_with(joins))).map(|at| at..at + word.len())
}

impl Query {
    /// The error is fit to show.
    pub fn new(text: &str) -> Result<Self, String> {
        let folded = fold(text);
        let words =
            folded.split_whitespace().map(|word| match word.trim_matches(|mark| "\"'“”‘,.;:!?()。、".contains(mark))
            {
                "" => word.to_owned(),
                bare => bare.to_owned(),
            });
        let words: Vec<_> = words.collect();
        if words.len() > MAX_WORDS {
            return Err(format!("A search can have {MAX_WORDS} words."));
        }
        Ok(Self(words))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether each word is in one of these texts, which are folded.
    pub fn is_in(&self, folded: &[&str]) -> bool {
        self.0.iter().all(|word| folded.iter().any(|text| places(text, word).next().is_some()))
    }

    /// How many of the words a text has.
    pub fn count_in(&self, text: &str) -> usize {
        let folded = fold(text);
        self.0.iter().filter(|word| places(&folded, word).next().is_some()).count()
    }

    /// The part of `text` around its first match, or else its start, on one line.
    pub fn snippet(&self, text: &str) -> Snippet {
        let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
        let first = self.matches(&line).first().map_or(0, |first| first.start);
        let lead = line.ceil_char_boundary(first.saturating_sub(LEAD_BYTES));
        let start = if lead == 0 { 0 } else { line[lead..first].find(' ').map_or(lead, |space| lead + space + 1) };
        let end = line.floor_char_boundary(start + SNIPPET_BYTES);
        let dots = |is_cut| if is_cut { "…" } else { "" };
        let text = [dots(start > 0), &line[start..end], dots(end < line.len())].concat();
        let units = |at: usize| text[..at].encode_utf16().count();
        let highlights = self.matches(&text).into_iter().map(|found| [units(found.start), units(found.end)]).collect();
        Snippet { text, highlights }
    }

    /// Where the words are in `text` itself, in order and apart.
    fn matches(&self, text: &str) -> Vec<Range<usize>> {
        let mut folded = String::new();
        // For each byte of the folded text, where the letter begins from which it comes.
        let mut origins = Vec::new();
        for (at, letter) in text.char_indices() {
            fold_into(&mut folded, letter);
            origins.resize(folded.len(), at);
        }
        let original = |found: Range<usize>| {
            let next = origins[found.end..].iter().find(|origin| **origin > origins[found.end - 1]);
            origins[found.start]..next.copied().unwrap_or(text.len())
        };
        let mut found: Vec<_> = self.0.iter().flat_map(|word| places(&folded, word)).map(original).collect();
        found.sort_by_key(|range| range.start);
        found.dedup_by(|later, earlier| {
            let overlaps = later.start < earlier.end;
            if overlaps {
                earlier.end = earlier.end.max(later.end);
            }
            overlaps
        });
        found
    }
}
