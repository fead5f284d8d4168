// `waybill ask`: what goes to which stream, and the exit status.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { request as httpRequest } from "node:http";
import { after, test } from "node:test";
import { forever, gate, listen, sendJson, until } from "../support/http.mjs";
import { structured } from "../support/mcp.mjs";
import { call } from "../support/model.mjs";
import { startProxy } from "../support/proxy.mjs";
import { binary, runWaybill, spawnBinary, tempDir } from "../support/waybill.mjs";
import { ask, closedUrl } from "./cli.mjs";
import { assertHas, assertLacks, said, startStack, table } from "./stack.mjs";

const tools = {
  find: () => structured({ rows: table(200) }),
  count: ({ rows }) => `${rows.length} rows`,
  erase: { annotations: { destructiveHint: true }, run: () => "Erased." },
};
const { model, mcp, server, newChat } = await startStack({ after }, { toolsets: { data: { tools } } });

const startAsking = (question, ...args) => spawnBinary("waybill", ["ask", question, "--url", server.url, ...args]);

/** Runs it on a terminal, and types `line` once `prompt` shows. */
async function askOnTerminal(question, prompt, line, { thread, meanwhile } = {}) {
  const onTerminal = "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))";
  const args = ["-c", onTerminal, binary("waybill"), "ask", question, "--url", server.url];
  if (thread) args.push("--thread", thread);
  const child = spawn(process.env.WAYBILL_PYTHON ?? "python3", args, { cwd: tempDir() });
  const closed = once(child, "close");
  let screen = "";
  child.stdout.on("data", (text) => (screen += text));
  await until(() => screen.includes(prompt))
    .then(meanwhile)
    .finally(() => child.stdin.write(`${line}\n`));
  const [code] = await closed;
  return { code, screen };
}

test("the answer goes to standard output, and calls and receipts to standard error", async () => {
  const { question } = model.script(call("find"), call("count", { rows: "@state:data/find/rows" }), "Deux cents é.");
  const { code, stdout, stderr } = await ask(server, question);
  assert.deepEqual({ code, stdout }, { code: 0, stdout: "Deux cents é.\n" });
  assert.match(stderr, /call: find.*data\/find\/rows.*call: count .*ok: 200 rows.*^thread: \S+$/ms);
});

test("the answer is printed as it comes", async () => {
  const rest = gate();
  const asking = startAsking(model.script({ text: ["First", rest, " last"] }).question);
  await until(() => asking.output.stdout === "First");
  rest.open();
  assert.equal((await asking.exited).stdout, "First last\n");
});

test("--thread continues the thread that it printed", async () => {
  const [, thread] = (await ask(server, "One")).stderr.match(/^thread: (.+)$/m);
  await ask(server, "Two", "--thread", thread);
  assert.deepEqual(said(model.requests.at(-1).messages), ["One", "OK.", "Two"]);
});

test("a later question is not sent the thread again", async (t) => {
  const streams = [];
  const proxy = await startProxy(server.url, async ({ path }, forward) => {
    const reply = await forward();
    if (path.endsWith("/runs")) streams.push(String(reply.body));
    return reply;
  });
  t.after(proxy.stop);
  await ask(server, model.script(call("find"), "The first answer.").question, "--thread", "lean");
  assert.equal((await ask(proxy, model.script("The second.").question, "--thread", "lean")).stdout, "The second.\n");
  assertLacks(streams[0], "The first answer.");
});

test("--json prints one event a line, and nothing else", async () => {
  const { code, stdout, stderr } = await ask(server, "Hello", "--json", "--thread", "a/b é?");
  const events = stdout.trimEnd().split("\n").map(JSON.parse);
  assert.deepEqual(
    [code, stderr, events[0].type, events[0].threadId, events.at(-1).type],
    [0, "", "RUN_STARTED", "a/b é?", "RUN_FINISHED"],
  );
});

test("the URL may be the site's, the API's or the page's with a thread", async () => {
  for (const path of ["/", "/api", "/api/runs", "/?thread=abc"]) {
    assert.equal((await ask({ url: server.url + path }, "Hello")).stdout, "OK.\n");
  }
});

test("a question needs no quotes, and an empty one or a URL with no scheme is named", async () => {
  await ask(server, "what", "is", "this");
  assert.deepEqual(said(model.requests.at(-1).messages), ["what is this"]);
  assertHas((await ask(server, " ")).stderr, "empty");
  assertHas((await ask({ url: new URL(server.url).host }, "Hello")).stderr, "http://");
});

test("a model cannot command the terminal", async () => {
  const { stdout } = await ask(server, model.script("a\u001b[2Jb\u0007\u009bc\rd").question);
  assert.equal(stdout, "a[2Jbcd\n");
});

test("a failed run exits with 1 and its code", async () => {
  for (const flags of [[], ["--json"]]) {
    const { code, stderr } = await ask(server, model.script({ status: 401 }).question, ...flags);
    assert.equal(code, 1);
    assertHas(stderr, "provider_auth");
  }
});

test("a refused request exits with 1 and the server's reason", async () => {
  const chat = newChat();
  const run = chat.begin({ text: ["Busy", forever] });
  await run.waitFor("TEXT_MESSAGE_CONTENT");
  const { code, stderr } = await ask(server, "Me too", "--thread", chat.threadId);
  assert.equal(code, 1);
  assertHas(stderr, "409 thread_busy");
  await chat.cancel(run.runId);
  await run.done;
});

test("with no server it says to start one", async () => {
  const { code, stderr } = await ask({ url: await closedUrl() }, "Hello");
  assert.equal(code, 1);
  assertHas(stderr, "waybill dev");
});

