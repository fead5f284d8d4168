// The servers under test. Each has `request`, `pids`, and `kill` and `start` for a cold start that keeps its data.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, statSync } from "node:fs";
import http from "node:http";
import { connect } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { listen } from "../support/http.mjs";
import { LambdaFunction, readPrelude, restEvent, serveInvoke, startStores } from "../support/lambda.mjs";
import { MODERN } from "../support/mcp.mjs";
import { behindTls } from "../support/tls.mjs";
import { repoRoot, startWaybill, tempDir } from "../support/waybill.mjs";
import { startTap } from "./tap.mjs";
import { startTools } from "./tools.mjs";

const HANG_MS = 120_000;
const JSON_AND_SSE = { "content-type": "application/json", accept: "text/event-stream" };
const agent = new http.Agent({ keepAlive: true, timeout: 2000 });

export function overHttp(url, method, body) {
  const sentAt = performance.now();
  return new Promise((resolve, reject) => {
    const options = { method, agent, headers: JSON_AND_SSE, signal: AbortSignal.timeout(HANG_MS) };
    const answered = (answer) => resolve({ status: answer.statusCode, body: answer, sentAt });
    http.request(url, options, answered).on("error", reject).end(body);
  });
}

const waybillEnv = (model) => ({
  PROVIDER_MODEL: "openai:bench",
  PROVIDER_BASE_URL: model.url,
  PROVIDER_API_KEY: "none",
});

