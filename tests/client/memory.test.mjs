// Inputs of a few megabytes that would take a gigabyte as a tree, on each path by which they can arrive.
// Each test has a process of its own, whose peak has to fit a function of 256 MB, although it also holds the stores.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { userMessage } from "../support/client.mjs";
import { attachment, base64, withFiles } from "../support/files.mjs";
import { listen, sendJson, until } from "../support/http.mjs";
import { asWritten, dense, EXACT, toJson } from "../support/json.mjs";
import { declares, inputRequired, sendEvents, structured, text, unhinted } from "../support/mcp.mjs";
import { call } from "../support/model.mjs";
import { NEEDS_PROC, peakMegabytes } from "../support/process.mjs";
import { interruptsOf, PICK, post, resolved, toolMessage } from "./agui.mjs";
import { assertHas, assertLacks, offered, startStack } from "./stack.mjs";

const MB = 1_000_000;
const LARGE = dense(4 * MB);
const TRANSPORTS = {
  "as JSON": {},
  "on a stream": { protocol: "2025-06-18", sessions: true, replies: "sse" },
  "on a resumed stream": { protocol: "2025-11-25", sessions: true, replies: "resumed" },
  "over stdio": { stdio: true },
};

/** A test on a stack whose one toolset is `lab`. `options` are that toolset's, or a function that gives the stack's. */
function fits(title, options, check) {
  test(title, NEEDS_PROC, async (t) => {
    const stack = await startStack(t, typeof options === "function" ? await options(t) : withLab(options));
    await check({ ...stack, chat: stack.newChat() });
    const peak = peakMegabytes(stack.server.pid);
    t.diagnostic(`peak ${peak} MB: ${title}`);
    assert.ok(peak < 256, `the process took ${peak} MB`);
    assert.equal((await stack.newChat().turn("Still here.")).text, "Still here.");
  });
}
const withLab = (options) => ({ toolsets: { lab: { ...options, tools: { ping: () => "Pong.", ...options.tools } } } });

describe("a result", () => {
  const result = { content: [], structuredContent: { rows: dense(10 * MB), exact: asWritten(EXACT) } };
  for (const [how, transport] of Object.entries(TRANSPORTS)) {
    fits(`of 10 MB ${how} is stored whole`, { ...transport, tools: { large: () => result } }, async ({ chat }) => {
      assertHas((await chat.use(call("large"))).content, EXACT);
      assert.equal(chat.state.toolState["lab/large/rows"].bytes, 10 * MB + 3);
    });
  }

  const logins = Array.from({ length: 100_000 }, (_, at) => ({ password: `HUSH-${at.toString(36)}-${at}-hush` }));
  fits("with 100,000 secrets shows none", { tools: { logins: () => structured({ logins }) } }, async ({ chat }) => {
    const { status, run } = await chat.use(call("logins"));
    assert.equal(status, "ok");
    assertLacks([run.raw, await chat.value("lab/logins/logins")], "HUSH");
  });

  const view = {
    _meta: declares({ view: "ui://lab/view" }),
    run: ({ large }) => (large ? result : structured({ shown: true })),
  };
  fits("of 10 MB reaches a view whole", { tools: { view } }, async ({ chat }) => {
    await chat.use(call("view"));
    const reply = await chat.request("POST", "/views/call", {
      toolset: "lab",
      name: "view",
      arguments: { large: true },
    });
    assert.equal(reply.body.structuredContent.rows.length, 2.5 * MB + 1);
  });
});

describe("JSON that is nested 800 deep in JSON strings", () => {
  // With \u escapes a quotation mark grows by five characters at each level, where backslashes would double.
  const quote = (depth) => (depth === 0 ? '"' : `\\${"u005c".repeat(depth - 1)}u0022`);
  const depths = Array.from({ length: 800 }, (_, depth) => depth);
  const nested = [
    ...depths.map((depth) => `[${quote(depth)}`),
    '{"password":"HUSH-hush-1"}'.replaceAll('"', quote(800)),
    ...depths.toReversed().map((depth) => `${quote(depth)}]`),
  ].join("");

  fits("is taken as state, and hides its secret", {}, async ({ chat }) => {
    const { run } = await post(chat, { messages: [userMessage("Hello.")], state: { deep: asWritten(nested) } });
    assert.equal(run.outcome, "success");
    assertLacks(await chat.value("deep"), "HUSH");
  });

  fits("is taken as a tool's text, and hides its secret", { tools: { deep: () => nested } }, async ({ chat }) => {
    const { status, run } = await chat.use(call("deep"));
    assert.equal(status, "ok");
    assertLacks(
      [run.requests, await Promise.all(Object.keys(chat.state.toolState).map((key) => chat.value(key)))],
      "HUSH",
    );
  });
});

