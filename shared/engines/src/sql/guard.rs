//! Rewriting a query, so that a text which is used as a number has to be plainly one, and a time keeps its clock.

use std::cmp::Reverse;

use waybill_conversation::log::ColumnKind;

use super::functions::{AS_NUMBER, CLOCK, REFUSE_NUMBER, REFUSE_OFFSET, REFUSE_TEXT};
use super::samples::{first_texts, has_uneven_clock, is_mostly, looks_numeric, may_be_grouped};
use super::tokens::{Span, Sql, is_number};
use crate::table::{Column, is_calendar_name, is_clock, is_local_date, is_uneven_clock};

const ARITHMETIC: &[&str] = &["+", "-", "*", "/", "%"];
const COMPARISONS: &[&str] = &["<", "<=", ">", ">=", "between"];
const EQUALITIES: &[&str] = &["=", "==", "!=", "<>", "is"];
const TAKE_NUMBERS: &[&str] = &["abs", "round", "sum", "total", "avg", "median", "percentile", "stddev", "variance"];
/// These need no check. Any other call may give a text.
const GIVE_NUMBERS: &[&str] = &["abs", "round", "sum", "total", "avg", "count", "cast", "julianday", "length"];
/// These give their first argument as it is,
const PASS_ON: &[&str] = &["coalesce", "ifnull", "nullif", "trim", "min", "max"];
/// and these a part of it.
const CLEAN: &[&str] = &["replace", "ltrim", "rtrim", "substr", "substring"];
/// A name is followed to its column through so many calls and other names.
const MAX_DEPTH: usize = 8;

const LOCAL_DATE: &str = "is not an ISO date, so it neither sorts nor reads as one. Rewrite it as YYYY-MM-DD first, with \
    substr() or run_script. Ask the user if the order of day and month is not plain";
const CALENDAR_NAME: &str = "would be ranked by the alphabet, not by the calendar. Rank its place instead: \
    instr('janfebmar…', lower(substr(x, 1, 3))), or the same with 'montuewed…'";
const UNEVEN_CLOCK: &str = "is one of times that are not all HH:MM, so they neither sort nor read as times. Turn them into \
    minutes first, with instr() and substr() or run_script";
const UNEVEN_BOUND: &str = "is compared with a time that is not HH:MM. Write that with two digits for the hour, of 24";
const THOUSANDS: &str = "could be a decimal or a number of thousands. Take the point out with replace() if it groups \
    thousands, or else use CAST(x AS REAL)";
const CODE: &str = "is in a column of codes with leading zeros, which no number equals. Write the code in 'single \
    quotes', with its zeros";
const NO_TRUTH: &str = "is neither true nor false to SQL. Compare the column with a text in 'single quotes'";
const AMOUNT: &str = "would be compared by the alphabet. Clean it with replace(), and compare it with a number";
const UNQUOTED: &str = "is compared with a subtraction. Write a date in 'single quotes'";
const BOOLEAN: &str = "is in a column of booleans, which no text equals. Compare it with true or false, unquoted";

struct Guard<'a> {
    sql: &'a Sql<'a>,
    columns: &'a [&'a Column],
}

/// The column of texts that an operand's value comes from.
#[derive(Clone, Copy)]
struct Source<'a> {
    column: &'a Column,
    /// Something has been taken out of its texts.
    is_cleaned: bool,
}

