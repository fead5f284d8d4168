// What Waybill and the peers can all do, asked by a stock client. The subjects take turns within each round, so a
// change in the machine's speed falls on all of them.

import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { Thread } from "../client.mjs";
import { cpuClock, measure, measureCold, memory, times } from "../meter.mjs";
import { markdown, median, spread, Table } from "../report.mjs";
import { overHttp, SUBJECTS } from "../subjects.mjs";
import { GAUGE, survey } from "../tools.mjs";

const START = "Process start to first complete run, ms";
const MEMORY = "Memory after that run, MiB";
const DELAY = "Delay added before the first token, ms";
const BURST = "CPU per token in a burst of 2,000, µs";
const PACED = "CPU per token at 50 a second, µs";
const TOOL_TURN = "CPU for a turn with one tool call, ms";

/** How many times better than the best peer a subject should be. */
const WANTED = {
  [START]: { functions: 70, dev: 10 },
  [MEMORY]: { functions: 9, dev: 3 },
  [DELAY]: { functions: 2, delayed: 1, dev: 1 },
  [BURST]: { functions: 10, dev: 5 },
  [PACED]: { functions: 10, dev: 5 },
  [TOOL_TURN]: { functions: 5, dev: 2 },
};

/** The rows that the chart has, by subject, with their labels there. */
const HEADLINES = {
  functions: {
    [START]: "Process start to first complete run",
    [MEMORY]: "Memory after that run",
    [PACED]: "CPU per token at 50 a second",
    [TOOL_TURN]: "CPU for a turn with one tool call",
  },
  delayed: { [DELAY]: "Delay before the first token, with 5 ms storage" },
};

/** Figures for which less is better. */
export class Comparison {
  /** `against` names the peers in the titles. `wanted` and `headlines` are by row and by subject. */
  constructor(bench, { against = "the best peer", title = "the peers", wanted = WANTED, headlines = HEADLINES } = {}) {
    Object.assign(this, { bench, against, wanted, headlines, table: new Table(`Waybill and ${title}`) });
  }

  add(subject, figures) {
    for (const [row, sample] of Object.entries(figures)) this.table.add(row, subject.title, sample);
  }

  /** The figures, and their ratios to the best peer's. The spread of a ratio is over the rounds. */
  finish() {
    const { table, against, wanted, headlines } = this;
    const measured = Object.entries(SUBJECTS).filter(([, { title }]) => table.columns.has(title));
    const [peers, own] = [measured.filter(([, { peer }]) => peer), measured.filter(([, { peer }]) => !peer)];
    table.columns = new Map(measured.map(([, { title }]) => [title, false]));
    if (peers.length === 0 || own.length === 0) return [table];

    const rows = [...table.rows.keys()].map((row) => {
      const titles = peers.map(([, { title }]) => title);
      const [best] = titles.sort((a, b) => table.median(row, a) - table.median(row, b));
      const ratios = own.map(([name, { title }]) => {
        const ratio = table.median(row, best) / table.median(row, title);
        if (Number.isNaN(ratio)) return "";
        const what = row.replace(/, \S+$/, "");
        if (wanted[row]?.[name])
          this.bench.targets.atLeast(`${title} against ${against}: ${what}`, ratio, wanted[row][name], "x");
        if (headlines[name]?.[row]) this.bench.headline(headlines[name][row], `${best}, ${against}`, ratio);
        const byRound = table.samples(row, title).map((sample, round) => table.samples(row, best)[round] / sample);
        return spread(byRound, "x", ratio);
      });
      return [row.replace(/, \S+$/, ""), best, ...ratios];
    });
    const header = ["", "Best peer", ...own.map(([, { title }]) => title)];
    return [markdown(`Times better than ${against}`, header, rows), table];
  }
}

const ask = (subject, plan) => new Thread(subject).ask(plan);

/** Runs `sample` on each subject in each round, after `warmUp`, which gives a JIT compiler its chance. */
async function compare(bench, { warmUp, rounds = bench.rounds }, sample) {
  const subjects = await bench.everyone();
  for (const subject of subjects) await warmUp(subject);
  await times(rounds, async () => {
    for (const subject of subjects) bench.comparison.add(subject, await sample(subject));
  });
}

export async function start(bench) {
  await compare(bench, { warmUp: ask }, async (subject) => {
    const { wallMs, cpuMs } = await measureCold(subject, () => ask(subject));
    return { [START]: wallMs, "CPU for that start, ms": cpuMs, [MEMORY]: memory(subject) };
  });
}

/** The time to the first token, less the time that the model held the request. */
const transit = ({ sentAt, firstTokenAt, plan }) => firstTokenAt - sentAt - (plan.spokeAt - plan.heardAt);

async function askModelDirectly(model) {
  const plan = model.plan();
  const body = JSON.stringify({ messages: [{ role: "user", content: plan.question }] });
  const answer = await overHttp(`${model.url}/chat/completions`, "POST", body);
  const firstTokenAt = performance.now();
  await answer.body.toArray();
  return { sentAt: answer.sentAt, firstTokenAt, plan };
}

export async function firstToken(bench) {
  const count = bench.size(20);
  const direct = median((await times(200, () => askModelDirectly(bench.model))).map(transit));
  const delay = async (subject, runs, plan) =>
    median((await times(runs, () => measure(subject, () => ask(subject, plan)))).map(transit)) - direct;
  await compare(bench, { warmUp: (subject) => times(2 * count, () => ask(subject)) }, async (subject) => ({
    [DELAY]: await delay(subject, count),
    "The same if the model takes 30 ms, ms": await delay(subject, 5, { thinkMs: 30 }),
  }));
}

