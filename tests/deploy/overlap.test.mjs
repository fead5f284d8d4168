// Writes that go on beside other work: a step's results beside the next model call, and a run's last entry beside the
// release of its thread. Each test holds such a write up, or fails it, and looks at the thread meanwhile.

import assert from "node:assert/strict";
import { after, afterEach, before, describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { gate, until } from "../support/http.mjs";
import { startMcp } from "../support/mcp.mjs";
import { call, startModel } from "../support/model.mjs";
import { rehearse } from "./support/rehearsal.mjs";
import { callTable, itemsOf, writesEntry } from "./support/table.mjs";

const lingering = gate();
let model, mcp, aws, user;

before(async () => {
  model = await startModel();
  mcp = await startMcp({ tools: { look: () => "A heron.", linger: () => lingering.then(() => "An egret.") } });
  aws = await rehearse({
    parameters: {
      ProviderModel: model.env.PROVIDER_MODEL,
      ProviderBaseUrl: model.env.PROVIDER_BASE_URL,
      McpUrl: mcp.url,
      LeaseSeconds: 4,
    },
  });
  user = aws.signIn();
});

afterEach(() => {
  aws.aws.intercept = undefined;
  assert.deepEqual([...aws.aws.denied, ...model.rejected], []);
});

after(() => Promise.all([aws.stop(), model.stop(), mcp.stop()]));

/** Holds every attempt to write an entry with this text, until it is told to `land` or to `fail`. */
function holdEntry(text) {
  const [arrived, decided] = [gate(), gate()];
  aws.aws.intercept = (write) => {
    if (!writesEntry(write) || !JSON.stringify(write.input).includes(text)) return;
    arrived.open();
    return decided.then((lands) => (lands ? write.proceed() : write.response.writeHead(400).end("{}")));
  };
  return { arrived, land: () => decided.open(true), fail: () => decided.open(false) };
}

const isStored = async (text) => JSON.stringify(await itemsOf(aws)).includes(text);
const said = ({ messages }) => messages.filter(({ role }) => role !== "activity").map(({ content }) => content);

describe("while a step's results are being stored", () => {
  async function begin(answer) {
    const [chat, script, write] = [user.chat(), model.script(call("look"), answer), holdEntry("A heron.")];
    const run = chat.start(script.question);
    await run.waitFor("TOOL_CALL_END");
    await until(() => script.requests.length === 2);
    return { chat, run, write };
  }

  test("the model is asked, but nothing that rests on them is shown or saved", async () => {
    const rest = gate();
    const { chat, run, write } = await begin({ text: ["It wades ", rest, "away."] });
    // The journal would have been written by now.
    await sleep(1300);
    assert.deepEqual([run.results, run.text, await isStored("It wades")], [[], "", false]);

    write.land();
    await run.waitFor("TEXT_MESSAGE_CONTENT");
    await until(() => isStored("It wades"));
    rest.open();
    assert.deepEqual([(await run.done).outcome, run.results[0].content], ["success", "A heron."]);
    assert.deepEqual(said(await chat.read()).slice(-2), ["A heron.", "It wades away."]);
  });

  test("if that fails, the client never hears of them or of the answer", async () => {
    const { chat, run, write } = await begin("It has flown.");
    write.fail();
    assert.deepEqual([(await run.done).outcome, run.results, run.text], ["storage_unavailable", [], ""]);
    const { messages, running } = await chat.read();
    assert.deepEqual([running, messages.at(-1).metadata.waybill.status], [false, "unknown"]);
    assert.equal(await isStored("It has flown"), false);
  });

  test("Stop keeps them", async () => {
    const { chat, run, write } = await begin({ text: [gate()] });
    assert.deepEqual((await chat.cancel(run.runId)).body, { cancelled: true });
    write.land();
    assert.deepEqual([(await run.done).outcome, run.results[0].content], ["cancelled", "A heron."]);
  });
});

test("after Stop, a result that still comes is not put to the model", async () => {
  const [chat, script] = [user.chat(), model.script(call("linger"), "Never said.")];
  const run = chat.start(script.question);
  await until(() => mcp.callsTo("linger").length === 1);
  assert.deepEqual((await chat.cancel(run.runId)).body, { cancelled: true });
  lingering.open();
  assert.deepEqual([(await run.done).outcome, script.requests.length], ["cancelled", 1]);
});

test("a write that the run waits for, and that fails, is reported as storage's failure", async () => {
  holdEntry('\\"began\\"').fail();
  const run = user.chat().start(model.script(call("look"), "Never said.").question);
  assert.equal((await run.done).outcome, "storage_unavailable");
});

describe("while the thread is free, and its run's last entry is still on its way", () => {
  async function begin(answer) {
    const [chat, write] = [user.chat(), holdEntry(answer)];
    const run = chat.start(model.script(answer).question);
    await write.arrived;
    await until(async () => (await itemsOf(aws)).some(({ id, writer }) => id?.S === chat.threadId && !writer));
    return { chat, run, write };
  }

  const askNext = (chat) => user.chat(chat.threadId).start(model.script("And then.").question);
  const isHeld = async (chat) => (await itemsOf(aws)).some(({ id, writer }) => id?.S === chat.threadId && writer);
  const found = async (word) => (await user.request("GET", `/threads?q=${word}`)).body.threads.length;

  test("the run is not over for its client, a reader or a follower, and the thread cannot be deleted", async () => {
    const { chat, run, write } = await begin("An otter.");
    const follower = user.chat(chat.threadId).startAttach();
    await follower.waitFor("RUN_STARTED");
    assert.equal((await chat.read()).running, true);
    assert.equal((await chat.request("DELETE")).status, 409);
    assert.deepEqual(run.of("RUN_FINISHED"), []);

    write.land();
    for (const { outcome, text } of await Promise.all([run.done, follower.done])) {
      assert.deepEqual([outcome, text], ["success", "An otter."]);
    }
    assert.equal((await chat.request("DELETE")).status, 200);
    assert.equal(await isStored("An otter."), false);
  });

  test("a search does not keep the thread's words without the answer's", async () => {
    const { run, write } = await begin("A kingfisher.");
    assert.equal(await found("kingfisher"), 0);
    write.land();
    await run.done;
    assert.equal(await found("kingfisher"), 1);
  });

  test("nor does one that has taken the run for dead", async () => {
    const { chat, write } = await begin("A grebe.");
    await aws.functions.PostRun.kill();
    await chat.idle();
    assert.equal(await found("grebe"), 0);
    write.land();
    await until(() => isStored("A grebe."));
    assert.equal(await found("grebe"), 1);
  });

  test("once it has landed the thread can be deleted, even if it is too long for its item", async () => {
    const chat = user.chat();
    await chat.start(model.script("Reeds. ".repeat(10_000)).question).done;
    assert.equal((await chat.request("DELETE")).status, 200);
  });

  test("if its reply is lost and the thread is deleted, its retry leaves nothing behind", async () => {
    const [chat, landed, deleted] = [user.chat(), gate(), gate()];
    aws.aws.intercept = (write) => {
      if (!writesEntry(write) || !JSON.stringify(write.input).includes("A coot.")) return;
      aws.aws.intercept = undefined;
      const lose = () => write.response.destroy();
      return callTable(aws, "PutItem", write.input)
        .then(landed.open)
        .then(() => deleted.then(lose));
    };
    const run = chat.start(model.script("A coot.").question);
    await landed;
    await until(async () => (await chat.request("DELETE")).status === 200);
    deleted.open();
    await run.done;
    assert.equal(await isStored("A coot."), false);
  });

  test("the next run waits for it", async () => {
    const { chat, run, write } = await begin("A dipper.");
    const next = askNext(chat);
    await until(() => isHeld(chat));
    assert.equal((await chat.read()).lastRun?.status, "running");
    write.land();
    assert.deepEqual([(await run.done).outcome, (await next.done).outcome], ["success", "success"]);
    const [, first, , second] = said(await chat.read());
    assert.deepEqual([first, second], ["A dipper.", "And then."]);
  });

  test("if it fails, the run reads as interrupted at once", async () => {
    const { chat, run, write } = await begin("A mink.");
    write.fail();
    assert.equal((await run.done).outcome, "storage_unavailable");
    const { running, lastRun } = await chat.read();
    assert.deepEqual([running, lastRun.code], [false, "run_interrupted"]);
    assert.equal((await askNext(chat).done).outcome, "success");
  });

  test("if it fails while the next run waits, that run goes on", async () => {
    const { chat, write } = await begin("A moorhen.");
    const next = askNext(chat);
    await until(() => isHeld(chat));
    write.fail();
    assert.equal((await next.done).outcome, "success");
    assert.equal(await isStored("A moorhen."), false);
  });

  test("if its process dies, the next run closes it once the lease would have run out", async () => {
    const { chat, write } = await begin("A vole.");
    await aws.functions.PostRun.kill();
    assert.equal((await askNext(chat).done).outcome, "success");
    const before = await chat.read();
    write.land();
    await sleep(200);
    assert.deepEqual(await chat.read(), before);
    assert.equal(await isStored("A vole."), false);
  });
});
