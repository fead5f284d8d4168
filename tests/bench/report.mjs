// Samples in, Markdown out.

export function median(numbers) {
  const sorted = numbers.toSorted((a, b) => a - b);
  return (sorted[Math.floor((sorted.length - 1) / 2)] + sorted[Math.floor(sorted.length / 2)]) / 2;
}

/** Three significant digits, or a whole number. */
export const figure = (number) =>
  number.toLocaleString(
    "en-US",
    Math.abs(number) < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 },
  );

/** The median, with the lowest and the highest where they differ. */
export function spread(numbers, unit = "", middle = median(numbers)) {
  const [low, high] = [Math.min(...numbers), Math.max(...numbers)].map(figure);
  return figure(middle) + unit + (low === high ? "" : ` (${low}–${high})`);
}

export function markdown(title, header, rows) {
  const line = (cells) => `| ${cells.join(" | ")} |`;
  const rule = `|---|${"--:|".repeat(header.length - 1)}`;
  return [`### ${title}`, "", line(header), rule, ...rows.map(line)].join("\n");
}

const COLUMNS = {
  wallMs: "Time, ms",
  cpuMs: "CPU, ms",
  peakMiB: "Peak memory, MiB",
  clientKB: "To the client, kB",
  postedKB: "Posted, kB",
  promptKB: "To the model, kB",
  storageKB: "Storage traffic, kB",
  storageCalls: "Storage calls",
  storageRounds: "Storage rounds",
};
const WITH_SPREAD = ["wallMs", "cpuMs"];

/** A table that collects samples, in the order in which its rows and columns first appear. */
export class Table {
  rows = new Map();
  columns = new Map();

  constructor(title, corner = "") {
    Object.assign(this, { title, corner });
  }

  add(row, column, sample, { brief = false } = {}) {
    if (sample === undefined || Number.isNaN(sample)) return;
    if (!this.rows.has(row)) this.rows.set(row, {});
    this.columns.set(column, brief);
    (this.rows.get(row)[column] ??= []).push(sample);
  }

  /** Adds some `fields` of a measurement. */
  record(row, measured, fields) {
    for (const field of fields) this.add(row, COLUMNS[field], measured[field], { brief: !WITH_SPREAD.includes(field) });
  }

  samples(row, column) {
    return this.rows.get(row)?.[COLUMNS[column] ?? column] ?? [];
  }

  median(row, column) {
    return median(this.samples(row, column));
  }

  toString() {
    const cell = (samples, brief) => (!samples ? "" : brief ? figure(median(samples)) : spread(samples));
    const rows = [...this.rows].map(([row, cells]) => [
      row,
      ...[...this.columns].map(([column, brief]) => cell(cells[column], brief)),
    ]);
    return rows.length ? markdown(this.title, [this.corner, ...this.columns.keys()], rows) : "";
  }
}

export class Targets {
  rows = [];

  atMost(what, measured, limit, unit = "") {
    this.#add(what, `at most ${figure(limit)}${unit}`, measured, unit, measured / limit);
  }

  /** For ten times the size, with a fifth more for noise. */
  linear(what, growth) {
    this.atMost(what, growth, 12, "x");
  }

  atLeast(what, measured, limit, unit = "") {
    this.#add(what, `at least ${figure(limit)}${unit}`, measured, unit, limit / measured);
  }

  #add(what, target, measured, unit, excess) {
    if (Number.isNaN(measured)) return;
    const margin = excess < 1.01 ? "under 1%" : `${figure(excess)}x`;
    const missed = Number.isFinite(excess) ? `**missed** by ${margin}` : "**missed**";
    this.rows.push([what, target, figure(measured) + unit, excess > 1 ? missed : "met"]);
  }

  toString() {
    return this.rows.length ? markdown("Targets", ["", "Target", "Measured", ""], this.rows) : "";
  }
}
