// Whether a turn costs more as its thread grows. Each turn is a short question and an answer of 50 tokens.

import assert from "node:assert/strict";
import { fetchJson, stream, Thread } from "../client.mjs";
import { measure, measureCold, times } from "../meter.mjs";

const TURN = { tokens: 50 };
const FIELDS = ["wallMs", "cpuMs", "postedKB", "clientKB", "promptKB", "storageKB", "peakMiB"];

async function threadOf(subject, turns) {
  const thread = new Thread(subject, { lean: true });
  await times(turns, () => thread.ask(TURN));
  return thread;
}

/** The default window holds all 1,000 turns, so nothing is compacted and the model is sent every one. */
export async function longThread(bench) {
  await bench.each(["functions", "dev"], { delayMs: 0 }, async (subject) => {
    const table = bench.table(`Turn 1,000 against turn 10: ${subject.title}`);
    const long = await threadOf(subject, bench.size(1000) - 1);
    const pairs = async (kind, count, sample) => {
      await times(count, async () => {
        table.record(`Turn 10, ${kind}`, await sample(await threadOf(subject, 9)), FIELDS);
        table.record(`Turn 1,000, ${kind}`, await sample(long), FIELDS);
      });
    };
    await pairs("warm", 3 * bench.rounds, (thread) => measure(subject, () => thread.ask(TURN)));
    await pairs("stock client", bench.rounds, (thread) => {
      thread.lean = false;
      return measure(subject, () => thread.ask(TURN)).finally(() => (thread.lean = true));
    });
    await pairs("cold", bench.rounds, (thread) => measureCold(subject, () => thread.ask(TURN)));

    const turns = long.messages.length / 2;
    const reads = {
      "Get the thread": async () => {
        const answer = await fetchJson(subject, "GET", long.path);
        assert.equal(answer.json.messages.length, 2 * turns);
        return answer;
      },
      "Get its turns": async () => {
        const answer = await fetchJson(subject, "GET", `${long.path}/turns?cumulative=false`);
        assert.equal(answer.json.total, turns);
        return answer;
      },
      "Attach to it": () => stream(subject, "GET", `${long.path}/events`),
    };
    for (const [row, read] of Object.entries(reads)) {
      await subject.kill().then(subject.start).then(read);
      await times(bench.rounds, async () => table.record(row, await measure(subject, read), FIELDS));
    }
    table.record("Delete it", await measure(subject, () => fetchJson(subject, "DELETE", long.path)), FIELDS);

    if (subject.name !== "functions") return;
    for (const [field, what] of Object.entries({
      cpuMs: "CPU",
      storageKB: "storage traffic",
      clientKB: "bytes to the client",
    })) {
      const ratio = table.median("Turn 1,000, warm", field) / table.median("Turn 10, warm", field);
      bench.targets.atMost(`Turn 1,000 against turn 10, warm: ${what}`, ratio, 2, "x");
    }
  });
}

/** With a window of about 70 turns, a cold turn costs most just before a compaction, so each range spans one. */
export async function smallWindow(bench) {
  const env = { PROVIDER_CONTEXT_TOKENS: "8000" };
  await bench.each(["functions"], { delayMs: 0, env }, async (subject) => {
    const table = bench.table("A cold turn in a thread that has outgrown the model's window of 8,000 tokens");
    const [early, late, samples] = ["Turns 100 to 200", "Turns 900 to 1,000", 10];
    const [thread, perTurn] = [await threadOf(subject, 0), []];
    for (const [row, skipped] of [
      [early, 100],
      [late, 700],
    ]) {
      await times(bench.size(skipped), () => thread.ask(TURN));
      await times(samples, async () => {
        await times(bench.size(100) / samples - 1, () => thread.ask(TURN));
        const run = await measureCold(subject, () => thread.ask(TURN));
        table.record(row, run, ["wallMs", "cpuMs", "promptKB", "peakMiB"]);
        table.add(row, "Storage traffic, kB", run.storageKB);
      });
      const read = await measureCold(subject, () => fetchJson(subject, "GET", thread.path));
      perTurn.push(read.storageKB / (thread.messages.length / 2));
    }
    const growth = perTurn[1] / perTurn[0];
    bench.targets.atMost("Storage traffic for each turn of a whole read, 1,000 turns against 200", growth, 1.25, "x");
    const most = (row) => Math.max(...table.samples(row, "storageKB"));
    bench.targets.atMost(
      "Storage traffic of a cold turn beyond the window, turn 1,000 against 200",
      most(late) / most(early),
      2,
      "x",
    );
  });
}
