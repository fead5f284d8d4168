// Waybill's own clients: the command line and the page.

import assert from "node:assert/strict";
import { execFile, execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { repoRoot, runWaybill } from "../../support/waybill.mjs";
import { times } from "../meter.mjs";
import { GAUGE } from "../tools.mjs";

export async function cli(bench) {
  await bench.each(["dev"], {}, async ({ server }) => {
    const table = bench.table("The command line, against a running `waybill dev`");
    const ask = (options) => {
      const plan = bench.model.plan(options);
      return [["ask", plan.question, "--url", server.url], plan.answer];
    };
    const commands = {
      "`waybill --version`": () => [["--version"], "waybill"],
      "`waybill ask`, with a tool call and 50 tokens": () => ask({ calls: [GAUGE], tokens: 50 }),
      "`waybill ask`, with 20,000 tokens": () => ask({ tokens: 20_000 }),
      "`waybill doctor URL`": () => [["doctor", server.url], ""],
    };
    for (const [row, command] of Object.entries(commands)) {
      await times(bench.rounds, async () => {
        const [[args, expected], began] = [command(), performance.now()];
        const { code, stdout, stderr } = await runWaybill(args, { cwd: server.cwd });
        table.record(row, { wallMs: performance.now() - began }, ["wallMs"]);
        assert.ok(
          code === 0 && stdout.includes(expected),
          `${row} exited with ${code}: ${stdout.slice(0, 600)}${stderr}`,
        );
      });
    }
  });
}

export async function page(bench) {
  if (!bench.subjects.includes("dev")) return;
  const cwd = join(repoRoot, "tests");
  if (!existsSync(join(cwd, "node_modules"))) execFileSync("npm", ["ci"], { cwd, stdio: ["ignore", 2, 2] });
  const { stdout } = await promisify(execFile)(process.execPath, ["bench/page.mjs"], { cwd, timeout: 900_000 });
  bench.sections.push(`### The page\n\n${stdout.trim()}`);
  const reported = (row) =>
    parseFloat(
      stdout
        .split("\n")
        .find((line) => line.includes(row))
        ?.split("|")[2],
    );
  bench.targets.atMost("The page: gzipped JavaScript for the first answer", reported("JavaScript"), 130, " kB");
  bench.targets.atMost("The page: opening a thread of 500 turns", reported("500-turn thread"), 1000, " ms");
}
