import assert from "node:assert/strict";
import { once } from "node:events";
import { request as httpRequest } from "node:http";
import { after, describe, test } from "node:test";
import { text as readText } from "node:stream/consumers";
import { Chat, Run, userMessage } from "../support/client.mjs";
import { runWaybill, startWaybill } from "../support/waybill.mjs";
import { assertError, assertHas, assertLacks, runInput, startStack } from "./stack.mjs";

const LISTED = "https://app.example";
const { model, server, newChat } = await startStack({ after }, { env: { MCP_AGENT_API_CORS_ORIGINS: LISTED } });
const { port } = new URL(server.url);

async function assertNothingHappens(action) {
  const traces = async () => [(await server.get("/threads?limit=200")).threads.length, model.requests.length];
  const before = await traces();
  await action();
  assert.deepEqual(await traces(), before);
}

/** `fetch` will not set `Host`, nor leave the length out. The connection always goes to the server under test. */
async function raw(method, path, headers, body) {
  const request = httpRequest({ host: "127.0.0.1", port, method, path, headers, agent: false });
  const answered = once(request, "response");
  request.on("error", () => {});
  if (body) request.write(body);
  request.end();
  const [response] = await answered;
  const text = await readText(response);
  const isJson = response.headers["content-type"]?.includes("json");
  return { status: response.statusCode, headers: response.headers, text, body: isJson ? JSON.parse(text) : text };
}

describe("a malformed run is refused and stores nothing", () => {
  const bodies = {
    "an empty body": "",
    "broken JSON": '{"threadId": "t", ',
    "bytes that are not UTF-8": Buffer.from([0x7b, 0x22, 0xff, 0xfe, 0x22, 0x3a, 0x31, 0x7d]),
    "a JSON array": "[]",
    "JSON null": "null",
    "very deep nesting": JSON.stringify(runInput({ tools: [{ name: "t", parameters: "HERE" }] })).replace(
      '"HERE"',
      "[".repeat(1e5) + "]".repeat(1e5),
    ),
    "an empty thread id": runInput({ threadId: "" }),
    "a thread id of 201 characters": runInput({ threadId: "x".repeat(201) }),
    "a run id of 201 characters": runInput({ runId: "x".repeat(201) }),
    "a numeric thread id": runInput({ threadId: 7 }),
    "messages that are no list": runInput({ messages: "Hello" }),
    "a message with no role": runInput({ messages: [{ id: "1", content: "Hello" }] }),
    "a question that is a number": runInput({ messages: [userMessage(42)] }),
    "a resume that is no list": runInput({ resume: "yes" }),
  };
  for (const [name, body] of Object.entries(bodies)) {
    test(name, () =>
      assertNothingHappens(async () =>
        assertError(await server.request("POST", "/runs", body), 422, "invalid_request"),
      ),
    );
  }

  test("nothing to answer", () =>
    assertNothingHappens(async () => {
      const onlyAssistant = [{ id: "a", role: "assistant", content: "Hi" }];
      for (const messages of [[], [userMessage("")], [userMessage(" \n")], [userMessage([])], onlyAssistant]) {
        const input = runInput({ messages });
        const reply = await server.request("POST", "/runs", input);
        assert.equal(reply.status, 422, `${JSON.stringify(messages)}: ${reply.text}`);
        assertError(await newChat(input).request("GET"), 404, "not_found");
      }
    }));

  test("a body over the limit, whether or not its length is declared", () =>
    assertNothingHappens(async () => {
      const body = JSON.stringify(runInput({ messages: [userMessage("x".repeat(5_000_001))] }));
      assertError(await server.request("POST", "/runs", body), 413, "body_too_large");
      assertError(await raw("POST", "/api/runs", { "content-type": "application/json" }, body), 413, "body_too_large");
    }));

  test("and it leaves an existing thread as it was, and free", async () => {
    const chat = newChat();
    await chat.turn("Fine.");
    const before = [await chat.read(), await server.get("/threads")];
    const empty = runInput({ threadId: chat.threadId, messages: [] });
    assertError(await server.request("POST", "/runs", empty), 422, "nothing_to_run");
    assert.deepEqual([await chat.read(), await server.get("/threads")], before);
    await chat.turn("Still fine.");
  });
});

