//! What a tool gets for a handle, and when a call is refused.

use proptest::prelude::*;
use serde_json::{Value, json};
use waybill_conversation::Status;
use waybill_conversation::prompt::trim;
use waybill_conversation::tools::Declarations;

use crate::chat::{Chat, assert_has, declared, table, tool, user};
use crate::generate::{config, harmless, parts};

fn area(name: &str) -> Value {
    json!({"name": name, "features": [{"geometry": {"at": [1, 2]}}, {"geometry": null}], "odd key": {"a.b": 7}})
}

/// Turn 1 has no value. `area` is Severn in turn 2, Wye and then Usk in turn 3, and Thames in turn 5.
fn rivers() -> Chat {
    let not_authored = Declarations { not_authored: vec!["aoi".into(), "mask".into()], ..Declarations::default() };
    let mut chat = Chat::with([declared("lab/clip", not_authored), tool("lab/grow", &[("from", "grown")])]);
    for names in [&["Severn"][..], &["Wye", "Usk"], &[], &["Thames"]] {
        chat.ask("Next.");
        names.iter().for_each(|name| chat.write("area", area(name)));
    }
    chat
}

#[track_caller]
fn check(written: Value, received: Value) {
    assert_eq!(rivers().take(json!({"it": written}))["it"], received);
}

/// The call is not made, and the model is told each of `parts`.
#[track_caller]
fn check_refused(tool: &str, arguments: Value, parts: &[&str]) {
    let mut chat = rivers();
    let before = chat.sent.len();
    let result = chat.call(tool, arguments);
    assert_eq!((result.status, chat.sent.len()), (Status::Refused, before), "{}", result.content);
    parts.iter().for_each(|part| assert_has(&result.content, part));
}

