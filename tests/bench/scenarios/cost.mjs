// What a turn asks of storage, from counted calls, and what AWS would charge for it.

import assert from "node:assert/strict";
import { Thread } from "../client.mjs";
import { measure, measureCold, sum, times } from "../meter.mjs";
import { figure, markdown } from "../report.mjs";
import { roundsOf } from "../tap.mjs";
import { memorySize } from "../template.mjs";
import { GAUGE, many, survey } from "../tools.mjs";

export async function rounds(bench) {
  const table = bench.table("Rounds of storage calls, one after another");
  const [model, warm] = ["Before the model is called", "A later turn, warm"];
  await bench.each(["delayed"], {}, async (subject) => {
    const add = (row, run) => {
      table.add(row, model, roundsOf(run.calls, run.plan.heardAt));
      table.record(row, run, ["storageRounds", "storageCalls"]);
    };
    await new Thread(subject).ask();
    await times(bench.rounds, async () => {
      const thread = new Thread(subject, { lean: true });
      add("A new thread, warm", await measure(subject, () => thread.ask()));
      add(warm, await measure(subject, () => thread.ask()));
      add("The same with a tool call", await measure(subject, () => thread.ask({ calls: [GAUGE] })));
      const calls = many(10, () => GAUGE);
      add("The same with ten calls in one step", await measure(subject, () => thread.ask({ calls, together: true })));
      add("A later turn, cold", await measureCold(subject, () => thread.ask()));
    });
    bench.targets.atMost("Storage rounds before the model is called, warm", table.median(warm, model), 1);
  });
}

/** List prices in us-east-1, in dollars for one, with Lambda on arm64. */
const PRICES = {
  "Lambda GB-seconds": 0.0000133334,
  "Lambda requests": 0.2e-6,
  "API Gateway requests": 3.5e-6,
  "DynamoDB write units": 0.625e-6,
  "DynamoDB read units": 0.125e-6,
  "S3 PUTs": 5e-6,
  "S3 GETs": 0.4e-6,
  "CloudFront requests": 1e-6,
  "CloudFront kB": 0.085e-6,
  "CloudWatch Logs kB": 0.5e-6,
};

/** An item's size as DynamoDB bills it. Waybill's attributes are all scalars; a number is taken at its longest. */
const itemBytes = (item = {}) =>
  sum(
    Object.entries(item).map(
      ([name, { S, B }]) => name.length + ((S ?? B) ? Buffer.byteLength(S ?? B, B && "base64") : 21),
    ),
  );

async function writeUnits(subject, { operation, request }) {
  if (!/^(Put|Update|Delete)Item$/.test(operation)) return 0;
  const { Item, Key, UpdateExpression = "" } = JSON.parse(request);
  const item = Item ?? (await subject.table("GetItem", (TableName) => ({ TableName, Key }))).Item;
  // Moving a thread in the index of recent threads deletes one entry there and puts another.
  const index = /\bactive =/.test(UpdateExpression) ? 2 : 0;
  return Math.max(1, Math.ceil(itemBytes(item) / 1024)) + index;
}

function readUnits({ operation, request, response }) {
  if (operation !== "GetItem" && operation !== "Query") return 0;
  const { Item, Items = [Item] } = JSON.parse(response);
  return Math.max(1, Math.ceil(sum(Items.map(itemBytes)) / 4096)) * (JSON.parse(request).ConsistentRead ? 1 : 0.5);
}

/** The fifth turn of a thread: a second of thought, a call whose 40 kB result goes to S3, another second, 400 tokens. */
export async function cost(bench) {
  await bench.each(["delayed"], {}, async (subject) => {
    const thread = new Thread(subject, { lean: true });
    await times(4, () => thread.ask({ tokens: 400, calls: [GAUGE] }));
    const plan = { calls: [survey(40_000)], thinkMs: 1000, tokens: 400, gapMs: 20 };
    const logged = subject.logs("post-run").length;
    const run = await measure(subject, () => thread.ask(plan));
    const { calls } = run;
    const count = (operation) => calls.filter((call) => call.operation === operation).length;
    assert.ok(
      calls.some(({ request }) => request?.includes("usage#")),
      "the daily budget was not counted",
    );

    const used = {
      "Lambda GB-seconds": (memorySize("post-run") / 1024) * (run.wallMs / 1000),
      "Lambda requests": 1,
      "API Gateway requests": 1,
      "DynamoDB write units": sum(await Promise.all(calls.map((call) => writeUnits(subject, call)))),
      "DynamoDB read units": sum(calls.map(readUnits)),
      "S3 PUTs": count("S3 PUT"),
      "S3 GETs": count("S3 GET"),
      "CloudFront requests": 1,
      "CloudFront kB": run.clientKB,
      "CloudWatch Logs kB": subject.logs("post-run").slice(logged).join("\n").length / 1000,
    };
    const dollars = (item) => 1000 * used[item] * PRICES[item];
    const total = sum(Object.keys(used).map(dollars));
    const rows = Object.keys(used).map((item) => [
      item,
      figure(used[item]),
      figure(PRICES[item] * 1e6),
      dollars(item).toFixed(4),
    ]);
    const operations = [...new Set(calls.map(({ operation }) => operation))].map((name) => `${count(name)} ${name}`);
    const header = ["", "For one turn", "$ for a million", "$ for 1,000 turns"];
    bench.sections.push(
      markdown("Cost of a ten-second turn with one tool call", header, [
        ...rows,
        ["**Total**", "", "", `**${total.toFixed(4)}**`],
      ]),
      `The turn took ${figure(run.wallMs / 1000)} s. Calls: ${operations.join(", ")}.`,
    );
    bench.targets.atMost("Write units for a ten-second turn with one tool call", used["DynamoDB write units"], 30);
    bench.targets.atMost("Dollars for 1,000 such turns", total, 0.055);
  });
}