/// With `divides_exactly`, no `/` drops a remainder.
pub fn guarded(sql: &Sql, columns: &[&Column], divides_exactly: bool) -> String {
    let guard = Guard { sql, columns };
    // At one place, what closes comes first, and then the widest of what opens.
    let mut insertions = Vec::new();
    for (at, token) in sql.tokens.iter().enumerate() {
        let operand = sql.operand(at).and_then(|span| Some((span, guard.check_of(span)?)));
        for (span, opening) in operand.into_iter().chain(guard.check_of_argument(at)) {
            insertions.push((sql.tokens[span.first].start(), Reverse(span.last), opening));
            insertions.push((sql.tokens[span.last].end(), Reverse(usize::MAX), ")".into()));
        }
        if divides_exactly && token.as_str() == "/" {
            insertions.push((token.start(), Reverse(0), "*1.0".into()));
        }
    }
    insertions.sort_by_key(|(at, width, _)| (*at, *width));
    let mut text = String::new();
    let mut copied = 0;
    for (at, _, insertion) in insertions {
        text.extend([&sql.text[copied..at], &insertion]);
        copied = at;
    }
    text + &sql.text[copied..]
}

fn through(function: &str) -> String {
    format!(" {function}(")
}

fn refusal(function: &str, advice: &str) -> String {
    format!(" {function}('{}', ", advice.replace('\'', "''"))
}

impl<'a> Guard<'a> {
    /// If a `CAST` to a number or a function of a time begins `at`: its argument, and how the call around that opens.
    fn check_of_argument(&self, at: usize) -> Option<(Span, String)> {
        let sql = self.sql;
        let function = sql.is_call(at).then(|| sql.near(at, 0))?;
        let arguments = sql.arguments(at);
        let texts = || arguments.iter().map(|argument| sql.near(argument.first, 0));
        let wants_moment = texts().any(|text| matches!(text, "'utc'" | "'localtime'") || text == "'%s'");
        match function {
            "cast" => {
                let before_type = sql.level(at + 2).find(|at| sql.near(*at, 0) == "as")?;
                // To SQLite, `DATE` is a number.
                let is_text =
                    ["char", "clob", "text", "blob"].iter().any(|part| sql.near(before_type, 1).contains(part));
                (!is_text).then(|| (Span { first: at + 2, last: before_type - 1 }, through(AS_NUMBER)))
            }
            _ if wants_moment => None,
            "date" | "time" => Some((*arguments.first()?, through(CLOCK))),
            "strftime" => Some((*arguments.get(1)?, through(CLOCK))),
            "datetime" => Some((*arguments.first()?, through(REFUSE_OFFSET))),
            _ => None,
        }
    }

    /// How the call around an operand opens, if it needs one.
    fn check_of(&self, span: Span) -> Option<String> {
        let sql = self.sql;
        let (before, after) = (sql.near(span.first, -1), sql.near(span.last, 1));
        let binds_tighter = |word: &str| matches!(word, "||" | "->" | "->>");
        if binds_tighter(before) || binds_tighter(after) {
            return None;
        }
        let name = sql.column_name(span);
        let column = name.as_deref().and_then(|name| self.column(name));
        let other_side = self.other_side(span);
        match (&name, column.map(|column| column.kind)) {
            (_, Some(ColumnKind::Boolean)) if other_side.iter().any(|word| word.starts_with('\'')) => {
                return Some(refusal(REFUSE_NUMBER, BOOLEAN));
            }
            (_, Some(ColumnKind::Text | ColumnKind::Date)) => {}
            (Some(_), None) if self.may_define(sql.near(span.last, 0)) => {}
            (None, _) if !GIVE_NUMBERS.contains(&sql.near(span.first, 0)) => {}
            _ => return None,
        }
        let source = self.source(span, MAX_DEPTH);
        let as_written = source.filter(|source| !source.is_cleaned).map(|source| source.column);
        let function = if before == "(" && matches!(after, ")" | ",") { sql.near(span.first, -2) } else { "" };
        let is_ranked = matches!(function, "min" | "max") || sql.is_sort_key(span);
        let is_compared = COMPARISONS.contains(&before) || COMPARISONS.contains(&after);
        let is_used_as_date = matches!(function, "date" | "time" | "datetime" | "julianday" | "unixepoch")
            || (before == "," && sql.near(span.first, -4) == "strftime");
        if (is_ranked || is_compared || is_used_as_date)
            && let Some(doubt) = as_written.and_then(|column| self.out_of_order(span, column))
        {
            return Some(refusal(REFUSE_TEXT, doubt));
        }
        let is_against_text = COMPARISONS.contains(&after) && sql.near(span.last, 2).starts_with('\'');
        if is_against_text && source.is_some_and(|source| looks_numeric(source.column)) {
            return Some(refusal(REFUSE_TEXT, AMOUNT));
        }
        let is_against_unquoted_date = is_number(sql.near(span.last, 2)) && sql.near(span.last, 3) == "-";
        if is_against_unquoted_date && column.is_some_and(|column| column.kind == ColumnKind::Date) {
            return Some(refusal(REFUSE_TEXT, UNQUOTED));
        }
        if let Some(doubt) = column.and_then(|column| self.never_matches(span, column, &other_side)) {
            return Some(refusal(REFUSE_TEXT, doubt));
        }
        // SQLite compares a number with a text column as text, but with any other text as unequal.
        let equals_number = column.is_none() && other_side.iter().any(|word| is_number(word));
        let is_used_as_number = ARITHMETIC.contains(&before)
            || ARITHMETIC.contains(&after)
            || TAKE_NUMBERS.contains(&function)
            || equals_number
            || (self.is_ordered_against_number(span) && column.is_none_or(|column| column.kind == ColumnKind::Text))
            || (is_ranked && source.is_some_and(|source| looks_numeric(source.column)));
        let is_doubtful = || as_written.is_some_and(may_be_grouped);
        is_used_as_number.then(|| if is_doubtful() { refusal(REFUSE_TEXT, THOUSANDS) } else { through(AS_NUMBER) })
    }

