// What a figure would be if Waybill did nothing but the part that no design can leave out.

import assert from "node:assert/strict";
import { once } from "node:events";
import http from "node:http";
import { text } from "node:stream/consumers";
import { fetchBytes, Thread } from "../client.mjs";
import { measure, measureCold, times } from "../meter.mjs";
import { pacedCpu } from "./comparison.mjs";

/** This route makes one storage call and nothing else. */
const ping = (subject) => fetchBytes(subject, "GET", "/health/readiness");

/** The connection is not kept, since the relay knows that an answer has ended only by its closing. */
async function askThroughRelay(relay, options) {
  const plan = relay.model.plan(options);
  const request = http.request(`${relay.url}/v1/chat/completions`, { method: "POST", agent: false });
  request.end(JSON.stringify({ messages: [{ role: "user", content: plan.question }] }));
  const [response] = await once(request, "response");
  const answer = await text(response).finally(plan.forget);
  assert.equal(answer.match(/"content":"[^"]/g).length, plan.words.length, "the relay lost a token");
}

/** A run of one token a second saves its answer and looks for Stop as often as one of 50. This is a fiftieth of its second. */
const upkeepCpu = async (subject) => (await pacedCpu(subject, 1, { seconds: 3 })) / 50;

export async function floors(bench) {
  const table = bench.table("Floors");
  const add = (row, sample) => table.add(row, "Measured", sample);
  await bench.each(["functions"], {}, async (subject) => {
    await times(bench.rounds, async () => {
      const cold = await measureCold(subject, () => ping(subject));
      add("A function that makes one storage call: start to its answer, ms", cold.wallMs);
      add("Its memory, MiB", cold.peakMiB);
      await times(5, () => new Thread(subject).ask());
      add("A first turn in a warm process, ms", (await measure(subject, () => new Thread(subject).ask())).wallMs);
    });
  });
  await bench.each(["delayed"], {}, async (subject) => {
    await times(5, () => ping(subject));
    const pings = await times(bench.rounds, () => measure(subject, () => ping(subject)));
    pings.forEach(({ wallMs }) => add("A warm request that makes one storage call of 5 ms, ms", wallMs));
  });

  await bench.together(["functions", "relay"], async (subjects) => {
    const ask = (subject, plan) => (subject.peer ? askThroughRelay(subject, plan) : new Thread(subject).ask(plan));
    for (const subject of subjects) await ask(subject, { tokens: 300, gapMs: 1 });
    await times(2 * bench.rounds, async () => {
      for (const subject of subjects) {
        add(`${subject.title}: CPU per token at 50 a second, µs`, await pacedCpu(subject, 50, { run: ask }));
        if (!subject.peer) add("Of that, for the journal and Stop, µs", await upkeepCpu(subject));
      }
    });
  });
}