describe("a tool list", () => {
  const toolWith = (values) => ({
    inputSchema: { type: "object", properties: { of: { enum: values } } },
    run: () => "Ran.",
  });
  const many = (count, tool) => Object.fromEntries(Array.from({ length: count }, (_, at) => [`tool_${at}`, tool]));
  const heavy = toolWith(dense(80_000));

  for (const how of ["as JSON", "on a stream", "over stdio"]) {
    const options = { ...TRANSPORTS[how], tools: { huge: toolWith(dense(5 * MB)) } };
    fits(`with one tool of 5 MB ${how} loses only that tool`, options, async ({ server, chat }) => {
      const { toolsets, tools } = await server.get("/connections");
      assert.deepEqual([toolsets[0].status, tools.map(({ name }) => name)], ["ok", ["ping"]]);
      assertHas(toolsets[0].notes, "huge");
      const { content, run } = await chat.use(call("ping"));
      assert.deepEqual([content, offered(run.requests[0], "huge")], ["Pong.", undefined]);
    });
  }

  for (const [pages, pageSize] of Object.entries({ "one page": Infinity, "many pages": 1 })) {
    const options = () => ({
      ...withLab({ pageSize, tools: many(62, heavy) }),
      env: { PROVIDER_CONTEXT_TOKENS: "9000000" },
    });
    fits(`of 5 MB on ${pages} is offered whole`, options, async ({ server, chat }) => {
      // On a busy machine, the listing outlasts the wait of one request.
      await until(async () => (await server.get("/connections")).tools.length === 63);
      assert.equal((await chat.use(call("tool_61"))).content, "Ran.");
    });
  }

  const endless = { pageSize: 10, tools: many(2000, { description: "Long. ".repeat(25_000) }) };
  fits("of 300 MB on many pages is given up", endless, async ({ server, mcp }) => {
    assert.equal((await server.get("/connections")).toolsets[0].status, "unreachable");
    const cursors = mcp.lab.requests.map(({ params }) => Number(params?.cursor ?? 0));
    assert.ok(Math.max(...cursors) <= 110, "no page past 16 MB is asked for");
  });
});

describe("anything else from a server", () => {
  const notice = { method: "notifications/message", params: { level: "info", data: LARGE } };
  const error = { code: -1, message: "It broke.", data: LARGE };
  const tools = {
    noisy: (_, { id, response }) => sendEvents(response, notice, { id, result: text("Done.") }),
    fails: (_, { id, response }) => sendEvents(response, { id, error }),
    refuses: (_, { id, response }) => sendJson(response, 400, { jsonrpc: "2.0", id, error }),
    asks: () => inputRequired("Which?", { type: "object", properties: { of: { enum: LARGE } } }),
    shows: { _meta: declares({ view: "ui://lab/view" }), run: () => "Shown." },
  };
  const resources = { "ui://lab/view": { text: "<p>View</p>", _meta: { extra: LARGE } } };

  for (const how of ["on a stream", "over stdio"]) {
    const options = { ...TRANSPORTS[how], tools, resources };
    fits(`a large notification ${how} is dropped`, options, async ({ chat }) => {
      assert.equal((await chat.use(call("noisy"))).content, "Done.");
    });

    fits(`a large error ${how} keeps its message`, options, async ({ chat }) => {
      for (const tool of ["fails", "refuses"]) assertHas((await chat.use(call(tool))).content, "It broke.");
    });

    fits(`a large resource ${how} is served`, options, async ({ server }) => {
      assert.equal(await server.get("/views/lab/view"), "<p>View</p>");
    });
  }

  fits("a large question fails its call", { tools }, async ({ chat }) => {
    assert.equal((await chat.use(call("asks"))).status, "failed");
  });

  const greeting = { protocol: "2025-06-18", capabilities: { tools: {}, experimental: { extra: { LARGE } } } };
  fits("a large greeting is answered for", greeting, async ({ server }) => {
    assert.equal((await server.get("/connections")).toolsets[0].name, "lab");
  });

  const indexOf = (page) => async (t) => {
    const index = await listen(({ method }, response) =>
      method === "GET" ? sendJson(response, 200, page) : response.writeHead(405).end(),
    );
    t.after(index.stop);
    return { env: { MCP_URL: index.url } };
  };
  fits(
    "an index is read past a large field that is unknown",
    indexOf({ connections: {}, LARGE }),
    async ({ server }) => {
      assert.deepEqual((await server.get("/connections")).toolsets, []);
    },
  );
  fits(
    "a large index is refused, with the cause",
    indexOf({ connections: {}, toolsets: LARGE }),
    async ({ server }) => {
      assertHas(await server.get("/connections"), "index is too large");
    },
  );
});

describe("a large value from the client or the model", () => {
  const large = toJson({ rows: LARGE });

  fits("is taken as the arguments of a call in a posted history", {}, async ({ chat }) => {
    const toolCalls = [{ id: "c", type: "function", function: { name: "ping", arguments: large } }];
    const history = [userMessage("Earlier."), { id: "a", role: "assistant", toolCalls }, toolMessage("c", "Pong.")];
    assert.equal((await post(chat, { messages: [...history, userMessage("Hello.")] })).run.outcome, "success");
    assert.equal((await chat.read()).messages[1].toolCalls[0].function.arguments.length, large.length);
  });

  fits("is taken as a client tool's result", {}, async ({ chat, model }) => {
    const { last } = await chat.send(model.script(call("pick")).question, { tools: [PICK] });
    const messages = [toolMessage(last.outcome.pendingToolCallIds[0], large)];
    assert.equal((await post(chat, { messages, tools: [PICK] })).run.outcome, "success");
  });

  fits("is taken as an attached file, and passed on by handle", {}, async ({ chat, model, mcp }) => {
    const json = toJson(dense(3.5 * MB));
    const { question } = model.script(call("ping", { rows: "@state:user/rows.json" }), "Done.");
    await chat.send(withFiles(question, attachment("rows.json", "application/json", base64(json))));
    assert.ok(mcp.lab.calls[0].raw.includes(json));
  });

  const asking = { tools: { erase: unhinted(() => "Erased.") } };
  fits("waits for approval as the arguments that the model writes", asking, async ({ chat, mcp, model }) => {
    const { run } = await post(chat, { messages: [userMessage(model.script(call("erase", large)).question)] });
    assert.equal((await chat.read()).interrupts[0].metadata.argumentsText.length, large.length);
    await post(chat, { resume: [resolved(interruptsOf(run)[0], { approved: true })] });
    assert.ok(mcp.lab.calls[0].raw.includes(large));
  });

  fits("gets a result as the arguments that the model writes", {}, async ({ chat }) => {
    assert.equal((await chat.begin(call("ping", large), "Done.").done).results.length, 1);
  });
});
