//! Seeded JSON values for the property tests.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;
use waybill_conversation::secret::{WITHHELD, is_secret};
use waybill_conversation::{Json, path};

pub fn config(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

fn name() -> impl Strategy<Value = String> {
    prop_oneof![4 => "[a-c/~@#. é\"\\\\\\[\\]0-9]{0,5}", 1 => Just("password".to_owned()),
        1 => Just("token_count".to_owned())]
}

pub fn value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        (-1e9..1e9_f64).prop_map(Value::from),
        "[a-z :,{}\\[\\]\"\\\\\n😀]{0,12}".prop_map(Value::from),
        // No long text holds another, or it would be withheld wherever that other is a secret.
        (0..6000_usize).prop_map(|length| format!("<{}>", "é".repeat(length)).into()),
    ];
    leaf.prop_recursive(4, 40, 6, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..6).prop_map(Value::from),
            prop::collection::vec((name(), inner), 0..6).prop_map(|fields| fields.into_iter().collect()),
        ]
    })
}

pub fn without_secrets(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(without_secrets).collect(),
        Value::Object(fields) => {
            let is_hidden = |name: &str, field: &Value| is_secret(name) && !field.is_null() && !field.is_boolean();
            fields
                .iter()
                .map(|(name, field)| {
                    (name.clone(), if is_hidden(name, field) { WITHHELD.into() } else { without_secrets(field) })
                })
                .collect()
        }
        other => other.clone(),
    }
}

/// The value and everything in it, each with its path.
pub fn parts(value: &Value) -> Vec<(String, &Value)> {
    let mut found = Vec::new();
    collect(value, "", &mut found);
    found
}

fn collect<'a>(value: &'a Value, at: &str, found: &mut Vec<(String, &'a Value)>) {
    found.push((at.into(), value));
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        collect(item, &format!("{at}[{index}]"), found);
    }
    for (name, field) in value.as_object().into_iter().flatten() {
        let mut at = at.to_owned();
        path::push_field(&mut at, name);
        collect(field, &at, found);
    }
}

pub fn parsed(text: &Json) -> Value {
    serde_json::from_str(text.get()).unwrap()
}