test("it sends WAYBILL_TOKEN, and asks for one on a 401", async (t) => {
  const seen = [];
  const gateway = await listen((request, response) => {
    seen.push(request.headers.authorization);
    sendJson(response, 401, { message: "Unauthorized" });
  });
  t.after(gateway.stop);
  const { stderr } = await runWaybill(["ask", "Hi"], { env: { WAYBILL_URL: gateway.url, WAYBILL_TOKEN: "5ecret\n" } });
  assert.deepEqual(seen, ["Bearer 5ecret"]);
  assertHas(stderr, "WAYBILL_TOKEN");
  assertLacks(stderr, "5ecret");
});

test("a stream that ends early is a failure", async (t) => {
  const cut = await listen((_, response) => response.end('data: {"type":"RUN_STARTED"}\n\n'));
  t.after(cut.stop);
  assert.equal((await ask(cut, "Hello")).code, 1);
});

test("a stream that breaks is attached to, and nothing is printed twice", async (t) => {
  const rest = gate();
  let cut;
  const proxy = await listen((request, response, body) => {
    const { method, headers } = request;
    cut ??= () => response.destroy();
    httpRequest(server.url + request.url, { method, headers: { "content-type": headers["content-type"] ?? "" } })
      .on("response", (answer) => answer.pipe(response.writeHead(answer.statusCode, answer.headers)))
      .end(body);
  });
  t.after(proxy.stop);
  const { question } = model.script(call("find"), { text: ["Half", rest, " and whole."] });
  const asking = spawnBinary("waybill", ["ask", question, "--url", proxy.url]);
  await until(() => asking.output.stdout);
  cut();
  rest.open();
  const { code } = await asking.exited;
  assert.deepEqual([code, asking.output.stdout], [0, "Half and whole.\n"], asking.output.stderr);
  assert.equal(asking.output.stderr.match(/call: find/g).length, 1);
});

test("a thread keeps the servers that its user has chosen", async () => {
  const chat = newChat();
  await chat.send(model.script("Hello.").question, { forwardedProps: { waybill: { toolsets: [] } } });
  const { stderr } = await ask(server, model.script(call("find"), "No.").question, "--thread", chat.threadId);
  assertHas(stderr, "refused: find was not run");
  assert.deepEqual((await chat.read()).toolsets, []);
});

test("Ctrl-C stops the run on the server too", async () => {
  const chat = newChat();
  const asking = startAsking(model.script({ text: ["Half", forever] }).question, "--thread", chat.threadId);
  await until(() => asking.output.stdout);
  await asking.kill("SIGINT");
  assert.equal((await asking.exited).code, 1);
  assert.equal((await chat.read()).lastRun.status, "cancelled");
});

for (const [output, next] of [
  ["stdout", { text: [" more", forever] }],
  ["stderr", call("find")],
]) {
  test(`a reader that leaves ${output} early, as head does, stops the run and causes no message`, async () => {
    const [chat, closed] = [newChat(), gate()];
    const { question } = model.script({ ...next, text: ["First", closed, ...(next.text ?? [])] }, { text: [forever] });
    const asking = startAsking(question, "--thread", chat.threadId);
    await until(() => asking.output.stdout === "First");
    await once(asking.child[output].destroy(), "close");
    closed.open();
    const { code, stderr } = await asking.exited;
    assert.deepEqual([code, stderr, (await chat.read()).lastRun.status], [1, "", "cancelled"]);
  });
}

test("with no terminal, a call that needs approval exits with 3 and a link to the thread", async () => {
  const { code, stderr } = await ask(server, model.script(call("erase")).question, "--thread", "waits");
  assert.deepEqual([code, mcp.data.callsTo("erase")], [3, []]);
  assertHas(stderr, `${server.url}/?thread=waits`);

  const next = await ask(server, "And another thing", "--thread", "waits");
  assert.equal(next.code, 3);
  assert.match(next.stderr, /was not asked.*\?thread=waits/s);
});

test("on a terminal it shows a call's arguments, and runs it only on a yes", async () => {
  for (const [line, calls] of [
    ["", 0],
    ["Y", 1],
  ]) {
    const { question } = model.script(call("erase", { what: "everything" }), "Over.");
    const { code, screen } = await askOnTerminal(question, "[y/N]", line);
    assert.deepEqual([code, mcp.data.callsTo("erase").length], [0, calls], screen);
    assert.match(screen, /everything.*\[y\/N\].*Over\./s);
  }
});

test("Ctrl-C at an approval leaves it open, whatever is typed afterwards", async () => {
  const [chat, before] = [newChat(), mcp.data.callsTo("erase").length];
  const { question } = model.script(call("erase"), "Over.");
  const { code, screen } = await askOnTerminal(question, "[y/N]", "\x03y", { thread: chat.threadId });
  assert.deepEqual([code, mcp.data.callsTo("erase").length], [3, before], screen);
  assert.equal((await chat.read()).interrupts.length, 1);
});

test("it says so if the thread has changed before the user answers", async () => {
  const chat = newChat();
  const options = { thread: chat.threadId, meanwhile: () => chat.request("DELETE") };
  const { code, screen } = await askOnTerminal(model.script(call("erase")).question, "[y/N]", "n", options);
  assert.equal(code, 1);
  assertHas(screen, "Your answer was not used");
});

test("on a terminal it puts the model's question, and passes the choice on", async () => {
  const options = ["Severn", "Dee"].map((label) => ({ label, value: label.toLowerCase() }));
  const script = model.script(call("interrupt", { question: "Which river?", options }), "Over.");
  const { code, screen } = await askOnTerminal(script.question, "[number]", "2");
  assert.equal(code, 0, screen);
  assertHas(screen, "2. Dee");
  assert.match(script.requests[1].messages.at(-1).content, /dee/i);
});
