//! SQL over a stored table, and giving a table out again.

use proptest::prelude::*;
use serde_json::{Value, json};
use waybill_conversation::Status;
use waybill_conversation::job::{Input, Job, Task};
use waybill_conversation::log::Format;

use crate::chat::{Chat, assert_has};
use crate::generate::config;

/// The values of the result's first column, or what the model is told instead.
fn query(rows: Value, sql: &str) -> Result<Value, String> {
    let mut chat = Chat::new();
    chat.write("rows", rows);
    let result = chat.call("query_state", json!({"sql": sql, "tables": {"t": "@state:rows"}}));
    if result.status != Status::Ok {
        return Err(result.content.clone());
    }
    let made = result.published.values().next().unwrap();
    assert_eq!(made.origin.sources.values().collect::<Vec<_>>(), [&1]);
    let first = |row: &Value| row.as_object().unwrap().values().next().unwrap().clone();
    Ok(chat.value(&made.key).as_array().unwrap().iter().map(first).collect())
}

fn rivers() -> Value {
    json!([
        {"name": "Usk", "km": 125, "flow": "10", "gauged": true},
        {"name": "Ŵysg", "km": 7, "flow": "9", "gauged": false},
        {"name": "Wye", "km": null, "flow": "dry", "gauged": true},
    ])
}

#[test]
fn a_query_gives_what_a_reader_would_expect() {
    for (sql, expected) in [
        ("select sum(km) from t", json!([132])),
        ("select median(km) from t", json!([66.0])),
        ("select gauged from t", json!([true, false, true])),
        ("select lower(name) from t where km = 7", json!(["ŵysg"])),
        ("select name from t where name regexp '^W'", json!(["Wye"])),
        ("select 1.0 * km / 2 from t where km = 7", json!([3.5])),
        ("select flow from t where flow != 'dry' order by flow", json!(["9", "10"])),
        ("select z + 1 from (select km z from t) where z > 100", json!([126])),
        ("with recursive n(i) as (select 1 union select i + 1 from n where i < 3) select i from n", json!([1, 2, 3])),
        ("select count(*) from t a join t b on a.gauged = b.gauged", json!([5])),
    ] {
        assert_eq!(query(rivers(), sql), Ok(expected), "{sql}");
    }
}

#[test]
fn a_query_that_would_be_wrong_in_silence_or_reach_outside_is_refused() {
    for (sql, cause) in [
        ("select sum(flow) from t", "\"dry\""),
        ("select sqrt(flow) from t", "CAST"),
        ("select year(flow) from t", "strftime"),
        ("select flow + 1 from t", "\"dry\""),
        ("select z + 1 from (select flow z from t)", "\"dry\""),
        ("with u(z) as (select flow from t) select 2 * z from u", "\"dry\""),
        ("select km / 2 from t", "remainder"),
        ("select \"lenght\" from t", "flow"),
        ("delete from t", "only one SELECT"),
        ("select 1; select 2", "only one SELECT"),
        ("attach 'x.db' as x", "only one SELECT"),
        ("select load_extension('x')", "not authorized"),
    ] {
        assert_has(&query(rivers(), sql).unwrap_err(), cause);
    }
}

#[test]
fn a_text_that_can_be_read_in_two_ways_is_not_ranked_or_compared() {
    let rows = || json!([{"day": "12/3/2023", "people": "12.300"}, {"day": "1/2/2024", "people": "950"}]);
    for sql in
        ["max(day) from t", "1 from t where day >= '2024'", "strftime('%m', day) from t", "1 from t order by day"]
    {
        assert_has(&query(rows(), &format!("select {sql}")).unwrap_err(), "not an ISO date");
    }
    assert_has(&query(rows(), "select max(people) from t").unwrap_err(), "thousands");
    assert_eq!(query(rows(), "select max(cast(replace(people, '.', '') as int)) from t"), Ok(json!([12300])));
}

fn column_of(texts: &[&str]) -> Value {
    texts.iter().map(|text| json!({"x": text})).collect()
}

