// Everything that ships can be used under a permissive licence.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { repoRoot } from "../support/waybill.mjs";

const ALLOWED = [
  "0BSD",
  "Apache-2.0",
  "BSD-2-Clause",
  "BSD-3-Clause",
  "CDLA-Permissive-2.0", // Of Mozilla's root certificates. Like MIT, it asks only that its text goes along.
  "ISC",
  "MIT",
  "MIT-0",
  "Unicode-3.0",
  "Unlicense",
  "Zlib",
];

/** These are parts of macros, of rust-embed and of ahash. They run during the build and are in no binary. */
const EXCEPTIONS = { "option-ext": "MPL-2.0", "tiny-keccak": "CC0-1.0" };

/** Whether an SPDX expression can be met with allowed licences alone. Old crates write `/` for OR. */
function isAllowed(expression = "") {
  const flat = expression.replace(/\(([^()]*)\)/, (_, inner) => (isAllowed(inner) ? ALLOWED[0] : "other"));
  if (flat !== expression) return isAllowed(flat);
  return flat.split(/ OR |\//).some((choice) => choice.split(" AND ").every((name) => ALLOWED.includes(name.trim())));
}

function assertAllowed(packages) {
  assert.ok(packages.length > 10);
  const others = packages.filter(({ name, license }) => !isAllowed(license ?? "") && !isExcepted(name, license));
  assert.deepEqual(
    others.map(({ name, license }) => `${name}: ${license}`),
    [],
  );
}

const isExcepted = (name, license) => name in EXCEPTIONS && EXCEPTIONS[name] === license;

test("licence expressions are read by SPDX's rules", () => {
  for (const good of ["GPL-3.0 OR MIT", "Apache-2.0 / MIT", "ISC AND (GPL-2.0 OR (MIT AND Zlib))"]) {
    assert.ok(isAllowed(good), good);
  }
  for (const bad of ["", "GPL-3.0", "MIT AND GPL-3.0", "(MIT OR ISC) AND GPL-3.0", "SEE LICENSE IN x"]) {
    assert.ok(!isAllowed(bad), bad);
  }
});

test("every crate has an allowed licence", () => {
  // Offline, Cargo knows only the crates that a build on this machine fetched.
  const processor = process.arch === "arm64" ? "aarch64" : "x86_64";
  const host = `${processor}-${process.platform === "darwin" ? "apple-darwin" : "unknown-linux-gnu"}`;
  const args = ["metadata", "--locked", "--offline", "--format-version", "1", "--filter-platform", host];
  assertAllowed(JSON.parse(execFileSync("cargo", args, { cwd: repoRoot, maxBuffer: 1e8 })).packages);
});

test("every package in the page has an allowed licence", () => {
  const { packages } = JSON.parse(readFileSync(join(repoRoot, "ui/package-lock.json"), "utf8"));
  const shipped = Object.entries(packages).filter(([name, { dev }]) => name && !dev);
  assertAllowed(shipped.map(([name, { license }]) => ({ name, license })));
});
