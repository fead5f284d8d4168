// Beside a peer that also stores every turn: LangGraph with its DynamoDB checkpointer, on the same embedded table.

import assert from "node:assert/strict";
import { Thread } from "../client.mjs";
import { measure, times } from "../meter.mjs";
import { median } from "../report.mjs";
import { installPeers, startSubject } from "../subjects.mjs";
import { GAUGE } from "../tools.mjs";

const FIELDS = ["wallMs", "cpuMs", "storageRounds", "storageCalls", "storageKB"];
const [WAYBILL, LANGGRAPH] = ["Waybill", "LangGraph"];
const ENTRANTS = {
  [WAYBILL]: ["delayed"],
  [LANGGRAPH]: ["langgraph", { delayMs: 5 }],
  "LangGraph, saving only at a run's end": ["langgraph", { delayMs: 5, env: { DURABILITY: "exit" } }],
};

/** The second and third turns of a new thread, from a stock client. */
async function sample(subject, pace) {
  const thread = new Thread(subject);
  await thread.ask();
  const plain = await measure(subject, () => thread.ask(pace));
  const before = subject.tools.calls();
  const tool = await measure(subject, () => thread.ask({ ...pace, calls: [GAUGE] }));
  assert.equal(subject.tools.calls() - before, 1, `${subject.title} did not call the tool once`);
  return { plain, tool };
}

/** What is stored while the model thinks keeps nobody waiting. The rest shows as the time that the 5 ms add to a turn. */
async function waitedFor(bench) {
  const table = bench.table("Storage delays that a turn waits for, if the model takes 30 ms");
  const wallMs = async (delayMs) => {
    const subject = await startSubject("delayed", bench.model, { delayMs });
    const samples = await times(3 + 2 * bench.rounds, () => sample(subject, { thinkMs: 30 })).finally(subject.stop);
    return (kind) => median(samples.slice(3).map((turns) => turns[kind].wallMs));
  };
  const [near, far] = [await wallMs(0), await wallMs(5)];
  table.add(WAYBILL, "A plain turn", (far("plain") - near("plain")) / 5);
  table.add(WAYBILL, "With a tool call", (far("tool") - near("tool")) / 5);
}

export async function durable(bench) {
  const chosen = Object.entries(ENTRANTS).filter(([, [name]]) => bench.subjects.includes(name));
  installPeers(chosen.map(([, [name]]) => name));
  const plain = bench.table("A plain turn, warm, with 5 ms on each storage call");
  const tool = bench.table("The same with a tool call");
  const subjects = new Map();
  try {
    for (const [row, [name, options]] of chosen) subjects.set(row, await startSubject(name, bench.model, options));
    for (const subject of subjects.values()) await times(bench.quick ? 1 : 3, () => sample(subject));
    await times(2 * bench.rounds, async () => {
      for (const [row, subject] of subjects) {
        const turns = await sample(subject);
        plain.record(row, turns.plain, FIELDS);
        tool.record(row, turns.tool, FIELDS);
      }
    });
  } finally {
    for (const subject of subjects.values()) await subject.stop();
  }

  if (bench.subjects.includes("delayed")) await waitedFor(bench);

  const ratio = tool.median(LANGGRAPH, "wallMs") / tool.median(WAYBILL, "wallMs");
  bench.targets.atMost("Storage rounds for a plain turn", plain.median(WAYBILL, "storageRounds"), 3);
  bench.targets.atMost("Storage rounds for a tool turn", tool.median(WAYBILL, "storageRounds"), 4);
  bench.targets.atMost("Time of a tool turn, in storage delays of 5 ms", tool.median(WAYBILL, "wallMs") / 5, 6);
  bench.targets.atLeast("That time against LangGraph's", ratio, 5, "x");
  bench.headline("Time for a tool turn with 5 ms storage", "LangGraph on the same table", ratio);
}
