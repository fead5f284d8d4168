//! What a search of chats finds, and the snippets that it gives.

use proptest::prelude::*;
use waybill_conversation::value::words::{Query, distinct, plain};

use crate::generate::config;

fn finds(query: &str, text: &str) -> bool {
    Query::new(query).unwrap().is_in(&[&distinct([text])])
}

/// The parts of the snippet that are marked.
fn marked(query: &str, text: &str) -> Vec<String> {
    let snippet = Query::new(query).unwrap().snippet(text);
    let units: Vec<_> = snippet.text.encode_utf16().collect();
    snippet.highlights.iter().map(|[from, to]| String::from_utf16(&units[*from..*to]).unwrap()).collect()
}

#[test]
fn an_answer_is_searched_as_it_is_shown() {
    let answer = "## Result\n**Un**believable, see [the report](https://example.com).\n\n| a | `b_c` |\n|--|--|\n| 1 | 2 |\n\n- x\n  - y";
    let snippet = Query::new("unbelievable").unwrap().snippet(&plain(answer));
    assert_eq!(
        (&*snippet.text, snippet.highlights),
        ("Result Unbelievable, see the report. a b_c 1 2 x y", vec![[7, 19]])
    );
}

#[test]
fn every_word_must_begin_a_word_whatever_its_case_and_accents() {
    // The page, which marks the words in a chat, is held to the same table.
    let table: Vec<(String, String, bool)> = serde_json::from_str(include_str!("words.json")).unwrap();
    for (query, text, is_found) in table {
        assert_eq!(finds(&query, &text), is_found, "{query} in {text}");
    }
}

#[test]
fn a_snippet_is_one_short_line_around_the_first_match() {
    let text = format!("{}\n😀 the Straße to Zu\u{308}rich {}", "before ".repeat(50), "after ".repeat(50));
    assert_eq!(marked("zurich strasse", &text), ["Straße", "Zu\u{308}rich"]);
    let snippet = Query::new("strasse").unwrap().snippet(&text).text;
    assert!(snippet.starts_with("…before") && snippet.ends_with('…') && snippet.len() < 220, "{snippet}");
    assert_eq!(marked("in inv", "Invoice"), ["Inv"]);
}

#[test]
fn a_search_of_too_many_words_is_refused() {
    assert!(Query::new(&"word ".repeat(21)).is_err());
}

proptest! {
    #![proptest_config(config(256))]

    #[test]
    fn the_kept_words_match_as_the_text_does_and_a_match_is_marked(
        text in "[a-cÉßﬁ天气😀\u{301}. \n]{0,120}",
        query in "[a-cesfi天😀]{1,2}",
    ) {
        let is_in_text = Query::new(&query).unwrap().count_in(&text) == 1;
        prop_assert_eq!(finds(&query, &text), is_in_text);
        prop_assert_eq!(!marked(&query, &text).is_empty(), is_in_text);
    }
}