#[test]
fn periods_and_times_are_not_ranked_by_the_alphabet() {
    let late_in_the_column = [vec!["10:30"; 300], vec!["9:05"]].concat();
    for (texts, cause) in [
        (&["Jan-24", "Apr-24"][..], "not an ISO date"),
        (&["January 2024", "April 2024"], "not an ISO date"),
        (&["Sept. 2023", "Jan '24"], "not an ISO date"),
        (&["5-Jan", "1-Apr"], "not an ISO date"),
        (&["Jan 5", "Apr 1st, 24"], "not an ISO date"),
        (&["2024-Jan", "2024-Apr"], "not an ISO date"),
        (&["12/2023", "01/2024"], "not an ISO date"),
        (&["31.12.23", "01.01.24"], "not an ISO date"),
        (&["Q4 2023", "Q1 2024"], "not an ISO date"),
        (&["Jan", "April"], "calendar"),
        (&["Monday", "Fri"], "calendar"),
        (&["9:05", "10:30"], "minutes"),
        (&["11:05 AM", "01:30 PM"], "minutes"),
        (&["25:00:00", "100:00:00"], "minutes"),
        (&late_in_the_column, "minutes"),
    ] {
        for sql in ["min(x) from t", "x from t order by x", "1 from t where x > 'a'", "time(x) from t"] {
            assert_has(&query(column_of(texts), &format!("select {sql}")).unwrap_err(), cause);
        }
    }
    for test in ["x > '9:00'", "'9:00' < x", "x between '08:00' and '1:00 pm'"] {
        let sql = format!("select 1 from t where {test}");
        assert_has(&query(column_of(&["09:05", "10:30"]), &sql).unwrap_err(), "two digits");
    }
}

#[test]
fn what_does_sort_by_the_alphabet_or_follows_the_advice_is_ranked() {
    for (texts, key) in [
        (&["09:05", "10:30"][..], "x"),
        (&["2023-12", "2024-01"], "x"),
        (&["Ada", "June", "Zoe"], "x"),
        (&["Marathon 10", "Mayfair 12"], "x"),
        (&["Jan", "April"], "instr('janfebmarapr', lower(substr(x, 1, 3)))"),
        (&["Mon", "Fri"], "case x when 'Mon' then 1 else 5 end"),
        (&["9:05", "10:30"], "60 * substr(x, 1, instr(x, ':') - 1) + substr(x, -2)"),
    ] {
        let reversed: Vec<_> = texts.iter().rev().copied().collect();
        let sql = format!("select x from t group by x order by {key}");
        assert_eq!(query(column_of(&reversed), &sql), Ok(json!(texts)), "{sql}");
    }
}

#[test]
fn times_compare_alike_with_a_t_or_a_space() {
    let rows = || json!([{"at": "2024-01-31 10:00:00"}, {"at": "2024-01-31T08:00:00"}]);
    for (sql, expected) in [
        ("select count(*) from t where at >= '2024-01-31 09:00:00'", json!([1])),
        ("select count(*) from t where at >= '2024-01-31T09:00:00'", json!([1])),
        ("select count(*) from t where at <= datetime('2024-01-31 23:59:59')", json!([2])),
        ("select at from t order by at", json!(["2024-01-31T08:00:00", "2024-01-31 10:00:00"])),
    ] {
        assert_eq!(query(rows(), sql), Ok(expected), "{sql}");
    }
}

#[test]
fn times_with_different_offsets_are_ordered_as_moments() {
    let rows = || json!([{"at": "2024-01-31T09:00:00Z"}, {"at": "2024-01-31T10:00:00+02:00"}]);
    assert_eq!(query(rows(), "select min(at) from t"), Ok(json!(["2024-01-31T10:00:00+02:00"])));
    assert_eq!(query(rows(), "select count(*) from t where at > '2024-01-31T08:30:00Z'"), Ok(json!([1])));
}

