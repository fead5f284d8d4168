// Large values on every path that they take. Each step runs in a new process, so the peak memory is its own.

import assert from "node:assert/strict";
import { fetchBytes, Thread } from "../client.mjs";
import { measure, times } from "../meter.mjs";
import { figure } from "../report.mjs";
import { memorySize } from "../template.mjs";
import { digest, GAUGE, parcels, survey } from "../tools.mjs";

const KEY = "bench/parcels";
const FIELDS = ["wallMs", "cpuMs", "peakMiB"];
const DOWNLOAD = "Download";
const SEARCH = "`inspect_state`, a search for the last feature";

/** A small request starts the process first. Counted in, the start would hide growth that is worse than linear. */
export async function measureAlone(subject, action, downloads = false) {
  await subject.kill().then(subject.start);
  if (downloads) await fetchBytes(subject, "GET", `/threads/none/state/${KEY}`).catch(() => {});
  else await new Thread(subject).ask({ calls: [GAUGE] });
  return measure(subject, action);
}

function stepsFor(subject, bytes) {
  const [thread, value] = [new Thread(subject, { lean: true }), parcels(bytes)];
  const [json, hash, last] = [Buffer.from(JSON.stringify(value)), digest(value), value.features.length - 1];
  const call = (tool, args, gives) => () => thread.ask({ calls: [{ tool, args, gives }] });
  return {
    Capture: () => thread.ask({ calls: [{ ...survey(bytes, "structured"), gives: KEY }] }),
    "Pass by handle": call("fingerprint", { value: `@state:${KEY}` }, hash),
    "`inspect_state`, a path": call(
      "inspect_state",
      { key: KEY, path: `features[${last}].properties` },
      `parcel-${last}-`,
    ),
    async [SEARCH]() {
      await call("inspect_state", { key: KEY, pattern: `parcel-${last}-` })();
      const { content } = thread.messages.at(-2);
      const found = content.includes(`features[${last}]`);
      assert.ok(found || content.includes("stopped early"), `the search gave: ${content}`);
      return { found };
    },
    async [DOWNLOAD]() {
      const answer = await fetchBytes(subject, "GET", `${thread.path}/state/${KEY}`);
      assert.ok(answer.bytes.includes(json), "the value came back changed");
    },
  };
}

export async function values(bench) {
  await bench.each(["functions", "dev"], {}, async (subject) => {
    const table = bench.table(`Large GeoJSON values, each step in a new process: ${subject.title}`);
    const isFunctions = subject.name === "functions";
    const [small, large] = [bench.size(3_000_000), bench.size(30_000_000)];
    const row = (step, bytes) => `${step}, ${figure(bytes / 1e6)} MB`;
    await new Thread(subject).ask();

    let [steps, stoppedEarly] = [[], 0];
    await times(isFunctions ? Math.min(3, bench.rounds) : 1, async () => {
      const bySize = [small, large].map((bytes) => [bytes, stepsFor(subject, bytes)]);
      steps = Object.keys(bySize[0][1]);
      for (const step of steps) {
        for (const [bytes, actions] of bySize) {
          const measured = await measureAlone(subject, actions[step], step === DOWNLOAD);
          table.record(row(step, bytes), measured, FIELDS);
          if (measured.found === false) stoppedEarly += 1;
        }
      }
    });
    if (!isFunctions) return;

    const growth = (field) =>
      Math.max(...steps.map((step) => table.median(row(step, large), field) / table.median(row(step, small), field)));
    bench.targets.linear("30 MB against 3 MB, worst step: CPU", growth("cpuMs"));
    bench.targets.linear("30 MB against 3 MB, worst step: peak memory", growth("peakMiB"));
    bench.targets.atMost("Searches of those values that ran out of time", stoppedEarly, 0);
    const peak = Math.max(...table.samples(row(DOWNLOAD, large), "peakMiB"));
    bench.targets.atMost("Peak memory of get-state, against its MemorySize", peak, memorySize("get-state"), " MiB");
  });
}
