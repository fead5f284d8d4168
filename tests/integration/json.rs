//! JSON that stays text agrees with serde_json's tree.

use proptest::prelude::*;
use serde_json::{Value, json};
use waybill_conversation::json::MAX_TREE_VALUES;
use waybill_conversation::secret::Withheld;
use waybill_conversation::{Json, inspect, path};

use crate::generate::{config, parsed, parts, value, without_secrets};
use crate::threads::Log;

fn pretty(value: &Value) -> Json {
    Json::parse(format!("\r\n {value:#}\t")).unwrap()
}

/// The value, put together again from the parts that its text gives.
fn rebuilt(json: &Json) -> Json {
    match json {
        _ if json.is_array() => Json::array(json.items().map(|item| rebuilt(&item))),
        _ if json.is_object() => Json::object(json.fields().map(|(name, field)| (name, rebuilt(&field)))),
        leaf => leaf.clone(),
    }
}

proptest! {
    #![proptest_config(config(256))]

    #[test]
    fn a_value_has_the_same_parts_however_it_is_spaced(value in value()) {
        for json in [Json::of(&value), pretty(&value)] {
            prop_assert_eq!(rebuilt(&json), Json::of(&value));
            prop_assert_eq!(json.compact(), Json::of(&value));
            prop_assert_eq!(json.length(), value.as_array().map(Vec::len));
            prop_assert_eq!(json.string().map(String::from), value.as_str().map(String::from));
        }
    }

    #[test]
    fn scrubbing_changes_only_secrets_and_white_space(value in value()) {
        prop_assert_eq!(Withheld::default().scrub(&pretty(&value)), Json::of(&without_secrets(&value)));
    }

    #[test]
    fn every_part_of_a_value_has_a_path(value in value()) {
        for (at, part) in parts(&value) {
            prop_assert_eq!(&parsed(&path::select(&Json::of(&value), &at).unwrap()), part);
        }
    }

    #[test]
    fn a_search_meets_each_leaf_once_under_its_own_path(value in value()) {
        let (mut log, value) = (Log::asked(), without_secrets(&value));
        log.write("key", &value);
        let search = |pattern: &str| {
            let request = serde_json::from_value(json!({"key": "key", "pattern": pattern})).unwrap();
            inspect::plan(&log.thread, request).unwrap().answer(&log.values(), &|| false).text
        };
        let leaves: Vec<_> = parts(&value).into_iter().filter(|(_, part)| !part.is_array() && !part.is_object()).collect();
        let none = format!("No match in {} leaves", leaves.len());
        prop_assert!(search("ABSENT THROUGHOUT").starts_with(&none));
        let found = search("= (null|true|false)$");
        for (at, leaf) in leaves.iter().filter(|(_, leaf)| leaf.is_null() || leaf.is_boolean()).take(50) {
            let line = format!("{at} = {leaf}");
            prop_assert!(found.lines().any(|shown| shown == line), "{line} is not in {found}");
        }
    }
}

#[test]
fn depth_needs_no_stack() {
    let deep = Json::parse(format!(
        r#"{{"a":{}{{"password":"x"}}{},"b":1}}"#,
        r#"[{"k":"#.repeat(50_000),
        "}]".repeat(50_000)
    ));
    let clean = Withheld::default().scrub(&deep.unwrap());
    assert!(clean.get().contains(r#"{"password":"[withheld]"}"#));
    assert_eq!((clean.shape().as_str(), path::select(&clean, "b").unwrap().get()), ("object with 2 key(s)", "1"));
}

#[test]
fn a_tree_is_refused_by_its_values_and_not_by_its_names_or_bytes() {
    let with = |values: usize| Json::object((1..values).map(|at| (format!("[{at},"), Json::of("],["))));
    assert!(with(MAX_TREE_VALUES).fits_a_tree());
    assert!(with(MAX_TREE_VALUES + 1).read::<Value>().is_err());
}

#[test]
fn where_a_name_is_repeated_the_last_stands() {
    let json = Json::parse(r#"{"a": 1, "\u0061": 2, "b": {"a": 3}}"#).unwrap();
    assert_eq!(path::select(&json, "a").unwrap().get(), "2");
}

#[test]
fn a_secret_is_withheld_where_it_is_repeated_under_other_escapes() {
    let text =
        r#"{"password":"p\u0026ss/w\u00f6rd","dsn":"db://u:p&ss\/wörd@h","again":"\u0070&ss/wörd","half":"\ud83d"}"#;
    let clean = r#"{"password":"[withheld]","dsn":"db://u:[withheld]@h","again":"[withheld]","half":"\ud83d"}"#;
    assert_eq!(Withheld::default().scrub(&Json::parse(text).unwrap()).get(), clean);
}
