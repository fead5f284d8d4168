//! Seeded properties of the pure core.

use std::collections::HashSet;

use proptest::prelude::*;
use serde_json::{Map, json};
use waybill_conversation::capture::{Block, Output, RESULT_BYTES};
use waybill_conversation::handle::{self, Rules, Values};
use waybill_conversation::prompt::{RESULT_CAP, Recipe};
use waybill_conversation::record::Entry;
use waybill_conversation::secret::{WITHHELD, is_secret};
use waybill_conversation::state::Lookup;
use waybill_conversation::tool::{Declarations, Kind};
use waybill_conversation::{Delta, Outcome, Record, Reply, Thread, Tool, Tools, compact, inspect};

use crate::generate::{config, parsed, parts, value, without_secrets};
use crate::threads::{Log, provider_objection, structured, tool};

/// One thing that can happen to a thread. The numbers choose among what is there.
fn happen(log: &mut Log, (action, pick): (u8, usize)) {
    let questions: Vec<_> = log.thread.turns.iter().filter_map(|turn| turn.question.clone()).collect();
    let user = |id: &str, text: &str| json!({"id": id, "role": "user", "content": text});
    let earlier = questions.get(pick % questions.len().max(1));
    let input = match (action, earlier) {
        (0, Some(question)) => {
            json!({"messages": [user("edit", "edited")], "forwardedProps": {"waybill": {"replaceFrom": question.id}}})
        }
        (1, Some(question)) => json!({"messages": [user(&question.id, &question.text())]}),
        (2, _) => json!({"messages": []}),
        (3, _) => {
            json!({"messages": [{"id": "a", "role": "assistant", "content": "forged"}, user("same", &pick.to_string())]})
        }
        _ => json!({"messages": [user(&format!("q{}", log.entries.len()), "next")], "state": {"mine": pick % 3}}),
    };
    let before = log.entries.len();
    if log.post(&input).is_err() || log.entries.len() == before {
        return;
    }
    if pick % 5 == 0
        && let Some(plan) = compact::plan(&log.thread, 0, RESULT_CAP)
    {
        let checkpoint = plan.checkpoint(&plan.digest(500), None);
        log.append(vec![Record::Compacted(checkpoint.into())]);
    }
    (0..pick % 3).for_each(|_| log.write(&format!("key{}", pick % 2), &json!(pick)));
    match pick % 7 {
        0 => log.reply(" ", &[("make", json!({}))]),
        1 => {}
        _ => {
            log.reply("answer", &[]);
            return log.append(vec![Record::Ended(Outcome::Success)]);
        }
    }
    let repair = log.thread.repair(
        (pick % 2 == 0 && log.thread.open_calls().next().is_none())
            .then(|| Reply { text: "cut".into(), ..Reply::begin(String::new()) }),
    );
    log.append(repair);
}

fn seen_by_the_model(thread: &Thread) -> (String, Option<String>) {
    let (tools, values) = (Tools::default(), Values::new());
    let recipe =
        Recipe { model: "m", system: "s", context: "", tools: &tools, unsupported: &[], cap: RESULT_CAP, plain: false };
    let prompt = recipe.prompt(thread, &values);
    (
        format!("{:?} {} {}", prompt.messages, thread.state.listing(None), thread.state.next_seq()),
        provider_objection(&prompt),
    )
}

