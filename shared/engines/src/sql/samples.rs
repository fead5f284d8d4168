//! What the texts of a column say about it.

use std::borrow::Cow;

use super::tokens::is_number;
use crate::table::{Cell, Column, is_uneven_clock};

pub fn first_texts(column: &Column) -> Vec<Cow<'_, str>> {
    column.values().filter_map(|cell| if let Cell::Text(text) = cell { Some(text) } else { None }).take(200).collect()
}

pub fn is_mostly(column: &Column, is_such: fn(&str) -> bool) -> bool {
    let sample = first_texts(column);
    2 * sample.iter().filter(|text| is_such(text)).count() > sample.len()
}

/// This reads every cell, since a log that begins at `10:00` may not reach `9:00` for many rows.
pub fn has_uneven_clock(column: &Column) -> bool {
    column.values().any(|cell| matches!(cell, Cell::Text(text) if is_uneven_clock(&text)))
}

/// Whether each point in it could group thousands, as in `12.300`.
pub fn may_be_grouped(column: &Column) -> bool {
    let sample = first_texts(column);
    let mut pointed = sample.iter().filter_map(|text| text.split_once('.')).peekable();
    pointed.peek().is_some() && pointed.all(|(whole, rest)| whole.len() <= 3 && whole != "0" && rest.len() == 3)
}

/// Whether the greatest of its texts would be taken for the greatest number. Codes such as `007` and long ids are not.
pub fn looks_numeric(column: &Column) -> bool {
    let sample = first_texts(column);
    let is_code = |text: &str| text.len() > 18 || matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..]);
    let is_amount = |text: &str| {
        let digits = text.trim_start_matches(['-', '$', '€', '£']).trim_end_matches(['%', '€', ' ']);
        is_number(digits)
            && digits.matches('.').count() <= 1
            && digits.bytes().all(|byte| b"0123456789.,".contains(&byte))
    };
    !sample.iter().any(|text| is_amount(text) && is_code(text))
        && 2 * sample.iter().filter(|text| is_amount(text)).count() > sample.len()
}