#[test]
fn a_condition_that_no_text_could_meet_is_refused() {
    let rows = || json!([{"zip": "02134", "paid": "Yes", "id": "7"}, {"zip": "90210", "paid": "No", "id": "x"}]);
    for (condition, cause) in [
        ("zip = 2134", "leading zeros"),
        ("2134 = t.zip", "leading zeros"),
        ("zip in (2134, 90210)", "leading zeros"),
        ("paid", "neither true nor false"),
        ("id = '7' and not paid", "neither true nor false"),
        ("paid = true", "neither true nor false"),
        ("paid = 1", "neither true nor false"),
    ] {
        assert_has(&query(rows(), &format!("select 1 from t where {condition}")).unwrap_err(), cause);
    }
    let remade = "with u as (select paid = 'Yes' as paid, cast(zip as int) as zip from t) select zip from u where paid and zip = 2134";
    assert_eq!(query(rows(), remade), Ok(json!([2134])));
    assert_eq!(query(rows(), "select paid from t where zip = 90210 or 2135 - zip = 1"), Ok(json!(["Yes", "No"])));
    for condition in
        ["zip = '02134'", "paid = 'Yes'", "id = 7", "'Y' between zip and paid", "zip < '1' and zip is not paid"]
    {
        assert_eq!(query(rows(), &format!("select count(*) from t where {condition}")), Ok(json!([1])), "{condition}");
    }
}

#[test]
fn a_boolean_is_not_compared_with_a_text() {
    for condition in ["gauged = 'TRUE'", "gauged in ('true')", "'false' != t.gauged"] {
        assert_has(&query(rivers(), &format!("select 1 from t where {condition}")).unwrap_err(), "booleans");
    }
    assert_eq!(query(rivers(), "select count(*) from t where gauged = true"), Ok(json!([2])));
}

#[test]
fn a_text_that_an_expression_gives_is_a_number_only_if_it_plainly_is() {
    let rows = || {
        json!([
            {"price": "$1,204.50", "share": "12%", "start": "2024-01-05", "end": "2024-01-25", "n": 2},
            {"price": "$980.00", "share": "5%", "start": "2023-12-30", "end": "2024-01-02", "n": 1},
            {"price": "TBD", "share": "100%", "start": "2024-01-07", "end": null, "n": 1},
        ])
    };
    for (sql, cause) in [
        ("sum(coalesce(price, 0) * 1.0) from t", "$1,204.50"),
        ("sum(replace(price, '$', '') * n) from t", "1,204.50"),
        ("avg(1.0 * replace(replace(price, '$', ''), ',', '')) from t", "TBD"),
        ("case when n > 0 then price end + 1 from t", "$1,204.50"),
        ("n from t where (select price) > 1000", "$1,204.50"),
        ("n from t where share > '10%'", "by the alphabet"),
        ("n from t where start > 2024-01-06", "single quotes"),
        ("round(trim(price)) from t", "$1,204.50"),
        ("max(coalesce(price, 0)) from t", "$1,204.50"),
        ("date(\"end\") - date(start) from t", "julianday(a) - julianday(b)"),
        ("max(\"end\")-min(start) from t", "julianday(a) - julianday(b)"),
        ("1 - lag(start) over (order by n) from t", "julianday(a) - julianday(b)"),
    ] {
        assert_has(&query(rows(), &format!("select {sql}")).unwrap_err(), cause);
    }
    for (sql, expected) in [
        ("count(*) from t where replace(share, '%', '') > 10", json!([2])),
        ("max(replace(share, '%', '')) from t", json!([100])),
        ("n from t order by abs(n), rtrim(share, '%') desc", json!([1, 1, 2])),
        ("replace(share, '%', '') as p from t order by p", json!(["5", "12", "100"])),
        ("max(p) from (select rtrim(t.share, '%') p from t)", json!([100])),
        ("count(*) from t where strftime('%Y', start) = 2024", json!([2])),
        ("count(*) from t where strftime('%w', start) in (0, 6)", json!([2])),
        ("count(*) from t where strftime('%m', start) not between 2 and 11", json!([3])),
        ("count(*) from t where strftime('%Y-%m', start) = 2024 || '-01'", json!([2])),
        ("count(*) from (select substr(start, 1, 4) y from t) where y = 2023", json!([1])),
        ("case strftime('%d', start) when 5 then 'fifth' end from t limit 1", json!(["fifth"])),
        ("case when end > '2024-01-10' then 1 else 0 end * 2 from t", json!([2, 0, 0])),
        ("max(case when share = '5%' then price end is null) from t", json!([1])),
        ("julianday(\"end\") - julianday(start) from t", json!([20.0, 3.0, null])),
        ("2 * max(n) filter (where n < 2) over w - (n + 1) from t window w as (order by n) limit 1", json!([0])),
        ("exists (select 1) + (n in (1, 3)) from t", json!([1, 2, 2])),
    ] {
        assert_eq!(query(rows(), &format!("select {sql}")), Ok(expected), "{sql}");
    }
}