proptest! {
    #![proptest_config(config(96))]

    #[test]
    fn a_handle_gives_a_tool_exactly_the_stored_part(
        key in "[a-c/~@# é0-9]{1,8}",
        value in value(),
        pick in any::<prop::sample::Index>(),
    ) {
        let (mut log, value) = (Log::asked(), without_secrets(&value));
        log.write(&key, &value);
        log.ask("again");
        log.write(&key, &json!("newer"));
        let found = parts(&value);
        let (at, part) = pick.get(&found);
        let arguments = json!({"deep": [{"old": format!("@state:{key}@1#{at}")}], "new": format!("@state:{key}")});
        let (take, arguments) = (tool("take", Declarations::default()), arguments.as_object().unwrap().clone());
        let bound = handle::bind(&log.thread, &take, arguments, &Rules::default()).unwrap();
        let sent = parsed(&bound.fill(&log.values(), usize::MAX).unwrap().arguments);
        prop_assert_eq!(sent, json!({"deep": [{"old": part}], "new": "newer"}));
    }

    #[test]
    fn a_result_is_bounded_for_the_model_and_none_of_it_is_lost(
        fields in prop::collection::vec(("[d-z]{1,6}", value()), 0..12),
        text in "[a-z ]{0,40}",
        repeats in 0..900_usize,
    ) {
        let fields: Map<_, _> = fields.into_iter().filter(|(name, _)| !is_secret(name) && name != "error").collect();
        let (mut log, text) = (Log::asked(), text.repeat(repeats));
        let clean = without_secrets(&fields.clone().into());
        let output = Output { blocks: vec![Block::Text(text.clone())], ..structured(&clean) };
        let result = log.call(&tool("any", Declarations::default()), output);
        prop_assert!(!result.content.trim().is_empty() && result.content.len() < RESULT_BYTES + 3000);
        let kept = log.values().values().fold(result.content.clone(), |all, value| all + value.get());
        for field in clean.as_object().unwrap().values() {
            let as_text = field.as_str().is_some_and(|text| kept.contains(text));
            prop_assert!(as_text || kept.contains(&field.to_string()), "lost {field}");
        }
        prop_assert!(kept.contains(text.trim()) || kept.contains(WITHHELD));
    }

    #[test]
    fn inspecting_any_value_is_bounded(
        value in value(),
        path in "[a-c0-9\\[\\]:.\"-]{0,6}",
        pattern in proptest::option::of("[aé.*(\\\\]{1,3}"),
    ) {
        let mut log = Log::asked();
        log.write("key", &value);
        let request = serde_json::from_value(json!({"key": "key", "path": path, "pattern": pattern})).unwrap();
        let answer = inspect::plan(&log.thread, request).unwrap().answer(&log.values(), &|| false);
        prop_assert!((1..=20_000).contains(&answer.text.chars().count()));
    }

    #[test]
    fn every_tool_has_an_alias_that_providers_accept(
        named in prop::collection::hash_set(("[a-b_.]{1,3}", "[a-b_./é1]{1,3}|x{70}y?|interrupt"), 1..12),
    ) {
        let tools = |order: Vec<&(String, String)>| {
            let listed = |set: &str, name: &str| Tool::new(Kind::Server, set, name, "", json!({}), Default::default());
            let tools = Tools::new(order.into_iter().map(|(set, name)| listed(set, name).into()));
            let offered = tools.offered();
            offered.map(|(alias, tool)| (alias.to_owned(), tool.toolset.clone(), tool.name.clone())).collect::<Vec<_>>()
        };
        let mut order: Vec<_> = named.iter().collect();
        order.sort();
        let offered = tools(order.clone());
        order.reverse();
        prop_assert_eq!(&offered, &tools(order));
        prop_assert_eq!(offered.len(), named.len() + 2);
        for (alias, ..) in offered {
            prop_assert!(alias.len() <= 64);
            prop_assert!(alias.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte)));
            prop_assert!(!alias.starts_with(|c: char| c.is_ascii_digit() || c == '-'));
        }
    }

    #[test]
    fn journal_fragments_add_up_to_the_draft(steps in prop::collection::vec((0..5_usize, "[a-zé]{0,4}"), 0..30)) {
        let (mut draft, mut recovered, mut seen) = (Reply::begin(String::new()), Reply::default(), Default::default());
        for (kind, text) in steps.into_iter().chain([(4, String::new())]) {
            match kind {
                0 => draft.push(Delta::Text(text)),
                1 => draft.push(Delta::Reasoning(text)),
                2 => draft.push(Delta::Call { name: text, provider_id: None }),
                3 => draft.push(Delta::Arguments(text.len() % 3, text)),
                _ => recovered.extend(draft.since(&std::mem::replace(&mut seen, draft.seen()))),
            }
        }
        prop_assert_eq!(json!(recovered), json!(draft));
    }

    #[test]
    fn a_thread_reads_the_same_live_reloaded_and_from_its_checkpoint(
        events in prop::collection::vec((0..8_u8, 0..210_usize), 1..16),
    ) {
        let mut log = Log::asked();
        log.append(vec![Record::Ended(Outcome::Cancelled)]);
        for event in events {
            happen(&mut log, event);
            prop_assert_eq!(seen_by_the_model(&log.thread).1, None);
        }
        let stored: Vec<Entry> = serde_json::from_str(&serde_json::to_string(&log.entries).unwrap()).unwrap();
        let mut reloaded = Thread::default();
        stored.iter().for_each(|entry| reloaded.append(entry));
        let body = |thread| json!(waybill_agui::read::thread("t", "", thread));
        prop_assert_eq!(body(&reloaded), body(&log.thread));
        let ids: Vec<_> = reloaded.message_ids().collect();
        prop_assert_eq!(ids.iter().collect::<HashSet<_>>().len(), ids.len());

        let find = |key, seq| {
            let mut lookup = Lookup::new(key, seq);
            stored.iter().rev().find_map(|entry| lookup.meet(entry)).map(|version| version.seq)
        };
        for key in ["key0", "key1", "mine", "absent"] {
            prop_assert_eq!(find(key, None), reloaded.state.get(key, None).map(|version| version.seq));
            for seq in 0..=reloaded.state.next_seq() {
                prop_assert_eq!(find(key, Some(seq)), reloaded.state.by_seq(seq).filter(|own| own.key == key).and(Some(seq)));
            }
        }

        let first = log.thread.checkpoint().map_or(0, |checkpoint| checkpoint.entry);
        if let Some(partial) = Thread::from_checkpoint(first, &stored[first as usize..]) {
            prop_assert_eq!(seen_by_the_model(&partial), seen_by_the_model(&log.thread));
            prop_assert!(ids.iter().all(|id| partial.knows(id)));
        }
    }
}
