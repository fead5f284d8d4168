//! Numbers as people write them.

/// The mark before a number's fraction.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Decimal {
    Point,
    Comma,
}

const CURRENCIES: [char; 10] = ['$', '€', '£', '¥', '₹', '₩', '₽', '₺', '₪', '₦'];
/// These group digits under either convention.
const SPACES: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '’'];

#[derive(Debug, PartialEq)]
pub struct Number {
    /// With all of its digits.
    pub json: String,
    pub currency: Option<char>,
}

/// Whether a cell says that its number is missing. Excel's errors do.
pub fn is_missing(cell: &str) -> bool {
    const MARKS: &[&str] = &[
        "na", "n/a", "n.a.", "#n/a", "nan", "null", "none", "nil", "\\n", "-", "--", "–", "—", "..", ".", ":", "?",
        "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!",
    ];
    MARKS.iter().any(|mark| mark.eq_ignore_ascii_case(cell))
}

/// Whether a cell is a number as JSON writes one. So `007` and `+44` are not.
#[inline]
pub fn is_plain(cell: &str) -> bool {
    let digits = |bytes: &[u8]| bytes.iter().position(|byte| !byte.is_ascii_digit()).unwrap_or(bytes.len());
    let bytes = cell.as_bytes();
    let bytes = bytes.strip_prefix(b"-").unwrap_or(bytes);
    let (whole, mut rest) = bytes.split_at(digits(bytes));
    if matches!(whole, [] | [b'0', _, ..]) {
        return false;
    }
    if let [b'.', fraction @ ..] = rest {
        let Some(count) = Some(digits(fraction)).filter(|count| *count > 0) else { return false };
        rest = &fraction[count..];
    }
    match rest {
        [] => true,
        // Programs write a sign or a fraction, and `3E2` is more often a code.
        [b'E', b'0'..=b'9', ..] if !cell.contains('.') => false,
        // A longer exponent is past any float, as in the hash `12e4567`.
        [b'e' | b'E', b'+' | b'-', exponent @ ..] | [b'e' | b'E', exponent @ ..] => {
            (1..=3).contains(&exponent.len())
                && digits(exponent) == exponent.len()
                && cell.parse().is_ok_and(f64::is_finite)
        }
        _ => false,
    }
}

pub fn is_number(cell: &str) -> bool {
    parse(cell, Decimal::Point).or_else(|| parse(cell, Decimal::Comma)).is_some()
}

/// Takes grouping marks, a currency sign, and an accountant's brackets for a minus and `$-` for zero.
pub fn parse<'a>(cell: &'a str, decimal: Decimal) -> Option<Number> {
    let mut is_negative = false;
    let mut without_minus = |text: &'a str| -> &'a str {
        let bracketed = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
        let amount = bracketed.or_else(|| text.strip_prefix(['-', '−'])).filter(|_| !is_negative);
        is_negative |= amount.is_some();
        amount.unwrap_or(text)
    };
    let mut rest = without_minus(cell);
    let currency =
        [rest.chars().next(), rest.chars().next_back()].into_iter().flatten().find(|c| CURRENCIES.contains(c));
    if let Some(sign) = currency {
        rest = without_minus(rest.strip_prefix(sign).or_else(|| rest.strip_suffix(sign))?.trim());
        if rest.is_empty() && cell.contains('-') {
            return Some(Number { json: "0".into(), currency });
        }
    }
    let (point, group) = if decimal == Decimal::Point { ('.', ',') } else { (',', '.') };
    let (whole, fraction) = rest.split_once(point).map_or((rest, None), |(whole, fraction)| (whole, Some(fraction)));
    let mut json = String::from(if is_negative { "-" } else { "" });
    json += &if whole.is_empty() && fraction.is_some() { "0".into() } else { ungrouped(whole, group)? };
    json.extend(fraction.into_iter().flat_map(|fraction| [".", fraction]));
    (!rest.starts_with('-') && is_plain(&json)).then_some(Number { json, currency })
}

/// Groups have three digits, or in India two before the last.
fn ungrouped(whole: &str, group: char) -> Option<String> {
    let Some(mark) = whole.chars().find(|c| *c == group || SPACES.contains(c)) else { return Some(whole.into()) };
    let groups: Vec<_> = whole.split(mark).collect();
    let [first, middle @ .., last] = &groups[..] else { return None };
    let are = |digits: usize| middle.iter().all(|group| group.len() == digits);
    let is_grouped = (1..=3).contains(&first.len()) && last.len() == 3 && (are(3) || (mark == ',' && are(2)));
    is_grouped.then(|| groups.concat())
}