#[test]
fn a_time_keeps_its_own_day_and_hour() {
    let rows = || json!([{"at": "2013-06-07T22:30:00-04:00"}, {"at": "2013-06-08 00:00:00-04:00"}]);
    for (sql, expected) in [
        ("date(at) from t", json!(["2013-06-07", "2013-06-08"])),
        ("strftime('%H', max(at)) from t", json!(["00"])),
        ("datetime(at, 'utc') from t limit 1", json!(["2013-06-08 02:30:00"])),
        ("strftime('%s', at) - unixepoch(at) from t", json!([0, 0])),
        ("count(*) from t where at <= '2013-06-08'", json!([2])),
        ("count(*) from t where at = '2013-06-08'", json!([1])),
        ("count(*) from t where at < '2013-07'", json!([2])),
    ] {
        assert_eq!(query(rows(), &format!("select {sql}")), Ok(expected), "{sql}");
    }
    assert_has(&query(rows(), "select datetime(at) from t").unwrap_err(), "to UTC");
}

#[test]
fn a_table_goes_to_a_tool_in_the_format_that_the_handle_names() {
    let mut chat = Chat::attached("a.csv", "", "code,n\n007,1.5\n").unwrap();
    assert_eq!(chat.take(json!({"it": "@state:user/a.csv"}))["it"], json!([{"code": "007", "n": 1.5}]));
    assert_eq!(chat.take(json!({"it": "@state:user/a.csv|json"}))["it"], r#"[{"code":"007","n":1.5}]"#);
    assert_has(chat.take(json!({"it": "@state:user/a.csv|csv"}))["it"].as_str().unwrap(), "007,1.5");
    assert_eq!(chat.take(json!({"it": "@state:user/a.csv|file"}))["it"], "data:text/csv;base64,Y29kZSxuCjAwNywxLjUK");
}

proptest! {
    #![proptest_config(config(24))]

    #[test]
    fn rows_come_in_the_order_that_sqlite_would_give_them(
        keys in prop::collection::vec(prop::array::uniform2(0..6usize), 1..30),
    ) {
        let values = [json!(null), json!(-1), json!(2), json!(2.0), json!(2.5), json!(10)];
        let row = |(at, [a, b]): (usize, &[usize; 2])| json!({"at": at, "a": values[*a], "b": values[*b]});
        let rows: Value = keys.iter().enumerate().map(row).collect();
        // An expression is sorted by SQLite itself.
        let own = query(rows.clone(), "select at from t order by a desc, b, at");
        prop_assert_eq!(own, query(rows, "select at from t order by +a desc, +b, +at"));
    }

    #[test]
    fn a_table_that_is_downloaded_and_attached_again_is_the_same(
        cells in prop::collection::vec(("q[a-zé,;\"\n ]{0,8}q", -1_000_000..1_000_000i64), 1..20),
        is_workbook: bool,
    ) {
        let rows: Value = cells.iter().map(|(text, number)| json!({"text": text, "number": number})).collect();
        let mut chat = Chat::new();
        chat.write("rows", rows.clone());
        let (format, name) = if is_workbook { (Format::Xlsx, "a.xlsx") } else { (Format::Csv, "a.csv") };
        let input = Input::of("", chat.thread.state.get("rows", None).unwrap(), None);
        let (_, file) = chat.run_job(Job::new(Task::Download(format), vec![input]));
        prop_assert_eq!(Chat::attached(name, "", file).unwrap().value(&format!("user/{name}")), rows);
    }
}