const ROUTES = [
  ["post-run", /^POST \/runs/],
  ["get-state", /^GET \/threads\/[^/]+\/state\//],
  ["get-events", /^GET .*\/events/],
  ["get-turns", /^GET .*\/turns/],
  ["get-thread", /^GET \/threads\//],
  ["list-threads", /^GET \/threads/],
  ["patch-thread", /^PATCH/],
  ["delete-thread", /^DELETE \/threads/],
  ["get-approvals", /^GET \/approvals/],
  ["delete-approval", /^DELETE \/approvals/],
  ["post-cancel", /^POST .*\/cancel/],
  ["post-upload", /^POST .*\/uploads/],
  ["post-view-call", /^POST .*\/views\/call/],
  ["get-view", /^GET \/views/],
  ["get-connections", /^GET \/connections/],
  ["get-capabilities", /^GET \/capabilities/],
  ["get-health", /^GET \/health/],
];

export const functionNames = () => readdirSync(join(repoRoot, "functions"));

/** The compute function behind Lambda's Invoke API. `env` makes the other functions use it. */
async function startCompute() {
  const target = new LambdaFunction({ binary: "compute", memory: 2048 });
  const api = await listen((request, response, body) =>
    serveInvoke(() => target, request.url, Buffer.from(body), response),
  );
  return { target, stop: api.stop, env: { WAYBILL_COMPUTE_FUNCTION: "compute", AWS_ENDPOINT_URL_LAMBDA: api.url } };
}

/**
 * The function binaries, one process each, with `waybill stores` beside them. With `delayMs`, calls are counted.
 * With a `certificate`, the stores are behind TLS.
 * With `withCompute`, jobs go to the compute function as in a deployment, and not to their callers' own children.
 */
async function startFunctions({ model, tools, env, delayMs, certificate, withCompute }) {
  const compute = withCompute ? await startCompute() : undefined;
  const dataDir = tempDir();
  const stores = await startStores(dataDir);
  const tap = delayMs === undefined ? undefined : await startTap(stores.env.AWS_ENDPOINT_URL_DYNAMODB, delayMs);
  const front = certificate ? await behindTls(stores.env.AWS_ENDPOINT_URL_DYNAMODB, certificate) : tap;
  const settings = {
    ...stores.env,
    ...compute?.env,
    ...waybillEnv(model),
    MCP_CONFIG: join(tempDir({ "mcp.json": { mcpServers: { bench: { url: tools.url } } } }), "mcp.json"),
    // The budget is counted as in a deployment, but never runs out.
    MCP_AGENT_DAILY_TOKENS: "1000000000000",
    ...env,
  };
  const tapped = {
    ...settings,
    ...(front && { AWS_ENDPOINT_URL_DYNAMODB: front.url, AWS_ENDPOINT_URL_S3: front.url }),
  };
  const functionOf = (binary, env) => new LambdaFunction({ binary, env, timeoutSeconds: HANG_MS / 1000 });
  const functions = new Map(ROUTES.map(([binary]) => [binary, functionOf(binary, tapped)]));
  if (compute) functions.set("compute", compute.target);
  const pidsOf = (name) => [...functions.get(name).sandboxes].map(({ child }) => child.pid);
  const kill = () => Promise.all([...functions.values()].map((target) => target.kill()));

  return {
    tap,
    async request(method, url, body) {
      const target = functions.get(ROUTES.find(([, pattern]) => pattern.test(`${method} ${url}`))[0]);
      const event = restEvent({ method, url, body, headers: JSON_AND_SSE, claims: { sub: "bench" } });
      const payload = Buffer.from(JSON.stringify(event));
      // A process is free a moment after its last answer. An event sent sooner would start a second one.
      while ([...target.sandboxes].some(({ busy }) => busy)) await sleep(1);
      const sentAt = performance.now();
      const answer = await readPrelude(await target.invoke(payload));
      return { status: answer.statusCode, body: answer.body, sentAt };
    },
    /** Runs `build` with runs that go straight to the stores, which is quicker when nothing is being measured. */
    async untapped(build) {
      const [usual, direct] = [functions.get("post-run"), functionOf("post-run", settings)];
      functions.set("post-run", direct);
      const built = await build().finally(() => functions.set("post-run", usual));
      await direct.kill();
      return built;
    },
    /** A DynamoDB call of the benchmark's own, which is not counted. `input` is given the table's name. */
    async table(operation, input) {
      const { AWS_ENDPOINT_URL_DYNAMODB, AWS_ACCESS_KEY_ID, WAYBILL_TABLE } = stores.env;
      const headers = {
        "x-amz-target": `DynamoDB_20120810.${operation}`,
        authorization: `AWS4-HMAC-SHA256 Credential=${AWS_ACCESS_KEY_ID}/`,
      };
      const body = JSON.stringify(input(WAYBILL_TABLE));
      const answer = await fetch(AWS_ENDPOINT_URL_DYNAMODB, { method: "POST", headers, body });
      if (!answer.ok) throw new Error(`${operation} failed: ${await answer.text()}`);
      return answer.json();
    },
    async items() {
      const pages = [];
      do {
        const ExclusiveStartKey = pages.at(-1)?.LastEvaluatedKey;
        pages.push(await this.table("Scan", (TableName) => ({ TableName, ExclusiveStartKey })));
      } while (pages.at(-1).LastEvaluatedKey);
      return pages.flatMap(({ Items }) => Items);
    },
    /** The bytes of the table's items as JSON, and of the threads' objects. */
    async stored() {
      const inTable = JSON.stringify(await this.items()).length;
      const names = readdirSync(dataDir, { recursive: true }).filter((name) => name.includes("/threads/"));
      const files = names.map((name) => statSync(join(dataDir, name))).filter((file) => file.isFile());
      return { inTable, inBucket: files.reduce((bytes, { size }) => bytes + size, 0) };
    },
    logs: (name) => functions.get(name).logs,
    pids: () => [...functions.keys()].flatMap(pidsOf),
    pidsOf,
    kill,
    start() {},
    async stop() {
      await kill();
      front?.stop();
      await compute?.stop();
      await stores.stop();
    },
  };
}

async function startDev({ model, tools, env }) {
  const server = await startWaybill({
    env: { ...waybillEnv(model), ...env },
    mcpServers: { bench: { url: tools.url } },
  });
  let running = true;
  return {
    server,
    request: (method, path, body) => overHttp(server.api + path, method, body),
    pids: () => (running ? [server.pid] : []),
    kill: () => server.kill().then(() => (running = false)),
    start: () => server.restart().then(() => (running = true)),
    stop: server.stop,
  };
}

const PEERS_HOME = join(repoRoot, ".tools/peers");
const NO_TELEMETRY = {
  DO_NOT_TRACK: "1",
  COPILOTKIT_TELEMETRY_DISABLED: "true",
  LANGSMITH_TRACING: "false",
  FASTMCP_CHECK_FOR_UPDATES: "off",
  PYDANTIC_AI_NO_VERSION_CHECK: "1",
  PYDANTIC_AI_NO_BANNER: "1",
  AWS_EC2_METADATA_DISABLED: "true",
};

const peerProcesses = new Set();
process.on("exit", () => peerProcesses.forEach((child) => child.kill("SIGKILL")));

const accepts = (port) =>
  new Promise((resolve) => {
    const socket = connect(port, "127.0.0.1", () => resolve(Boolean(socket.end())));
    socket.on("error", () => resolve(false));
  });

async function startPeer({ model, tools, command, runs = "/runs", env: more }) {
  const { port, stop: freePort } = await listen(() => {});
  await freePort();
  const cwd = tempDir();
  const env = {
    ...NO_TELEMETRY,
    HOME: cwd,
    PORT: port,
    NODE_ENV: "production",
    MCP_URL: tools.url,
    OPENAI_BASE_URL: model.url,
    OPENAI_API_KEY: "none",
    PROVIDER_MODEL: "openai:bench",
    PROVIDER_API_KEY: "none",
    ...more,
  };
  let child;

  async function start() {
    const [program, ...args] = command(port);
    child = spawn(program, args, { cwd, env, stdio: ["ignore", "ignore", "pipe"] });
    peerProcesses.add(child);
    let log = "";
    child.stderr.on("data", (text) => (log = (log + text).slice(-2000)));
    for (const deadline = Date.now() + HANG_MS; !(await accepts(port)); await sleep(3)) {
      if (child.exitCode !== null || Date.now() > deadline) throw new Error(`${program} did not start: ${log}`);
    }
  }

  async function kill() {
    if (peerProcesses.delete(child) && child.kill("SIGKILL")) await once(child, "exit");
  }

  await start();
  const url = `http://127.0.0.1:${port}`;
  return {
    url,
    request: (method, _path, body) => overHttp(url + runs, method, body),
    pids: () => (peerProcesses.has(child) ? [child.pid] : []),
    kill,
    start,
    stop: kill,
  };
}

/** With `delayMs`, its checkpoints go to the embedded table, whose keys have other names. Otherwise they stay in memory. */
async function startLangGraph({ delayMs, env, ...options }) {
  if (delayMs === undefined) return startPeer({ env, ...options });
  const stores = await startStores();
  const tap = await startTap(stores.env.AWS_ENDPOINT_URL_DYNAMODB, delayMs, { PK: "pk", SK: "sk" });
  const { AWS_REGION, WAYBILL_TABLE } = stores.env;
  const table = { AWS_ENDPOINT_URL_DYNAMODB: tap.url, AWS_DEFAULT_REGION: AWS_REGION, TABLE: WAYBILL_TABLE };
  const peer = await startPeer({ env: { ...stores.env, ...table, ...env }, ...options });
  return { ...peer, tap, stop: () => peer.stop().then(tap.stop).then(stores.stop) };
}

const uvicorn = (peer, app) => (port) => [
  join(PEERS_HOME, peer, "bin/python"),
  ...["-m", "uvicorn", "--host", "127.0.0.1", "--port", port, "--log-level", "warning"],
  ...["--app-dir", join(repoRoot, "tests/bench/peers"), app],
];

/**
 * Each subject is given the newest revision of MCP that its client speaks, so none pays for a fallback. One that is
 * `apart` takes part only in the scenarios that name it.
 */
export const SUBJECTS = {
  functions: { title: "Functions", launch: startFunctions },
  delayed: { title: "Functions, 5 ms storage", launch: startFunctions, delayMs: 5 },
  dev: { title: "`waybill dev`", launch: startDev },
  toolsets: {
    title: "mcp-toolsets-runtime",
    peer: true,
    launch: startPeer,
    command: uvicorn("toolsets", "mcp_agent_api.app:app"),
  },
  pydantic: {
    title: "Pydantic AI",
    peer: true,
    launch: startPeer,
    command: uvicorn("pydantic", "pydantic_server:app"),
  },
  copilotkit: {
    title: "CopilotKit",
    peer: true,
    launch: startPeer,
    command: () => [process.execPath, join(PEERS_HOME, "copilotkit/copilotkit-server.mjs")],
    runs: "/api/agent/bench/run",
    protocol: "2025-11-25",
  },
  harness: {
    title: "Pydantic AI with its harness",
    peer: true,
    apart: true,
    launch: startPeer,
    command: uvicorn("harness", "pydantic_server:app"),
  },
  rig: {
    title: "Rig",
    peer: true,
    apart: true,
    launch: startPeer,
    command: () => [join(PEERS_HOME, "rig/release/rig-peer")],
    protocol: "2025-11-25",
  },
  relay: {
    title: "A bare relay",
    peer: true,
    apart: true,
    launch: (options) => startPeer({ ...options, env: { MODEL_ADDRESS: new URL(options.model.url).host } }),
    command: () => [join(PEERS_HOME, "rig/release/relay")],
  },
  langgraph: {
    title: "LangGraph",
    peer: true,
    apart: true,
    launch: startLangGraph,
    command: uvicorn("langgraph", "langgraph_server:app"),
    protocol: "2025-11-25",
  },
};

export function installPeers(names) {
  const peers = names.filter((name) => SUBJECTS[name].peer);
  execFileSync(join(repoRoot, "tests/bench/peers/install"), peers, { stdio: "inherit" });
}

/** Starts a subject with an MCP server of its own. `options` are `mcp`, `env`, `delayMs`, `certificate` and `withCompute`. */
export async function startSubject(name, model, { mcp, ...options } = {}) {
  const { launch, title, peer, protocol = MODERN, ...definition } = SUBJECTS[name];
  const tools = await startTools({ protocol, ...mcp });
  const subject = await launch({ ...definition, ...options, model, tools });
  return { ...subject, name, title, peer, model, tools, stop: () => subject.stop().then(tools.stop) };
}
