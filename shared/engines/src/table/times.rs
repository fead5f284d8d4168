//! Texts that stand for a time, and that the alphabet would put in the wrong order.

use std::sync::LazyLock;

use regex::Regex;

const MONTH: &str = "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?|\
    nov(ember)?|dec(ember)?";
const WEEKDAY: &str = "mon(day)?|tue(s|sday)?|wed(nesday)?|thu(r|rs|rsday)?|fri(day)?|sat(urday)?|sun(day)?";

/// Whether `text` is the name of a month, or of a day of the week.
pub fn is_calendar_name(text: &str) -> bool {
    static FORM: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(&format!("(?i-u)^({MONTH}|{WEEKDAY})$")).expect("a valid pattern"));
    FORM.is_match(text)
}

/// Whether `text` begins like `1/31/24` or `31-Jan-2024`, or is like `Jan-24`, `5 Jan`, `01/2024` or `Q1 2024`.
/// Such texts do not sort by time.
pub fn is_local_date(text: &str) -> bool {
    static FORM: LazyLock<Regex> = LazyLock::new(|| {
        let year = r"\d\d(\d\d)?";
        let forms = [
            format!(r"\d\d?(/\d\d?/|-\d\d?-|[- ][a-z]{{3}}[- ]){year}( (?su:.*))?"),
            r"[0-3]\d\.[01]\d\.\d\d( (?su:.*))?".into(),
            format!(r"(\d\d?(st|nd|rd|th)?[- ])?({MONTH})\.?[-/ ]'?{year}"),
            format!(r"({MONTH})\.? \d\d?(st|nd|rd|th)?(,? {year})?"),
            format!(r"(\d\d?|\d{{4}})[- ]({MONTH})"),
            r"(0?[1-9]|1[0-2])[-/.](19|20)\d\d".into(),
            format!(r"(q[1-4]|h[12])[-/ ](fy ?)?'?{year}"),
        ];
        Regex::new(&format!("(?i-u)^({})$", forms.join("|"))).expect("a valid pattern")
    });
    FORM.is_match(text)
}

/// Whether `text` is a time of day or a duration, such as `9:05`, `9:05 PM` or `100:30:00`.
pub fn is_clock(text: &str) -> bool {
    static FORM: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i-u)^-?\d{1,4}(:[0-5]\d){1,2}(\.\d+)?( ?[ap]\.?m\.?)?$").expect("a valid pattern")
    });
    FORM.is_match(text)
}

/// Times that are all like `09:05` do sort by the alphabet. This is one that is not.
pub fn is_uneven_clock(text: &str) -> bool {
    let is_even = matches!(text.as_bytes(), [b'0'..=b'9', b'0'..=b'9', b':', .., b'0'..=b'9']);
    !is_even && is_clock(text)
}
