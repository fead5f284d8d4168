//! One cell, as SQL sees it.

use std::borrow::Cow;
use std::cmp::Ordering;

use waybill_conversation::json::unquote;
use waybill_conversation::log::ColumnKind;

#[derive(Debug, Clone, PartialEq)]
pub enum Cell<'a> {
    Null,
    Integer(i64),
    Real(f64),
    Text(Cow<'a, str>),
}

impl<'a> Cell<'a> {
    /// `json` is the cell's text in a column of this kind. A list or an object stays as that text.
    pub fn of(json: &'a str, kind: ColumnKind) -> Self {
        match json.as_bytes().first() {
            None | Some(b'n') => Self::Null,
            Some(b'"') => Self::Text(unquote(json).unwrap_or(json.into())),
            _ if !matches!(kind, ColumnKind::Number | ColumnKind::Boolean) => Self::Text(json.into()),
            Some(b't') => Self::Integer(1),
            Some(b'f') => Self::Integer(0),
            _ => json.parse().map_or_else(|_| Self::Real(json.parse().unwrap_or(f64::NAN)), Self::Integer),
        }
    }

    /// SQLite's order: nulls, then numbers, then texts by their bytes.
    pub fn compare(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Text(a), Self::Text(b)) => a.cmp(b),
            (Self::Integer(a), Self::Integer(b)) => a.cmp(b),
            (Self::Real(a), Self::Real(b)) => a.partial_cmp(b).unwrap_or(Ordering::Equal),
            (Self::Integer(a), Self::Real(b)) => compare_mixed(*a, *b),
            (Self::Real(a), Self::Integer(b)) => compare_mixed(*b, *a).reverse(),
            (Self::Null, Self::Null) => Ordering::Equal,
            (Self::Null, _) | (_, Self::Text(_)) => Ordering::Less,
            (_, Self::Null) | (Self::Text(_), _) => Ordering::Greater,
        }
    }
}

/// A long integer has more digits than a float, so equal floats are compared again.
fn compare_mixed(integer: i64, real: f64) -> Ordering {
    let roughly = (integer as f64).partial_cmp(&real).unwrap_or(Ordering::Equal);
    roughly.then_with(|| i128::from(integer).cmp(&(real as i128)))
}

/// Whether `text` has the form `2024-06-01`, alone or before a time.
pub fn is_iso_date(text: &str) -> bool {
    let fits = |form: &str, text: &[u8]| {
        text.len() >= form.len()
            && form.bytes().zip(text).all(|(f, t)| if f == b'0' { t.is_ascii_digit() } else { f == *t })
    };
    let bytes = text.as_bytes();
    fits("0000-00-00", bytes)
        && match &bytes[10..] {
            [] => true,
            [b'T' | b' ', time @ ..] => {
                fits("00:00", time) && time.iter().all(|byte| b"0123456789:.+-Z".contains(byte))
            }
            _ => false,
        }
}