test("nulls and unknown fields in a run are tolerated", async () => {
  const nulls = { state: null, tools: null, context: null, forwardedProps: null, resume: null, parentRunId: null };
  const messages = [{ ...userMessage("Hello"), name: null, metadata: null, later: 1 }];
  const reply = await server.request("POST", "/runs", runInput({ ...nulls, messages, later: true }));
  assert.equal(Run.parse(reply.text).outcome, "success");
});

test("state and forwardedProps may be any JSON", async () => {
  for (const value of ["text", 7, [1], true, { waybill: "?" }]) {
    const reply = await server.request("POST", "/runs", runInput({ state: value, forwardedProps: value }));
    assert.equal(reply.status, 200, `${JSON.stringify(value)}: ${reply.text}`);
  }
});

test("unknown routes, methods and threads get errors in the usual shape", async () => {
  for (const path of ["/nothing", "/health/other", "/threads/x/other", "/views/nobody/clip", "/views/raster-ops/no"]) {
    assertError(await server.request("GET", path), 404, "not_found");
  }
  assertError(await server.request("GET", "/runs"), 405, "method_not_allowed");
  assertError(await server.request("PUT", "/threads/x", {}), 405, "method_not_allowed");
  const unknown = newChat();
  for (const below of ["", "/events", "/turns", "/state/key"]) {
    assertError(await unknown.request("GET", below), 404, "not_found");
  }
  assertError(await unknown.cancel("run"), 404, "not_found");
  assertError(await unknown.request("PATCH", "", { title: "Mine" }), 404, "not_found");
  assertError(await unknown.request("GET"), 404, "not_found");
});

test("bad parameters on the other routes are refused", async () => {
  const chat = newChat();
  await chat.turn("Fine.");
  for (const body of ["", "{", {}, { runId: 7 }]) {
    assertError(await chat.request("POST", "/cancel", body), 422, "invalid_request");
  }
  for (const body of ["{", {}, { title: 7 }, { title: " " }, { title: "x".repeat(500_000) }]) {
    assertError(await chat.request("PATCH", "", body), 422, "invalid_request");
  }
  for (const query of ["limit=many", "limit=-1", "cursor=nonsense"]) {
    assertError(await server.request("GET", `/threads?${query}`), 422, "invalid_request");
  }
  for (const path of ["/api/threads/%ff", "/api/threads/%", `/api/threads/${"x".repeat(3000)}`]) {
    assert.ok([404, 422].includes((await raw("GET", path)).status), path);
  }
});

describe("the local server", () => {
  const json = { "content-type": "application/json" };
  const start = (headers) => raw("POST", "/api/runs", { ...json, ...headers }, JSON.stringify(runInput()));

  test("refuses a page on another site, even one that avoids a preflight", () =>
    assertNothingHappens(async () => {
      const origins = ["https://other.example", "null", `${LISTED}.other.example`, `http://127.0.0.1:${+port + 1}`];
      for (const origin of origins) {
        assertError(await start({ origin }), 403, "forbidden_origin");
        assertError(await start({ origin, "content-type": "text/plain" }), 403, "forbidden_origin");
        const read = await raw("GET", "/api/threads", { origin });
        assert.deepEqual([read.status, read.headers["access-control-allow-origin"]], [403, undefined]);
      }
    }));

  test("refuses a foreign Host on every path", () =>
    assertNothingHappens(async () => {
      for (const host of [`other.example:${port}`, `localhost.other.example:${port}`, "127.0.0.1.other.example"]) {
        assertError(await start({ host, origin: `http://${host}` }), 403, "forbidden_host");
        for (const path of ["/api/threads", "/config.json", "/toolsets/terrain/mcp"]) {
          assert.equal((await raw("GET", path, { host })).status, 403, path);
        }
      }
    }));

  test("takes its own page, by address or as localhost", async () => {
    for (const host of [`127.0.0.1:${port}`, `localhost:${port}`]) {
      assert.equal((await start({ host, origin: `http://${host}` })).status, 200);
    }
  });

  test("takes a listed origin, with CORS headers on streams and errors alike", async () => {
    const preflight = await raw("OPTIONS", "/api/threads/x", {
      origin: LISTED,
      "access-control-request-method": "PATCH",
      "access-control-request-headers": "content-type,x-demo-token",
    });
    assert.ok(preflight.status < 300);
    assertHas(preflight.headers["access-control-allow-methods"], "PATCH");
    assertHas(preflight.headers["access-control-allow-headers"], "x-demo-token");
    const replies = [
      preflight,
      await start({ origin: LISTED }),
      await raw("GET", "/api/threads/x", { origin: LISTED }),
    ];
    for (const { headers } of replies) assert.equal(headers["access-control-allow-origin"], LISTED);
  });
});

