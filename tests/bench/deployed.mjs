// The functions as a deployment has them by default. The comparisons have neither TLS nor Bedrock.

import assert from "node:assert/strict";
import * as bedrock from "../providers/mock/bedrock.mjs";
import { startMock } from "../providers/mock/server.mjs";
import { call } from "../support/model.mjs";
import { behindTls, certify, trusting } from "../support/tls.mjs";
import { Thread } from "./client.mjs";
import { startSubject } from "./subjects.mjs";
import { survey } from "./tools.mjs";

const MODEL = "global.amazon.nova-2-lite-v1:0";

/** A subject that speaks TLS to the stores and to Bedrock. Its `turn` calls a tool, whose 40 kB result goes to S3. */
export async function startDeployed() {
  certify("authority");
  certify("server", "authority", "127.0.0.1");
  // The request is signed with the stores' key, which the mock does not know.
  const mock = await startMock({ ...bedrock, authorized: () => true }, MODEL);
  const provider = await behindTls(mock.url, "server");
  const env = { PROVIDER_MODEL: `bedrock:${MODEL}`, PROVIDER_BASE_URL: provider.url, PROVIDER_API_KEY: "" };
  const options = { env: { ...env, ...trusting("authority") }, certificate: "server" };
  const subject = await startSubject("functions", mock, options);

  async function turn() {
    const { tool, args } = survey(40_000);
    const { requests } = mock.script(call(tool, args), "It is surveyed.");
    const run = await new Thread(subject).post({ question: "Survey it, please.", forget() {} });
    assert.equal(run.text, "It is surveyed.");
    assert.match(JSON.stringify(requests[1].results), /bench\/parcels/);
    return run;
  }

  return { ...subject, turn, stop: () => subject.stop().then(provider.stop).then(mock.stop) };
}
