// Writes functions/post-run/layout.ld, from the functions that a first turn calls. Run it when the benchmark shows that
// the run function's memory has grown. It needs Linux, Valgrind and binutils.
//
//   cargo build --release -p waybill -p waybill-post-run --config profile.release.package.waybill-post-run.strip=false
//   node tests/bench/layout.mjs target/release

import { execSync } from "node:child_process";
import { readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { until } from "../support/http.mjs";
import { repoRoot, tempDir } from "../support/waybill.mjs";
import { Thread } from "./client.mjs";
import { startDeployed } from "./deployed.mjs";
import { sum } from "./meter.mjs";
import { startModel } from "./model.mjs";
import { startSubject } from "./subjects.mjs";

/** A crate that has no more code than this beside what is called is taken whole, which keeps the list short. */
const SPARE_BYTES = 30_000;
const WHOLE = ".text .text.*";

const built = resolve(process.argv[2]);
const linesOf = (command, input) =>
  execSync(command, { cwd: built, input, encoding: "utf8", stdio: "pipe", maxBuffer: Infinity }).split("\n");

/** The folder of binaries that the subjects run, in which `post-run` is under Callgrind. */
const traced = tempDir();
const callgrind = `valgrind -q --tool=callgrind --demangle=no --compress-strings=no --callgrind-out-file=${traced}/%p`;
writeFileSync(join(traced, "post-run"), `#!/bin/sh\nexec ${callgrind} "${built}/post-run"\n`, { mode: 0o755 });
symlinkSync(join(built, "waybill"), join(traced, "waybill"));
process.env.WAYBILL_BIN_DIR = traced;

/** The symbols of the functions that a new process calls for this turn. */
async function calledBy(subject, turn) {
  // The first process stores the tool catalog, as a deployment has done long before most starts.
  await turn(subject);
  await subject.kill();
  await turn(subject);
  const [pid] = subject.pids();
  // Callgrind writes its file only if the process is let end.
  process.kill(pid, "SIGTERM");
  await until(() => subject.pids().length === 0, "the process to end");
  await subject.stop();
  return new Set(readFileSync(join(traced, `${pid}`), "utf8").match(/(?<=^fn=)[^'\n]+/gm));
}

/** The binary's functions, as `{symbol, bytes}`, by the linker's pattern for each file that they may have come from. */
function functionsByFile() {
  const libraries = `deps/*.rlib "$(rustc --print target-libdir)"/*.rlib`;
  const filesOf = new Map();
  // With its plugin, nm would read the standard library's bitcode, and not its machine code.
  for (const line of linesOf(`nm -A --plugin= --defined-only ${libraries}`)) {
    const [, library, symbol] = line.match(/\/(lib\w+)-\w+\.rlib.* (\S+)$/) ?? [];
    if (symbol) filesOf.set(symbol, (filesOf.get(symbol) ?? new Set()).add(`*/${library}-*.rlib:*`));
  }
  const byFile = new Map();
  for (const [, size, kind, symbol] of linesOf("nm -S post-run").map((line) => line.split(" "))) {
    if (kind?.toLowerCase() !== "t") continue;
    for (const file of filesOf.get(symbol) ?? ["*/post_run-*"]) {
      if (!byFile.has(file)) byFile.set(file, []);
      byFile.get(file).push({ symbol, bytes: parseInt(size, 16) });
    }
  }
  return byFile;
}

/** Each is the last two words of a function's path. Unlike its symbol, they are the same for every compiler and CPU. */
function patternsOf(symbols) {
  const notWords = /::h[0-9a-f]{16}|\{+[^}]*\}+|\[[0-9a-f]+\]|\(?\.llvm.*|\b(mut|dyn|impl|for|as)\b/g;
  const paths = linesOf("c++filt", symbols.join("\n")).filter(Boolean);
  const lastWords = (path, at) => {
    const words = path.replace(notWords, "").match(/[A-Za-z_]\w+/g);
    return words.filter((word) => symbols[at].includes(word)).slice(-2);
  };
  return [...new Set(paths.map((path, at) => `.text.*${lastWords(path, at).join("*")}*`))].sort();
}

/** What a file needs for the functions in `called` to be placed. */
function patternsFor(functions, called) {
  const symbols = functions.map(({ symbol }) => symbol).filter((symbol) => called.has(symbol));
  if (symbols.length === 0) return [];
  const spare = sum(functions.filter(({ symbol }) => !called.has(symbol)).map(({ bytes }) => bytes));
  return spare < SPARE_BYTES ? [WHOLE] : patternsOf(symbols);
}

const rule = (file, patterns) =>
  patterns.length === 0 ? "" : `${file}(${patterns.join(" ")})`.replace(/(.{1,120})(?: |$)/g, "$1\n  ").trimEnd();

const model = await startModel();
const plainTurn = (subject) => new Thread(subject).ask({ tokens: 100, gapMs: 20 });
const plain = await calledBy(await startSubject("functions", model), plainTurn).finally(model.stop);
const deployed = await calledBy(await startDeployed(), ({ turn }) => turn());

const [first, second] = [[], []];
for (const [file, functions] of functionsByFile()) {
  const placed = patternsFor(functions, plain);
  const more = patternsFor(functions, deployed).filter((pattern) => !placed.includes(pattern));
  first.push(rule(file, placed));
  if (!placed.includes(WHOLE)) second.push(rule(file, more));
}
const lines = [
  "/* Generated by tests/bench/layout.mjs. */",
  "SECTIONS { .text.run : {",
  "/* The code that a plain turn runs, by crate. */",
  ...first.sort(),
  "/* What TLS, Bedrock and a tool's stored result add. */",
  ...second.sort(),
  "} } INSERT BEFORE .text;",
];
writeFileSync(join(repoRoot, "functions/post-run/layout.ld"), `${lines.filter(Boolean).join("\n")}\n`);
