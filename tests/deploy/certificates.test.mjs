// Whose certificates a function and the command trust, for storage as for a provider.

import assert from "node:assert/strict";
import { text } from "node:stream/consumers";
import { after, before, test } from "node:test";
import { Chat, Run, userMessage } from "../support/client.mjs";
import { LambdaFunction, readPrelude, restEvent, startStores } from "../support/lambda.mjs";
import { startModel } from "../support/model.mjs";
import { behindTls, certify, trusting } from "../support/tls.mjs";
import { startWaybill } from "../support/waybill.mjs";

async function urlBehindTls(t, url, certificate) {
  const server = await behindTls(url, certificate);
  t.after(server.stop);
  return server.url;
}

let model, stores;

before(async () => {
  certify("company");
  certify("stranger");
  certify("right", "company", "127.0.0.1");
  certify("misnamed", "company", "127.0.0.2");
  [model, stores] = await Promise.all([startModel(), startStores()]);
});

after(() => Promise.all([model.stop(), stores.stop()]));

async function askFunction(t, env, question) {
  const postRun = new LambdaFunction({ binary: "post-run", env: { ...stores.env, ...model.env, ...env } });
  t.after(() => postRun.kill());
  const body = JSON.stringify({ threadId: crypto.randomUUID(), runId: "1", messages: [userMessage(question)] });
  const headers = { "content-type": "application/json" };
  const event = restEvent({ method: "POST", url: "/runs", body, headers, claims: { sub: "ada" } });
  const answer = await readPrelude(await postRun.invoke(Buffer.from(JSON.stringify(event))));
  return { status: answer.statusCode, run: Run.parse(await text(answer.body)) };
}

async function askCommand(t, env, question) {
  const server = await startWaybill({ env: { ...model.env, ...env } });
  t.after(server.stop);
  return { run: await new Chat(server).send(question) };
}

for (const [what, authority, certificate, isTrusted] of [
  ["an authority that the system knows", "company", "right", true],
  ["an authority that it does not", "stranger", "right", false],
  ["another address", "company", "misnamed", false],
]) {
  for (const [who, ask] of Object.entries({ "a function": askFunction, "the command": askCommand })) {
    test(`${who}, and a provider with a certificate of ${what}`, async (t) => {
      const script = model.script("In confidence.");
      const url = await urlBehindTls(t, model.env.PROVIDER_BASE_URL, certificate);
      const env = { ...trusting(authority), PROVIDER_BASE_URL: url, MCP_AGENT_MODEL_RETRIES: "0" };
      const { run } = await ask(t, env, script.question);
      const expected = isTrusted ? ["success", 1] : ["provider_unavailable", 0];
      assert.deepEqual([run.outcome, script.requests.length], expected);
    });
  }

  test(`a function, and a table with a certificate of ${what}`, async (t) => {
    const url = await urlBehindTls(t, stores.env.AWS_ENDPOINT_URL_DYNAMODB, certificate);
    const env = { ...trusting(authority), AWS_ENDPOINT_URL_DYNAMODB: url };
    const { status } = await askFunction(t, env, model.script("Kept.").question);
    assert.equal(status, isTrusted ? 200 : 503);
  });
}
