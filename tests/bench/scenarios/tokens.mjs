// What a job costs in a model's tokens. The model is scripted, and takes the shortest right path that a subject allows.

import assert from "node:assert/strict";
import { getEncoding } from "js-tiktoken";
import { textOf } from "../../support/model.mjs";
import { Thread } from "../client.mjs";
import { CATALOGS, talk } from "../jobs.mjs";
import { atRest, sum } from "../meter.mjs";
import { installPeers } from "../subjects.mjs";

const WAYBILL = "Waybill";
const FLOOR = "Waybill's floor";
const ANSWER_TOKENS = 100;

/** `path` names the way in which it does a job. One that is `tuned` has its tool search or its code mode turned on. */
const ENTRANTS = {
  [WAYBILL]: { name: "functions", path: "waybill" },
  "mcp-toolsets-runtime": { name: "toolsets", path: "handles" },
  "Pydantic AI": { name: "pydantic" },
  CopilotKit: { name: "copilotkit" },
  LangGraph: { name: "langgraph" },
  "Pydantic AI, tuned": { name: "harness", path: "monty", tuned: true },
  "LangGraph, tuned": { name: "langgraph", path: "quickjs", tuned: true },
};

let encoding;
const encode = (text) => (encoding ??= getEncoding("o200k_base")).encode(text);
const callsOf = ({ tool_calls }) => (tool_calls ?? []).map(({ function: call }) => call.name + call.arguments);

/** As a provider lays a request out: the tools, and then each message's role, text and calls. */
function promptOf({ tools, messages }) {
  const parts = messages.flatMap((message) => [message.role, textOf(message), ...callsOf(message)]);
  return [...tools.map((tool) => JSON.stringify(tool.function)), ...parts].flatMap(encode);
}

const BUILT_IN = "inspect_state query_state run_script show interrupt delegate search_tools call_tool".split(" ");
const NEEDED_FOR = { search: "search_tools", code: "run_script" };

/** A request of Waybill's with no instructions, and with only the one built-in tool that a tuned peer has as well. */
function stripped({ tools, messages }, feature) {
  const isKept = ({ function: { name } }) => name === NEEDED_FOR[feature] || !BUILT_IN.includes(name);
  return { tools: tools.filter(isKept), messages: messages.filter(({ role }) => role !== "system") };
}

function sharedStart(one, other) {
  const differs = one.findIndex((token, at) => token !== other[at]);
  return differs < 0 ? one.length : differs;
}

/** The requests that the model got, and the calls that it wrote. */
async function takeTurn(thread, job, path) {
  const steps = job[path] ?? job.plain;
  // A peer may still hold the thread for a moment after its last event.
  await atRest(thread.subject);
  const { plan } = await thread.ask({ asks: job.asks, steps, tokens: ANSWER_TOKENS, requests: [] });
  const { messages } = plan.requests.at(-1);
  const turn = messages.slice(messages.findLastIndex(({ role }) => role === "user"));
  const read = turn.filter(({ role }) => role === "tool").map(textOf);
  const { title } = thread.subject;
  assert.equal(plan.requests.length, steps.length + 1, `${title} asked the model too often: ${job.asks}`);
  assert.ok(job.isAnswered(read.join("\n")), `${title} cannot answer "${job.asks}" from ${read.at(-1)?.slice(0, 600)}`);
  return { requests: plan.requests, written: steps.flat().map(({ tool, args }) => tool + JSON.stringify(args)) };
}

/** A cache can serve the start that a prompt shares with the one before it: at first, that of another chat. */
async function count(subject, job, path) {
  let before = await takeTurn(new Thread(subject), talk("Good day"));
  const thread = new Thread(subject);
  for (const turn of job.earlier ?? []) before = await takeTurn(thread, turn, path);
  const { requests, written } = await takeTurn(thread, job, path);
  const [first, ...prompts] = [before.requests.at(-1), ...requests].map(promptOf);
  const cached = prompts.map((prompt, at) => sharedStart(prompt, prompts[at - 1] ?? first));
  return { requests, input: prompts.flat().length, cached: sum(cached), output: written.flatMap(encode).length };
}

const geometricMean = (numbers) => Math.exp(sum(numbers.map(Math.log)) / numbers.length);

export async function tokens(bench) {
  const chosen = Object.entries(ENTRANTS).filter(([, { name }]) => bench.subjects.includes(name));
  installPeers(chosen.map(([, { name }]) => name));
  const input = bench.table("Input tokens for a job, over all its steps");
  const cached = bench.table("The share of them that a cache could serve, %");
  const output = bench.table("Output tokens in the job's calls");
  for (const { mcp, feature, jobs } of CATALOGS) {
    for (const [title, { name, path, tuned }] of chosen) {
      await bench.each([name], { mcp, env: tuned && { FEATURE: feature } }, async (subject) => {
        for (const [row, job] of Object.entries(jobs)) {
          const counted = await count(subject, job, path);
          input.add(row, title, counted.input);
          if (title === WAYBILL)
            input.add(row, FLOOR, counted.requests.flatMap((one) => promptOf(stripped(one, feature))).length);
          cached.add(row, title, Math.round((100 * counted.cached) / counted.input));
          if (counted.output > 0) output.add(row, title, counted.output);
        }
      });
    }
  }

  const peers = chosen.filter(([title]) => title !== WAYBILL);
  const defaults = peers.filter(([, { tuned }]) => !tuned);
  if (defaults.length === 0 || !input.columns.has(WAYBILL)) return;
  const lead = (row, among, own = WAYBILL) =>
    Math.min(...among.map(([title]) => input.median(row, title))) / input.median(row, own);
  const ratios = bench.table("Times fewer input tokens for Waybill");
  for (const [against, among] of Object.entries({
    "the best peer with its defaults": defaults,
    "the best peer": peers,
  })) {
    const [column, rows] = [`Than ${against}`, [...input.rows.keys()]];
    for (const row of rows) ratios.add(row, column, lead(row, among));
    const mean = geometricMean(rows.map((row) => lead(row, among)));
    ratios.add("Geometric mean", column, mean);
    bench.headline(
      "Input tokens for five jobs",
      among === peers ? `${against}, with search or code mode` : against,
      mean,
    );
    if (among === peers)
      bench.targets.atLeast("Input tokens over the five jobs, against the best peer on each", mean, 2, "x");
  }
  const atFloor = [...input.rows.keys()].map((row) => [row, lead(row, peers, FLOOR)]);
  for (const [row, ratio] of [...atFloor, ["Geometric mean", geometricMean(atFloor.map(([, ratio]) => ratio))]]) {
    ratios.add(row, "The same at Waybill's floor", ratio);
  }
  for (const row of ["A mean over 2,000 rows", "A tool for each of 50 rows"]) {
    bench.targets.atLeast(
      `${row}: input tokens, against the best peer with its defaults`,
      lead(row, defaults),
      10,
      "x",
    );
  }
}
