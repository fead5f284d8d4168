import assert from "node:assert/strict";
import { after, test } from "node:test";
import { Chat } from "../support/client.mjs";
import { startWaybill } from "../support/waybill.mjs";
import { failedWith, openChat } from "./chat-page.mjs";
import { startSignedSite } from "./signed-site.mjs";

const server = await startWaybill();
const site = await startSignedSite(server);
const { pool } = site;
after(() => Promise.all([server.stop(), site.stop()]));

const open = (t, { path = "/", expectedErrors } = {}) =>
  openChat(t, site.url + path, { otherOrigins: [pool.url], expectedErrors });

async function signIn(chat) {
  await chat.page.getByLabel("Email").fill("ada@example.com");
  await chat.button("Sign in").click();
  await chat.see("ada@example.com", chat.list);
  await chat.page.waitForLoadState("networkidle");
  pool.grants.length = 0;
}

/** Makes the stored token look as it does near the end of its hour. */
const ageToken = (chat) =>
  chat.page.evaluate(() => {
    const key = Object.keys(localStorage).find((name) => name.startsWith("waybill.user:"));
    localStorage[key] = JSON.stringify({ ...JSON.parse(localStorage[key]), expires_at: Date.now() / 1000 + 5 });
  });

test("a link to a chat leads through sign-in and back to that chat, views included", async (t) => {
  const client = new Chat(server);
  const area = "@state:dataset-search/search_datasets/area_of_interest";
  await client.send(
    `/call search_datasets {"query":"rain"}\n/call clip_raster {"dataset_id":"era5-land","aoi":"${area}"}`,
  );
  const path = `/?thread=${client.agent.threadId}`;
  const chat = await open(t, { path });
  await signIn(chat);

  assert.equal(chat.page.url(), site.url + path);
  assert.ok(chat.requests.some((request) => request.includes("code_challenge_method=S256")));
  await chat.see("era5-land, clipped", chat.view);
  assert.equal(site.lastToken.accountId, "ada@example.com");
  await chat.audit("signed-in", { narrow: false });

  chat.requests.length = 0;
  await chat.page.reload();
  await chat.see("You said:");
  assert.ok(!chat.requests.some((request) => request.includes("oidc")), "a valid token needs no sign-in code");
});

test("a token that is about to expire is refreshed once, however many requests and tabs want it", async (t) => {
  const chat = await open(t);
  await signIn(chat);
  await ageToken(chat);
  const [tab] = await Promise.all([chat.secondTab(), chat.ask("Still me")]);
  await chat.see("You said: Still me");
  await tab.see("dataset-search");
  assert.deepEqual(pool.grants, ["refresh_token"]);
});

test("a token that the gateway refuses is refreshed, and the question goes through", async (t) => {
  const chat = await open(t, { expectedErrors: [failedWith(401)] });
  await signIn(chat);
  await site.lastToken.destroy();
  await chat.ask("Once more");
  await chat.expectTexts(chat.answers, ["You said: Once more"]);
  assert.deepEqual(pool.grants, ["refresh_token"]);
});

test("an unreachable pool keeps the session, an ended one signs in again, and the question outlives both", async (t) => {
  const chat = await open(t, { expectedErrors: [failedWith("400|net::ERR_")] });
  await signIn(chat);
  await ageToken(chat);
  pool.down = true;
  await chat.submit("Do not lose this");
  await chat.see("Not sent. The sign-in service could not be reached.");
  pool.down = false;

  await (await pool.latestRefreshToken()).destroy();
  await chat.page.context().clearCookies();
  await chat.box.press("Enter");
  await signIn(chat);
  assert.equal(await chat.box.inputValue(), "Do not lose this");
});

test("signing out revokes the refresh token, forgets toolset keys, and ends every tab's session", async (t) => {
  const chat = await open(t);
  await signIn(chat);
  await chat.page.evaluate(() => (localStorage["waybill.credentials"] = '{"x-key":"secret"}'));
  const tab = await chat.secondTab();
  await tab.see("dataset-search");

  await chat.page.getByRole("button", { name: /^Sign out/ }).click();
  await Promise.all([chat.page.getByLabel("Email").waitFor(), tab.page.getByLabel("Email").waitFor()]);
  assert.equal(await pool.latestRefreshToken(), undefined);
  const { origins } = await chat.page.context().storageState();
  assert.doesNotMatch(JSON.stringify(origins), /access_token|secret"/);
  assert.deepEqual(pool.grants, []);
});

test("a refused sign-in says why, and does not loop", async (t) => {
  const chat = await open(t);
  await chat.button("Refuse").click();
  await chat.see("Sign-in failed: This user is disabled.");
  await chat.audit("sign-in-failed");
  await chat.button("Try again").click();
  await chat.page.getByLabel("Email").waitFor();
});