describe("a bad setting stops start-up and names itself", () => {
  const dev = (options) => runWaybill(["dev", "--port", "0"], { ...options, limitMs: 20_000 });
  const settings = [
    ["PROVIDER_MODEL", "nobody:model"],
    ["PROVIDER_MODEL", "openai:"],
    ["PROVIDER_BASE_URL", "not a url"],
    ["MCP_URL", "not a url"],
    ["MCP_CONFIG", "missing.json"],
    ["MCP_AGENT_MAX_STEPS", "many"],
    ["MCP_AGENT_MAX_STEPS", "0"],
    ["MCP_AGENT_MAX_BODY_BYTES", "-1"],
    ["MCP_AGENT_TOOL_TIMEOUT_SECONDS", "NaN"],
    ["MCP_AGENT_RUN_SECONDS", "1e300"],
    ["MCP_AGENT_LEASE_SECONDS", "0"],
    ["MCP_AGENT_HEARTBEAT_SECONDS", "0"],
    ["MCP_AGENT_UI_CREDENTIALS", "cloud"],
  ];
  for (const [name, value] of settings) {
    test(`${name}=${value}`, async () => {
      const { code, stderr } = await dev({ env: { ...model.env, [name]: value } });
      assert.ok(code > 0, `exit code ${code}`);
      assertHas(stderr, name);
      assertLacks(stderr, "panicked");
      assertLacks(stderr, model.env.PROVIDER_API_KEY);
    });
  }

  const url = model.url;
  const configs = {
    "broken JSON": ["{", "mcp.json"],
    "a server with no address": [{ mcpServers: { lost: {} } }, "lost"],
    "an unknown approval rule": [{ mcpServers: { a: { url, approval: "sometimes" } } }, "approval"],
    "an unset variable": [{ mcpServers: { a: { url, headers: { "x-key": "${NOT_SET}" } } } }, "NOT_SET"],
  };
  for (const [name, [config, mention]] of Object.entries(configs)) {
    test(`mcp.json with ${name}`, async () => {
      const { code, stderr } = await dev({ files: { "mcp.json": config } });
      assert.ok(code > 0, `exit code ${code}`);
      assertHas(stderr, mention);
    });
  }

  test("a port that is taken", async () => {
    const { code, stderr } = await runWaybill(["dev", "--port", port], { limitMs: 20_000 });
    assert.ok(code > 0);
    assertHas(stderr, port);
  });
});

test("settings are read from .env, and the environment wins", async (t) => {
  const dotenv = Object.entries({ ...model.env, PROVIDER_API_KEY: "from-file" }).map((pair) => pair.join("="));
  const local = await startWaybill({ files: { ".env": dotenv.join("\n") }, env: { PROVIDER_API_KEY: "from-env" } });
  t.after(local.stop);
  const script = model.script("Configured.");
  assert.equal((await new Chat(local).send(script.question)).text, "Configured.");
  assert.equal(script.requests[0].headers.authorization, "Bearer from-env");
});