/** The whole run is counted, storage included. */
export async function burst(bench) {
  const [runs, tokens] = [2, bench.size(2000)];
  const batch = (subject) => times(runs, () => ask(subject, { tokens }));
  await compare(bench, { warmUp: batch }, async (subject) => {
    const { cpuMs } = await measure(subject, () => batch(subject));
    return { [BURST]: (1000 * cpuMs) / runs / tokens };
  });
}

/** A sample is one second from the middle of a run, which holds one journal write. */
export async function pacedCpu(subject, perSecond, { run = ask, seconds = 1 } = {}) {
  const [lead, counted] = [Math.ceil(perSecond / 5), perSecond * seconds];
  let cpu, cpuMs;
  const onToken = (at) => {
    if (at === lead) cpu = cpuClock(subject);
    if (at === lead + counted) cpuMs = cpu();
  };
  await run(subject, { tokens: lead + counted + 1, gapMs: 1000 / perSecond, onToken });
  return (1000 * cpuMs) / counted;
}

/** At 15 a second, Waybill merges nothing. */
export async function paced(bench) {
  await compare(bench, { warmUp: (subject) => ask(subject, { tokens: 300, gapMs: 1 }) }, async (subject) => ({
    [PACED]: await pacedCpu(subject, 50),
    "CPU per token at 15 a second, µs": await pacedCpu(subject, 15),
  }));
}

export async function toolTurn(bench) {
  const turns = bench.size(20);
  const batch = (subject) => times(turns, () => ask(subject, { calls: [GAUGE] }));
  await compare(bench, { warmUp: batch }, async (subject) => {
    const before = subject.tools.calls();
    const { cpuMs, wallMs } = await measure(subject, () => batch(subject));
    assert.equal(subject.tools.calls() - before, turns, `${subject.title} did not call the tool once a turn`);
    return { [TOOL_TURN]: cpuMs / turns, "Time for that turn, ms": wallMs / turns };
  });
}

/** The same figures beside a server in Rust. It is kept apart, since it is put together here and is nobody's product. */
export async function rustPeer(bench) {
  const headlines = { functions: { [START]: HEADLINES.functions[START], [PACED]: HEADLINES.functions[PACED] } };
  const against = "a Rust server that stores nothing";
  const comparison = new Comparison(bench, { against, title: "Rig", wanted: {}, headlines });
  await bench.together(["functions", "delayed", "rig"], async (subjects) => {
    const apart = Object.assign(Object.create(bench), { comparison, everyone: () => subjects });
    for (const scenario of [start, firstToken, burst, paced, toolTurn]) await scenario(apart);
  });
  bench.sections.push(...comparison.finish());
}

export async function largeResult(bench) {
  const [client, before, after] = [
    "To the client for a 500 kB result, kB",
    "CPU for a turn before a 5 MB result, ms",
    "CPU for a turn after it, ms",
  ];
  await compare(bench, { warmUp: ask, rounds: Math.min(3, bench.rounds) }, async (subject) => {
    const { clientKB, promptKB } = await ask(subject, { calls: [survey(500_000)] });
    const thread = new Thread(subject);
    const turn = async () => {
      const turns = await times(subject.peer ? 3 : 9, () => measure(subject, () => thread.ask()));
      return median(turns.map(({ cpuMs }) => cpuMs));
    };
    await thread.ask({ calls: [GAUGE] });
    const cpuBefore = await turn();
    await thread.ask({ calls: [survey(bench.size(5_000_000))] });
    return { [client]: clientKB, "To the model for it, kB": promptKB, [before]: cpuBefore, [after]: await turn() };
  });
  const of = (row) => bench.comparison.table.median(row, SUBJECTS.functions.title);
  bench.targets.atMost("To the client for a 500 kB result", of(client), 3, " kB");
  // The aim is no change. The margin is for noise, and for the thread being ten turns longer.
  bench.targets.atMost("CPU for a turn after a 5 MB result, against before it", of(after) / of(before), 1.25, "x");
}

/** Two seconds of tokens for each. Lambda gives every run a process of its own, so the functions are left out. */
export async function concurrent(bench) {
  const runs = bench.size(200);
  const table = bench.table("200 runs at once, each of 100 tokens in 2 s");
  for (const subject of (await bench.everyone()).filter(({ name, peer }) => peer || name === "dev")) {
    await subject.kill().then(subject.start);
    await times(5, () => ask(subject, { tokens: 100 }));
    await sleep(100);
    const all = () => Promise.allSettled(Array.from({ length: runs }, () => ask(subject, { tokens: 100, gapMs: 20 })));
    const measured = await measure(subject, async () => ({ outcomes: await all() }));
    const whole = measured.outcomes.map(({ value }) => value).filter(Boolean);
    table.add(subject.title, "Whole answers", whole.length);
    table.record(subject.title, measured, ["wallMs", "cpuMs", "peakMiB"]);
    whole.forEach((run) => table.add(subject.title, "First token, ms", run.firstTokenAt - run.sentAt));
    if (subject.peer) continue;
    bench.targets.atLeast("Whole answers of 200 runs at once on `waybill dev`", whole.length, runs);
    assert.ifError(measured.outcomes.find(({ reason }) => reason)?.reason);
  }
}
