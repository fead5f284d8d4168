//! Rules of the pure core that are best read as examples.

use base64::Engine;
use serde_json::{Value, json};
use waybill_conversation::json::well_formed;
use waybill_conversation::secret::is_secret;
use waybill_conversation::step::{self, Action};
use waybill_conversation::tool::Declarations;
use waybill_conversation::{Status, Tools, attachment};

use crate::threads::{Log, structured, tool};

#[test]
fn the_last_word_of_a_name_says_whether_it_is_a_secret() {
    for name in [
        "api_key",
        "apiKey",
        "X-API-KEY",
        "accessToken",
        "client_secret",
        "PASSWORD",
        "password_hash",
        "token2",
        "private_key_pem",
    ] {
        assert!(is_secret(name), "{name}");
    }
    for name in [
        "token_count",
        "total_tokens",
        "next_page_token",
        "secret_name",
        "key",
        "monkey",
        "tokenizer",
        "password_policy",
    ] {
        assert!(!is_secret(name), "{name}");
    }
}

#[test]
fn only_a_surrogate_without_its_pair_is_replaced() {
    let mended = |text: &str| serde_json::from_slice::<String>(&well_formed(text.as_bytes())).unwrap();
    assert_eq!(mended(r#""a\ud83d""#), "a\u{fffd}");
    assert_eq!(mended(r#""\uD83D\uDE00 \ude00""#), "😀 \u{fffd}");
    assert_eq!(mended(r#""\\ud83d""#), r"\ud83d");
}

#[test]
fn a_call_waits_only_for_the_earlier_call_that_makes_its_value() {
    let make = tool(
        "make",
        Declarations { produces: [("area".into(), "set/make/area".into())].into(), ..Declarations::default() },
    );
    let tools = Tools::new([make.clone(), tool("take", Declarations::default())]);
    let mut log = Log::asked();
    log.reply(
        "",
        &[("make", json!({})), ("take", json!({"of": {"area": "@state:set/make/area"}})), ("take", json!({}))],
    );
    let ready = |log: &Log| {
        step::ready(&log.thread, &tools, |_| false).iter().map(|call| call.arguments.len()).collect::<Vec<_>>()
    };
    assert_eq!(ready(&log), [2, 2]);
    log.answer(&make, structured(&json!({"area": 1})));
    assert_eq!(ready(&log), [38, 2]);
}

#[test]
fn an_unknown_handle_is_refused_with_its_place_and_what_there_is() {
    let tools = Tools::new([tool("take", Declarations::default())]);
    let mut log = Log::asked();
    log.write("real", &json!([1, 2]));
    log.reply("", &[("take", json!({"request": {"area": "@state:nowhere"}}))]);
    let Action::Settle(result) = step::decide(&log.thread, &tools, log.thread.open_calls().next().unwrap()) else {
        panic!("the call was made")
    };
    assert_eq!(result.status, Status::Refused);
    assert!(
        result.content.contains("`request.area` is @state:nowhere")
            && result.content.contains("@state:real: 2 item(s)"),
        "{}",
        result.content
    );
}

fn table(text: &str) -> Result<Value, String> {
    let (base64, mut room) = (base64::engine::general_purpose::STANDARD.encode(text), attachment::MAX_TABLE_BYTES);
    let file = attachment::read(Some("t.csv"), "", &base64, &mut room)?;
    Ok(serde_json::from_str(file.value.get()).unwrap())
}

#[test]
fn a_table_reads_the_same_however_a_spreadsheet_saved_it() {
    let expected =
        json!([{"site": "Bala, north", "code": "007", "mm": 1.5}, {"site": "Usk", "code": "12", "mm": null}]);
    for text in [
        "site,code,mm\n\"Bala, north\",007,1.5\nUsk,12,\n",
        "\u{feff}site;code;mm\r\nBala, north;007;1,5\r\n;;\r\n\r\nUsk;12;\r\n",
        "sep=\t\nsite\tcode\tmm\t\nBala, north\t007\t1.5\t\nUsk\t12",
    ] {
        assert_eq!(table(text), Ok(expected.clone()), "{text:?}");
    }
}

#[test]
fn a_table_that_could_be_misread_is_refused_with_the_cause() {
    for (text, cause) in [
        ("Rainfall 2026\nsite,mm\nUsk,1\nBala,2\n", "no title above it"),
        ("site;mm\nUsk;1,500\n", "thousands"),
        ("town;people\nA;1.200\nB;35.000\n", "thousands"),
        ("mm,mm\n1,2\n", "two columns"),
        ("site,mm\n\"Usk,1\nBala,2\n", "never closed"),
    ] {
        assert!(table(text).is_err_and(|error| error.contains(cause)), "{text:?} gave {:?}", table(text));
    }
}