    /// Why the alphabet would put this column's dates or times in the wrong order, if it would.
    fn out_of_order(&self, span: Span, column: &Column) -> Option<&'static str> {
        if is_mostly(column, is_local_date) {
            return Some(LOCAL_DATE);
        }
        if is_mostly(column, is_calendar_name) {
            return Some(CALENDAR_NAME);
        }
        if !is_mostly(column, is_clock) {
            return None;
        }
        if has_uneven_clock(column) {
            return Some(UNEVEN_CLOCK);
        }
        // As in `'9:00' < x`, `x > '9:00'` and `x between '08:00' and '9:00'`.
        let bounds = [self.sql.near(span.first, -2), self.sql.near(span.last, 2), self.sql.near(span.last, 4)];
        bounds.iter().any(|bound| is_uneven_clock(bound.trim_matches('\''))).then_some(UNEVEN_BOUND)
    }

    /// Of several with that name, one of texts.
    fn column(&self, name: &str) -> Option<&'a Column> {
        let named = self.columns.iter().filter(|column| column.name.eq_ignore_ascii_case(name));
        named.min_by_key(|column| !matches!(column.kind, ColumnKind::Text | ColumnKind::Date)).copied()
    }

    fn source(&self, span: Span, depth: usize) -> Option<Source<'a>> {
        let sql = self.sql;
        let from = |at: usize| self.source(sql.operand(at)?, depth.checked_sub(1)?);
        if let Some(name) = sql.column_name(span) {
            return match self.column(&name) {
                Some(column) => (column.kind == ColumnKind::Text).then_some(Source { column, is_cleaned: false }),
                None => from(self.definition(&name)?.first),
            };
        }
        // What is joined to another text is no longer the column's.
        let whole = |at: usize| {
            let after = sql.near(sql.operand(at)?.last, 1);
            matches!(after, "," | ")" | "when" | "else" | "end").then(|| from(at))?
        };
        match sql.near(span.first, 0) {
            "(" => whole(span.first + 1),
            "case" => sql
                .level(span.first + 1)
                .filter(|at| matches!(sql.near(*at, -1), "then" | "else"))
                .take(3)
                .find_map(whole),
            function if PASS_ON.contains(&function) => whole(span.first + 2),
            function if CLEAN.contains(&function) => Some(Source { is_cleaned: true, ..whole(span.first + 2)? }),
            _ => None,
        }
    }

    /// The operand to which a `SELECT` gives this name.
    fn definition(&self, name: &str) -> Option<Span> {
        let sql = self.sql;
        let starts = (0..sql.words.len()).filter(|at| matches!(sql.near(*at, -1), "select" | "distinct" | ","));
        starts.filter_map(|at| sql.operand(at)).find(|span| {
            let at = span.last + 1 + usize::from(sql.near(span.last, 1) == "as");
            sql.name(at).is_some_and(|given| given == name)
        })
    }

    fn is_ordered_against_number(&self, span: Span) -> bool {
        let sql = self.sql;
        let operator = span.last + 1 + usize::from(sql.near(span.last, 1) == "not");
        let is_before_number =
            (is_number(sql.near(operator, 1)) && sql.near(operator, 2) != "||") || sql.near(operator, 1) == "-";
        (COMPARISONS.contains(&sql.near(operator, 0)) && is_before_number)
            || (COMPARISONS.contains(&sql.near(span.first, -1)) && is_number(sql.near(span.first, -2)))
    }

    /// The nearest tokens of what an operand is tested for equality with.
    fn other_side(&self, span: Span) -> Vec<&'a str> {
        let (sql, Span { first, last }) = (self.sql, span);
        let (before, after) = (sql.near(first, -1), sql.near(last, 1));
        let is_literal = |word: &str| is_number(word) || word.starts_with('\'');
        let listed = |from: usize| sql.level(from).map(|at| sql.near(at, 0)).collect();
        match (after, sql.near(last, 2)) {
            _ if ARITHMETIC.contains(&before) || ARITHMETIC.contains(&after) => Vec::new(),
            ("in", "(") if is_literal(sql.near(last, 3)) => listed(last + 3),
            ("not", "in") if is_literal(sql.near(last, 4)) => listed(last + 4),
            _ if sql.near(last, 3) == "||" => Vec::new(),
            ("when", other) if before == "case" => vec![other],
            (_, other) if EQUALITIES.contains(&after) => vec![other],
            _ if EQUALITIES.contains(&before) && sql.near(first, -3) != "||" => vec![sql.near(first, -2)],
            _ => Vec::new(),
        }
    }

    /// Why this text column would leave out in silence the rows that are meant, if it would.
    fn never_matches(&self, span: Span, column: &Column, other_side: &[&str]) -> Option<&'static str> {
        let sql = self.sql;
        let begins_condition = match sql.near(span.first, -1) {
            "where" | "having" | "or" => true,
            "when" => sql.near(span.first, -2) == "case",
            "not" => sql.near(span.first, -2) != "is",
            "and" => sql.words[..span.first - 1]
                .iter()
                .rfind(|word| matches!(&***word, "and" | "between"))
                .is_none_or(|word| word == "and"),
            _ => false,
        };
        let is_condition = begins_condition
            && matches!(sql.near(span.last, 1), "" | ";" | ")" | "and" | "or" | "then" | "group" | "order" | "limit");
        let has_numbers = || first_texts(column).iter().any(|text| is_number(text));
        if (is_condition || matches!(other_side, ["true" | "false" | "0" | "1"])) && !has_numbers() {
            return Some(NO_TRUTH);
        }
        // A number is compared as its digits, so only one that is shorter than the codes can miss.
        let shortest = other_side.iter().filter(|word| is_number(word)).map(|word| word.len()).min()?;
        let is_padded = |text: &str| text.starts_with('0') && text.bytes().all(|byte| byte.is_ascii_digit());
        first_texts(column).iter().any(|text| text.len() > shortest && is_padded(text)).then_some(CODE)
    }

    /// Whether the query may itself give this name to a column, which is then of any kind.
    fn may_define(&self, word: &str) -> bool {
        self.sql.words.windows(2).any(|pair| pair[0] == word && matches!(&*pair[1], "," | ")" | "from" | "union"))
    }
}
