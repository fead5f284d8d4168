// Runs the scenarios and prints their tables. `scripts/bench` builds the binaries and then calls this.

import { writeFileSync } from "node:fs";
import { cpus, loadavg, release, totalmem } from "node:os";
import { parseArgs } from "node:util";
import { chart } from "./chart.mjs";
import { times } from "./meter.mjs";
import { startModel } from "./model.mjs";
import { figure, Table, Targets } from "./report.mjs";
import { cli, page } from "./scenarios/clients.mjs";
import * as comparison from "./scenarios/comparison.mjs";
import { cost, rounds } from "./scenarios/cost.mjs";
import { data, firstMean } from "./scenarios/data.mjs";
import { durable } from "./scenarios/durable.mjs";
import { extremes } from "./scenarios/extremes.mjs";
import { floors } from "./scenarios/floors.mjs";
import { attach, stop } from "./scenarios/live.mjs";
import { longThread, smallWindow } from "./scenarios/long-thread.mjs";
import { cold, coldDeployed, routes } from "./scenarios/routes.mjs";
import { manyKeys, manyThreads, manyTools } from "./scenarios/scale.mjs";
import { search } from "./scenarios/search.mjs";
import { storedBytes, threadLength, wideThreadLength } from "./scenarios/thread-length.mjs";
import { tokens } from "./scenarios/tokens.mjs";
import { values } from "./scenarios/values.mjs";
import { installPeers, startSubject, SUBJECTS } from "./subjects.mjs";

// Starts come first and large values last: the larger this process has grown, the longer it takes to fork.
const SCENARIOS = {
  cold,
  "cold-deployed": coldDeployed,
  start: comparison.start,
  "first-token": comparison.firstToken,
  burst: comparison.burst,
  paced: comparison.paced,
  "tool-turn": comparison.toolTurn,
  "rust-peer": comparison.rustPeer,
  floors,
  durable,
  rounds,
  cost,
  routes,
  attach,
  stop,
  cli,
  "many-tools": manyTools,
  "many-keys": manyKeys,
  "many-threads": manyThreads,
  search,
  "small-window": smallWindow,
  "long-thread": longThread,
  "thread-length": threadLength,
  "thread-length-wide": wideThreadLength,
  "stored-bytes": storedBytes,
  tokens,
  "large-result": comparison.largeResult,
  concurrent: comparison.concurrent,
  values,
  extremes,
  "first-mean": firstMean,
  data,
  page,
};

const CHARTED = ["start", "first-token", "paced", "tool-turn", "rust-peer", "durable", "tokens", "first-mean"];

const USAGE = `Usage: scripts/bench [SCENARIO...] [--subjects A,B] [--rounds N] [--quick] [--chart FILE]

Scenarios: ${Object.keys(SCENARIOS).join(" ")}
Subjects:  ${Object.keys(SUBJECTS).join(" ")}

  --rounds N     Samples of each figure (default 5).
  --quick        One round at a tenth of the sizes, to see that the benchmark works.
  --chart FILE   Also draw the run's headline figures, as SVG. They come from ${CHARTED.join(", ")}.

WAYBILL_BIN_DIR names binaries to measure in place of a new release build.
The exit status is 1 if an answer was wrong. A missed target is only reported.`;

function readArguments() {
  try {
    const text = { type: "string" };
    const options = {
      subjects: text,
      rounds: text,
      chart: text,
      quick: { type: "boolean" },
      help: { type: "boolean" },
    };
    const { values, positionals } = parseArgs({ options, allowPositionals: true });
    const chosen = (names, all) => {
      const unknown = names.find((name) => !Object.hasOwn(all, name));
      if (unknown !== undefined) throw new Error(`There is no "${unknown}".`);
      return Object.keys(all).filter((name) => names.length === 0 || names.includes(name));
    };
    const rounds = Number(values.rounds ?? (values.quick ? 1 : 5));
    if (!Number.isInteger(rounds) || rounds < 1) throw new Error("--rounds takes a whole number from 1.");
    const subjects = chosen(values.subjects?.split(",") ?? [], SUBJECTS);
    const scenarios = chosen(positionals, SCENARIOS);
    if (values.chart && !scenarios.some((name) => CHARTED.includes(name)))
      throw new Error("There is nothing to chart.");
    return { ...values, rounds, subjects, scenarios };
  } catch (error) {
    console.error(`${error.message}\n\n${USAGE}`);
    process.exit(2);
  }
}

/** What a scenario works with. */
class Bench {
  targets = new Targets();
  comparison = new comparison.Comparison(this);
  sections = [];
  headlines = [];
  #everyone;

  constructor({ rounds, quick, subjects }, model) {
    Object.assign(this, { rounds, quick, subjects, model });
  }

  size(full) {
    return this.quick ? full / 10 : full;
  }

  table(title, corner) {
    this.sections.push(new Table(title, corner));
    return this.sections.at(-1);
  }

  /** A figure for the chart: how many times better Waybill is. */
  headline(what, against, ratio) {
    if (!Number.isNaN(ratio)) this.headlines.push({ what, against, ratio });
  }

  /** Every chosen subject that is not apart. They are started once, for all the scenarios that compare them. */
  async everyone() {
    this.#everyone ??= await this.#start(this.subjects.filter((name) => !SUBJECTS[name].apart));
    return this.#everyone;
  }

  async #start(names) {
    installPeers(names);
    return times(names.length, (at) => startSubject(names[at], this.model));
  }

  /** Runs `use` on new instances of those of these subjects that were chosen, all at once. */
  async together(names, use) {
    const subjects = await this.#start(names.filter((name) => this.subjects.includes(name)));
    await use(subjects).finally(() => Promise.all(subjects.map(({ stop }) => stop())));
  }

  /** Runs `use` on a new instance of each of these subjects, if it was chosen. */
  async each(names, options, use) {
    for (const name of names.filter((name) => this.subjects.includes(name))) {
      const subject = await startSubject(name, this.model, options);
      await use(subject).finally(subject.stop);
    }
  }
}

const options = readArguments();
if (options.help) {
  console.log(USAGE);
  process.exit(0);
}

const [bench, load] = [new Bench(options, await startModel()), loadavg()[0]];
const failures = [];
for (const name of options.scenarios) {
  const began = performance.now();
  await SCENARIOS[name](bench).catch((error) => {
    failures.push(`**${name} failed:** ${error.message}`);
    console.error(error);
  });
  console.error(`${name}: ${figure((performance.now() - began) / 1000)} s`);
}

const machine =
  `${cpus().length} cores of ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GiB, Linux ${release()}, ` +
  `Node.js ${process.versions.node}; load average ${figure(load)} at the start. ` +
  `Medians, with the lowest and highest sample.${options.quick ? " **At a tenth of the stated sizes.**" : ""}`;
const lateHeadlines = bench.headlines.splice(0);
const comparisons = bench.comparison.finish();
if (options.chart) writeFileSync(options.chart, chart([...bench.headlines, ...lateHeadlines]));
const sections = [machine, ...failures, options.quick ? "" : bench.targets, ...comparisons, ...bench.sections]
  .map(String)
  .filter(Boolean);
process.stdout.write(`${sections.join("\n\n")}\n`, () => process.exit(failures.length ? 1 : 0));
