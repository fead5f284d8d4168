//! The value that an attached file becomes, or why it is refused.

use proptest::prelude::*;
use serde_json::{Value, json};

use crate::chat::{Chat, assert_has};
use crate::generate::config;

const CLEAN: &str = "station,code,rain\n\"Capel Curig, Conwy\",007,12.5\n\"Y \"\"Bala\"\"\",120,\nYnys Môn,31,-3\n";
const SEMICOLONS: &str = "station;code;rain\nCapel Curig, Conwy;007;12,5\n\"Y \"\"Bala\"\"\";120;\nYnys Môn;31;-3\n";

/// The file's value as JSON text.
fn attach(name: &str, mime: &str, bytes: &[u8]) -> Result<String, String> {
    let chat = Chat::attached(name, mime, bytes)?;
    Ok(chat.shown(chat.thread.state.get(&format!("user/{name}"), None).unwrap()).get().into())
}

/// Windows gives a CSV file this type.
#[track_caller]
fn check_table(bytes: impl AsRef<[u8]>, rows: &Value) {
    assert_eq!(attach("rain.csv", "application/vnd.ms-excel", bytes.as_ref()), Ok(rows.to_string()));
}

#[track_caller]
fn check_refused(name: &str, bytes: impl AsRef<[u8]>, causes: &[&str]) {
    let refusal = attach(name, "application/octet-stream", bytes.as_ref()).unwrap_err();
    causes.iter().chain([&name]).for_each(|cause| assert_has(&refusal, cause));
}

