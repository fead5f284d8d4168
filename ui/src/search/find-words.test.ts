import { expect, test } from "vitest";
import table from "../../../tests/core/words.json";
import { findWords } from "./find-words";

const FAR = "\nNothing of note.".repeat(60);

test.each([
  ["red plum", `A red thing.${FAR} The ▸red plum`],
  ["red plum", "A plum, red and ripe. A red, ripe plum. The ▸red plums"],
  ["ripe red plum", `A ripe one.${FAR} A red hat and a ▸plum, red.${FAR} A plum.`],
  ["red plum", `A ▸plum.${FAR} A red thing.`],
])("a search for %j goes to the phrase, or else to the most of its words (%#)", (query, text) => {
  expect(findWords(text.replace("▸", ""), query).best?.[0]).toBe(text.indexOf("▸"));
});

test.each([
  ["red plum", `Red, not bored.${FAR} Plums`, ["Red", "Plum"]],
  ['"CAFE" strasse lodz', "🌧 Cafe\u0301, Straße, Łódź", ["Cafe\u0301", "Straße", "Łódź"]],
  ["雨量 비가 c++", "今天雨量大 비가 C++", ["雨量", "비가", "C++"]],
  ["", "Anything", []],
])("a search for %j marks each of its words", (query, text, marked) => {
  expect(findWords(text, query).all.map((span) => text.slice(...span))).toEqual(marked);
});

test.each(table as [string, string, boolean][])("%j in %j is found as the server finds it", (query, text, isFound) => {
  expect(query.split(" ").every((word) => findWords(text, word).all.length > 0)).toBe(isFound);
});