#[test]
fn a_handle_names_a_version_and_a_part() {
    check(json!("@state:area"), area("Thames"));
    check(json!(" @state:area"), area("Thames"));
    check(json!("@state:area#features[0].geometry.at[-1]"), json!(2));
    check(json!(r#"@state:area#["odd key"]["a.b"]"#), json!(7));
    check(json!("@state:area#name[0:2]"), json!("Th"));
    check(json!("@state:area@2#name"), json!("Severn"));
    check(json!("@state:area@4#name"), json!("Usk"));
    check(json!("@state:area@v2#name"), json!("Wye"));
    check(
        json!({"list": [1, {"at": "@state:area#name"}], "note": "mine"}),
        json!({"list": [1, {"at": "Thames"}], "note": "mine"}),
    );
}

#[test]
fn a_handle_is_a_whole_string_that_the_model_wrote() {
    check(json!("Write @state:<key> to pass it."), json!("Write @state:<key> to pass it."));
    check(json!({"@state:area": 1}), json!({"@state:area": 1}));
    let mut chat = rivers();
    assert_has(&chat.call("take", json!({"it": "See @state:area here."})).content, "inside a longer text");
    chat.write("note", json!({"see": "@state:area"}));
    assert_eq!(chat.take(json!({"it": "@state:note"}))["it"], json!({"see": "@state:area"}));
    assert_eq!(chat.take(json!(r#"{"it": "\u0040state:area#name"}"#))["it"], "Thames");
}

#[test]
fn the_rest_of_the_arguments_arrive_as_the_model_wrote_them() {
    let mut chat = rivers();
    chat.take(json!(r#"{"id": 123456789012345678901234567890, "of": [1.10, "@state:area#name", 12E3]}"#));
    assert_eq!(chat.last_sent(), r#"{"id":123456789012345678901234567890,"of":[1.10,"Thames",12E3]}"#);
}

#[test]
fn a_version_can_be_named_after_an_edit_has_replaced_it() {
    let mut chat = rivers();
    let first = chat.thread.turns[0].question.clone().unwrap();
    chat.post(&json!({"messages": [user("e", "Afresh")], "forwardedProps": {"waybill": {"replaceFrom": first.id}}}))
        .unwrap();
    assert_eq!(chat.call("take", json!({"it": "@state:area"})).status, Status::Refused);
    assert_eq!(chat.take(json!({"it": "@state:area@v1#name"}))["it"], "Severn");
}

#[test]
fn a_key_may_hold_any_character() {
    let keys = ["a/b/c", "with space", "größe/日本語", "me@example", "v@2", "v@v1", "no#1", "100%", "a.b[0]"];
    let mut chat = Chat::new();
    keys.iter().for_each(|key| chat.write(key, json!({"key": key})));
    for (seq, key) in (1..).zip(keys) {
        let forms = ["", "@1", &format!("@v{seq}"), "#key", "@1#key"].map(|end| format!("@state:{key}{end}"));
        assert_eq!(
            chat.take(json!({"all": forms}))["all"],
            json!([{"key": key}, {"key": key}, {"key": key}, key, key])
        );
    }
}

#[test]
fn a_value_says_where_each_input_came_from() {
    let mut chat = rivers();
    let result = chat.call("grow", json!({"from": {"list": [1, {"area": "@state:area@2"}]}, "by": 2}));
    let origin = &result.published["from"].origin;
    assert_eq!(json!(origin.inputs), json!({"from": "model", "by": "model", "from.list[1].area": "area"}));
    assert_eq!(json!(origin.sources), json!({"from.list[1].area": 1}));
    assert_has(
        &chat.call("take", json!({"it": "@state:grown"})).received["it"].display,
        "by, from written by the model",
    );
}

#[test]
fn a_handle_that_leads_nowhere_is_refused_with_its_place_and_what_there_is() {
    let nowhere = json!({"good": "@state:area", "request": {"area": "@state:nowhere"}});
    check_refused("take", nowhere, &["`request.area` is @state:nowhere", "- @state:area: object with 3 key(s)"]);
    for (end, cause) in [
        ("@0", "the turns so far are 1 to 5"),
        ("@999", "the turns so far are 1 to 5"),
        ("@1", "had not been written by then"),
        ("@v99", "no such version"),
        ("@-1", "does not exist"),
        ("@99999999999999999999999", "does not exist"),
        ("#nothing", "an object with the keys name, features, odd key"),
        ("#features[2]", "2 item(s)"),
        ("#name.x", "there stands str"),
        ("#features[", "not a path"),
        ("\n", "does not exist"),
    ] {
        check_refused("take", json!({"aoi": format!("@state:area{end}")}), &[cause]);
    }
    check_refused("take", json!({"aoi": "@state:"}), &["does not exist"]);
}

#[test]
fn broken_arguments_and_unknown_tools_are_refused() {
    check_refused("take", json!("{\"a\":"), &["not a JSON object"]);
    check_refused("take", json!([1]), &["not a JSON object"]);
    check_refused("take", json!(format!(r#"{{"a":{}"@state:area"{}}}"#, "[".repeat(200), "]".repeat(200))), &["deep"]);
    check_refused("nothing", json!({}), &["no tool of that name"]);
}

#[test]
fn an_argument_that_has_been_set_aside_is_still_the_models() {
    let mut chat = rivers();
    chat.call("clip", json!({"aoi": area("Invented")}));
    let (record, blobs) = waybill_conversation::prompt::trim::set_aside(&chat.thread, None, 2);
    chat.thread.apply(&record);
    chat.keep(blobs);
    let again = json!("@state:waybill/steps#[1].arguments.aoi");
    assert_has(&chat.call("clip", json!({"aoi": again})).content, "does not accept a value that the model wrote");
    assert_has(&chat.call("take", json!({"it": again})).received["it"].display, "written by the model");
}

#[test]
fn a_parameter_that_is_not_authored_takes_only_a_handle() {
    for aoi in [
        json!(null),
        json!({"type": "Polygon"}),
        json!("area"),
        json!({"inner": "@state:area"}),
        json!(["@state:area"]),
    ] {
        check_refused("clip", json!({"aoi": aoi}), &["`aoi`"]);
    }
    check_refused("clip", json!({}), &["`aoi` is missing"]);
    check_refused("clip", json!({"aoi": "@state:area", "mask": {}}), &["`mask`"]);
    check_refused("clip", json!(r#"{"aoi": "@state:area", "aoi": {}}"#), &["`aoi`"]);
    assert_eq!(rivers().call("clip", json!({"aoi": "@state:area"})).status, Status::Ok);
}

#[test]
fn of_steps_that_were_set_aside_such_a_parameter_takes_only_results() {
    let mut chat = rivers();
    chat.call("take", json!({"it": [{"result": "made up"}]}));
    let (record, blobs) = trim::set_aside(&chat.thread, None, chat.thread.steps_of(None).len());
    chat.keep(blobs);
    chat.append(vec![record]);
    for (path, status) in [
        ("", Status::Refused),
        ("#[-1].arguments", Status::Refused),
        ("#[-1].arguments.it[0].result", Status::Refused),
        ("#[-1].result", Status::Ok),
        (r#"#[-1]["result"]"#, Status::Ok),
    ] {
        let result = chat.call("clip", json!({"aoi": format!("@state:waybill/steps{path}")}));
        assert_eq!(result.status, status, "{path}: {}", result.content);
    }
}

#[test]
fn a_refusal_stays_short_however_many_keys_there_are() {
    let state: Value = (0..400).map(|n| (format!("a_rather_long_key_{n}"), table(1))).collect();
    let mut chat = Chat::empty([]);
    chat.post(&json!({"messages": [user("q", "Hi")], "state": state})).unwrap();
    assert!(chat.call("take", json!({"aoi": "@state:nowhere"})).content.len() < 12_000);
}

proptest! {
    #![proptest_config(config(96))]

    #[test]
    fn a_handle_gives_a_tool_exactly_the_stored_part(
        key in "[a-c/~@# é0-9]{1,8}",
        value in harmless(),
        pick in any::<prop::sample::Index>(),
    ) {
        let mut chat = Chat::new();
        chat.write(&key, value.clone());
        chat.ask("again");
        chat.write(&key, json!("newer"));
        let found = parts(&value);
        let (at, part) = pick.get(&found);
        let sent = chat.take(json!({"deep": [{"old": format!("@state:{key}@1#{at}")}], "new": format!("@state:{key}")}));
        prop_assert_eq!(sent, json!({"deep": [{"old": part}], "new": "newer"}));
    }
}
