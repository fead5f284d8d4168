// Every route, cold and warm.

import assert from "node:assert/strict";
import { statSync } from "node:fs";
import { binary } from "../../support/waybill.mjs";
import { fetchBytes, Thread } from "../client.mjs";
import { startDeployed } from "../deployed.mjs";
import { measure, measureCold, times } from "../meter.mjs";
import { functionNames } from "../subjects.mjs";
import { GAUGE, survey, VIEW, WITH_VIEW } from "../tools.mjs";

const WAYBILL = ["functions", "delayed", "dev"];
const READERS = [
  "list-threads",
  "get-thread",
  "get-events",
  "get-turns",
  "get-state",
  "get-approvals",
  "get-capabilities",
  "get-health",
];

/** Ten turns, with a view and a 40 kB value. */
async function usualThread(subject) {
  const thread = new Thread(subject, { lean: true });
  await thread.ask({ calls: [GAUGE, survey(40_000)] });
  await times(9, () => thread.ask({ tokens: 50 }));
  return thread;
}

/** For each function, what gets a checked request ready. */
async function requestsFor(subject) {
  const [{ path, id }, talk] = [await usualThread(subject), await usualThread(subject)];
  const request = (method, url, holds, body) => () => async () => {
    const answer = await fetchBytes(subject, method, url, body);
    assert.ok(answer.bytes.includes(holds), `${method} ${url} lacks ${holds}: ${answer.bytes.subarray(0, 300)}`);
    return answer;
  };
  const viewCall = { toolset: "bench", name: "gauge", arguments: GAUGE.args };
  const upload = { filename: "rain.csv", mimeType: "text/csv", bytes: 2048 };
  return {
    "post-run": () => () => talk.ask(),
    "list-threads": request("GET", "/threads", id),
    "get-thread": request("GET", path, "western hills"),
    "get-events": request("GET", `${path}/events`, "RUN_FINISHED"),
    "get-turns": request("GET", `${path}/turns`, '"total":10'),
    "get-state": request("GET", `${path}/state/bench/parcels`, "parcel-39-"),
    "patch-thread": request("PATCH", path, "Floods", { title: "Floods" }),
    "post-cancel": request("POST", `${path}/cancel`, '"cancelled":false', { runId: "ended" }),
    "post-upload": request("POST", `${path}/uploads`, '"file"', upload),
    "delete-thread": async () => request("DELETE", (await usualThread(subject)).path, '"deleted":true')(),
    "get-view": request("GET", `/views/bench/${encodeURIComponent(VIEW.split("/").at(-1))}`, "parcel-99-"),
    "post-view-call": request("POST", `${path}/views/call`, GAUGE.gives, viewCall),
    "get-approvals": request("GET", `/approvals?threadId=${id}`, '"approvals"'),
    "delete-approval": request("DELETE", "/approvals/bench/gauge", '"deleted":true'),
    "get-connections": request("GET", "/connections", '"status":"ok"'),
    "get-capabilities": request("GET", "/capabilities", "streaming"),
    "get-health": request("GET", "/health/readiness", "{"),
  };
}

export async function cold(bench) {
  await bench.each(["functions"], { mcp: WITH_VIEW }, async (subject) => {
    const table = bench.table("Each function, from process start to its first whole answer");
    for (const [name, prepare] of Object.entries(await requestsFor(subject))) {
      await times(bench.rounds, async () => {
        table.record(name, await measureCold(subject, await prepare()), ["wallMs", "cpuMs", "peakMiB"]);
      });
    }
    for (const name of functionNames()) table.add(name, "Binary, MB", statSync(binary(name)).size / 1e6);
    const worst = (column) => Math.max(...READERS.map((name) => table.median(name, column)));
    bench.targets.atMost("Largest function that only reads", worst("Binary, MB"), 15, " MB");
    bench.targets.atMost("Start to first answer, slowest function that only reads", worst("wallMs"), 30, " ms");
    bench.targets.atMost("Start to first answer, run function", table.median("post-run", "wallMs"), 45, " ms");
  });
}

export async function coldDeployed(bench) {
  if (!bench.subjects.includes("functions")) return;
  const table = bench.table("A turn with a 40 kB result, on Bedrock and with TLS to it and to the stores");
  const fields = ["wallMs", "cpuMs", "peakMiB"];
  const subject = await startDeployed();
  await subject.turn();
  await times(bench.rounds, async () => {
    table.record("From process start", await measureCold(subject, subject.turn), fields);
    table.record("The next turn", await measure(subject, subject.turn), fields);
  }).finally(subject.stop);
}

export async function routes(bench) {
  const table = bench.table("Each route, warm, on a thread of ten turns");
  await bench.each(WAYBILL, { mcp: WITH_VIEW }, async (subject) => {
    for (const [name, prepare] of Object.entries(await requestsFor(subject))) {
      await (
        await prepare()
      )();
      await times(bench.rounds, async () => {
        const measured = await measure(subject, await prepare());
        table.add(name, `${subject.title}, ms`, measured.wallMs);
        if (subject.name === "functions") table.record(name, measured, ["cpuMs"]);
        table.record(name, measured, ["storageRounds"]);
      });
    }
  });
}
