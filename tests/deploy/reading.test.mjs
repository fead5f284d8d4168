// What the real get-state binary reads of a long log to find one value.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { startModel } from "../support/model.mjs";
import { rehearse } from "./support/rehearsal.mjs";

const TURNS = 45;
let model, aws, chat;

/** A turn that sends only its question, with `state`. */
async function turn(text, state, forwardedProps) {
  chat.agent.setMessages([]);
  chat.agent.setState(state);
  const run = await chat.send(text, { forwardedProps });
  assert.equal(run.outcome, "success");
  return run.input.messages[0].id;
}

async function read(key, query) {
  const from = aws.aws.calls.length;
  const value = await chat.value(key, query);
  const calls = aws.aws.calls.slice(from);
  const count = (wanted) => calls.filter(wanted).length;
  return {
    value,
    pages: count(({ operation }) => operation === "Query"),
    objects: count(({ service }) => service === "s3"),
  };
}

before(async () => {
  model = await startModel();
  const { PROVIDER_MODEL: ProviderModel, PROVIDER_BASE_URL: ProviderBaseUrl } = model.env;
  aws = await rehearse({ parameters: { ProviderModel, ProviderBaseUrl, DailyTokens: 0, ProviderContextTokens: 1e6 } });
  chat = aws.signIn().chat();
  await turn("The first.", { oldest: "kept", changing: 0 });
  await turn("This entry spills into the bucket. ".repeat(1000), { other: 1 });
  // These fill more than one page of the table.
  for (let at = 1; at <= TURNS; at++) await turn("Filler. ".repeat(3000), { changing: at });
});
after(() => Promise.all([aws.stop(), model.stop()]));

test("a recent value takes one page, and an old one reads no other key's objects", async () => {
  assert.deepEqual(await read("changing"), { value: TURNS, pages: 1, objects: 0 });
  assert.deepEqual(await read("oldest"), { value: "kept", pages: 2, objects: 0 });
  assert.deepEqual(await read("changing", "?seq=2"), { value: 0, pages: 2, objects: 0 });
  assert.deepEqual(await read("other"), { value: 1, pages: 2, objects: 1 });
  assert.equal((await chat.request("GET", "/state/absent")).status, 404);
});

test("an edit takes a value back, and one among very many keys is found", async () => {
  const many = Object.fromEntries(Array.from({ length: 150 }, (_, at) => [`key${at}`, at]));
  const replaced = await turn("To be replaced.", { ...many, changing: "replaced" });
  assert.deepEqual([await chat.value("key149"), await chat.value("changing")], [149, "replaced"]);
  const { seq } = (await chat.read()).state.changing;
  await turn("In its place.", {}, { waybill: { replaceFrom: replaced } });
  assert.deepEqual([await chat.value("changing"), await chat.value("changing", `?seq=${seq}`)], [TURNS, "replaced"]);
  assert.equal((await chat.request("GET", "/state/key149")).status, 404);
  aws.assertClean();
});