#[test]
fn a_table_reads_the_same_however_it_was_saved() {
    let rows = json!([
        {"station": "Capel Curig, Conwy", "code": "007", "rain": 12.5},
        {"station": "Y \"Bala\"", "code": "120", "rain": null},
        {"station": "Ynys Môn", "code": "31", "rain": -3},
    ]);
    let tabs = SEMICOLONS.replace(';', "\t").replace("12,5", "12.5");
    check_table(CLEAN, &rows);
    check_table(format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")), &rows);
    check_table(CLEAN.trim().replace('\n', "\r"), &rows);
    check_table(SEMICOLONS, &rows);
    check_table(format!("sep=;\r\n{SEMICOLONS}"), &rows);
    check_table(format!("sep=\t\n{}", tabs.replace('\n', "\t\n")), &rows);
    check_table(format!(";;;\n{}", SEMICOLONS.replace('\n', ";\n;;;\n\n")), &rows);
    check_table(format!("\u{feff}{tabs}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(), &rows);
    check_table(
        "station, code, rain\n\"Capel Curig, Conwy\", 007, 12.5\n\"Y \"\"Bala\"\"\", 120, \nYnys Môn, 31, -3",
        &rows,
    );
}

#[test]
fn the_unnamed_first_column_that_pandas_and_r_write_is_kept() {
    check_table(",a,b\n0,1,2\n", &json!([{"index": 0, "a": 1, "b": 2}]));
}

#[test]
fn amounts_in_excels_accounting_format_are_numbers() {
    let rows = json!([{"k": "a", "sum": 1200.25}, {"k": "b", "sum": -200.25}, {"k": "c", "sum": 0}]);
    check_table("k,sum\na,\" $1,200.25 \"\nb, $(200.25)\nc, $-   \n", &rows);
    check_table("k,sum\na,\" $ 1,200.25 \"\nb, $ (200.25)\nc, $ -   \n", &rows);
    check_table("k,sum\na,\" £1,200.25 \"\nb,-£200.25 \nc, £-   \n", &rows);
    check_table("k;sum\na; 1.200,25 € \nb;-200,25 € \nc; -   € \n", &rows);
    for text in ["$", "-$(2)", "(-2)", "$()"] {
        check_table(format!("k,sum\na,$1\nb,{text}\n"), &json!([{"k": "a", "sum": "$1"}, {"k": "b", "sum": text}]));
    }
}

#[test]
fn an_attached_file_is_never_masked() {
    let rows = json!([{"Token": "BTC", "Credentials": "MD, PhD", "Password": "hunter2-s3cr3t", "Note": "BTC"}]);
    check_table("Token,Credentials,Password,Note\nBTC,\"MD, PhD\",hunter2-s3cr3t,BTC\n", &rows);
    let json = "\u{feff}{\"id\": 12345678901234567890123, \"password\": \"hunter2\"}";
    assert_eq!(
        attach("a.json", "", json.as_bytes()).unwrap(),
        r#"{"id":12345678901234567890123,"password":"hunter2"}"#
    );
    let notes = "# Glaw\n\nŵ API_KEY=abc123";
    assert_eq!(attach("notes.md", "text/markdown; charset=utf-8", notes.as_bytes()), Ok(json!(notes).to_string()));
}

#[test]
fn each_decision_about_a_table_is_told() {
    for (text, rows, note) in [
        ("Rainfall 2024\na,b,c\n1,2,3\n", json!([{"a": 1, "b": 2, "c": 3}]), "Rainfall 2024"),
        ("Account:,123\n\na,b,c\nx,y,3\n", json!([{"a": "x", "b": "y", "c": 3}]), "Account: 123"),
        ("a,b\n1/31/24,TRUE\n", json!([{"a": "1/31/24", "b": true}]), "cannot all be read"),
        (
            "a,b\nN Total,1\n3E2,2\nTotal,3\n",
            json!([{"a": "N Total", "b": 1}, {"a": "3E2", "b": 2}, {"a": "Total", "b": 3}]),
            "like totals",
        ),
        ("a,a\n1,2\n", json!([{"a": 1, "a_2": 2}]), "Repeated headings"),
        ("a,b\nx,n/a\ny,3\n", json!([{"a": "x", "b": null}, {"a": "y", "b": 3}]), "n/a"),
        ("a,b\nx,\"1,204.5\"\n", json!([{"a": "x", "b": 1204.5}]), "1,204.5"),
        ("a,b\nx,31/01/2024\n", json!([{"a": "x", "b": "2024-01-31"}]), "31/01/2024"),
    ] {
        check_table(text, &rows);
        assert_has(&Chat::attached("a.csv", "", text).unwrap().transcript(), note);
    }
}

#[test]
fn a_first_row_of_data_is_not_taken_for_headings() {
    for (text, rows) in [
        ("1,2\n3,4\n", 2),
        ("Elan,12\nUsk,30\nWye,5\n", 3),
        ("2024-01-01,12.5\n2024-01-02,30\n", 2),
        ("1.5,,3.5\n2.5,7,4.5\n", 2),
        ("region,2023,2024\nnorth,1,2\n", 1),
        ("region,1,2,3\nnorth,7,5,9\n", 1),
        ("region,2024-01-01,2024-02-01\nnorth,7,5\n", 1),
        ("name,10,total\nnorth,7,5\n", 1),
    ] {
        let chat = Chat::attached("a.csv", "", text).unwrap();
        assert_eq!(chat.value("user/a.csv").as_array().unwrap().len(), rows, "{text}");
        assert_eq!(chat.transcript().contains("read as data"), rows == text.lines().count(), "{text}");
    }
}

#[test]
fn a_file_that_cannot_be_used_is_refused_with_the_cause() {
    check_refused("a.csv", "a,b\n1,\"two\n3,4\n", &["line 2", "never closed"]);
    check_refused("a.csv", b"town\nYnys M\xf4n\n", &["UTF-8"]);
    check_refused("a.xlsx", "PK\x03\x04", &["damaged"]);
    check_refused("a.parquet", "PAR1", &["not Parquet"]);
    check_refused("a.txt", "", &["empty"]);
    check_refused("a.json", "{\n\"a\": }", &["line 2"]);
    check_refused("a.jsonl", "{}\n{", &["line 2"]);
}

#[test]
fn a_merged_label_is_in_each_of_its_rows_and_a_merged_number_in_one() {
    let mut workbook = rust_xlsxwriter::Workbook::new();
    let sheet = workbook.add_worksheet();
    sheet.write_row(0, 0, ["region", "budget", "spent"]).unwrap().write_column(1, 2, [10, 20, 5]).unwrap();
    sheet.merge_range(1, 0, 2, 0, "North", &Default::default()).unwrap();
    sheet.merge_range(1, 1, 2, 1, "", &Default::default()).unwrap().write(1, 1, 50).unwrap();
    let rows = json!([
        {"region": "North", "budget": 50, "spent": 10},
        {"region": "North", "budget": null, "spent": 20},
        {"region": null, "budget": null, "spent": 5},
    ]);
    assert_eq!(attach("a.xlsx", "", &workbook.save_to_buffer().unwrap()), Ok(rows.to_string()));
}

#[test]
fn a_file_of_no_known_kind_is_kept_as_it_is() {
    assert_eq!(attach("a.wav", "audio/wav", b"RIFF\0\xff"), Ok(r#""data:audio/wav;base64,UklGRgD/""#.into()));
}

#[test]
fn versions_keep_their_final_zeros_and_prices_stay_numbers() {
    let rows = json!([{"app version": "1.1", "price": 1.5}, {"app version": "1.10", "price": 2.25}]);
    check_table("app version,price\n1.1,1.5\n1.10,2.25\n", &rows);
    assert_eq!(Chat::attached("a.csv", "", "price\n1.10\n").unwrap().value("user/a.csv"), json!([{"price": 1.1}]));
}

#[test]
fn one_column_of_names_with_commas_keeps_its_heading() {
    check_table("name\nLloyd, Ann\nRees, Huw\n", &json!([{"name": "Lloyd, Ann"}, {"name": "Rees, Huw"}]));
    check_table("Staff\nlast,first\nRees,Huw\n", &json!([{"last": "Rees", "first": "Huw"}]));
}

proptest! {
    #![proptest_config(config(200))]

    /// Whole numbers are checked many at a time, and only a file with odd quotation marks goes through the parser.
    #[test]
    fn a_cell_among_many_whole_numbers_is_read_as_it_would_be_alone(
        cell in "[-019]{0,3}|NA|1\\.5|\"-?[01]\"",
        place in 0..400_usize,
        has_odd_quote: bool,
    ) {
        let label = if has_odd_quote { "\"a\"\"\"" } else { "a" };
        let read = |before: usize, after: usize| {
            let others = |count: usize| format!("{label},-10\n").repeat(count);
            let csv = format!("name,n\n{}b,{cell}\n{}", others(before), others(after));
            let rows: Vec<Value> = serde_json::from_str(&attach("n.csv", "text/csv", csv.as_bytes()).unwrap()).unwrap();
            assert_eq!(rows.len(), before + 1 + after);
            (rows[before]["n"].clone(), rows[0]["n"].clone())
        };
        let bare = cell.trim_matches('"');
        let expected = match serde_json::from_str::<Value>(bare) {
            Ok(number) => (number, json!(-10)),
            Err(_) if ["", "-", "--", "NA"].contains(&bare) => (Value::Null, json!(-10)),
            Err(_) => (json!(bare), json!("-10")),
        };
        prop_assert_eq!(read(1 + place, 399 - place), expected.clone());
        prop_assert_eq!(read(1, 0), expected);
    }
}
