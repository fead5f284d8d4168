import assert from "node:assert/strict";
import { after, test } from "node:test";
import { forever, gate, until } from "../support/http.mjs";
import { declares, startMcp, structured } from "../support/mcp.mjs";
import { call, startModel, textOf, together } from "../support/model.mjs";
import { startWaybill } from "../support/waybill.mjs";
import { failedWith, openChat } from "./chat-page.mjs";

const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

const slow = gate();
const model = await startModel();
const mcp = await startMcp({
  tools: {
    forecast: async ({ city }) => (await slow) ?? `Rain in ${city}, <b>all</b> week.`,
    measure: { _meta: declares({ produces: { mm: "weather/mm" } }), run: () => structured({ mm: 3 }) },
    broken: () => ({ isError: true, content: [{ type: "text", text: "The station is offline." }] }),
  },
});
const server = await startWaybill({
  env: { ...model.env, MCP_AGENT_MODEL_RETRIES: "0" },
  mcpServers: { weather: { url: mcp.url } },
});
after(() => Promise.all([server.stop(), model.stop(), mcp.stop()]));

test("an answer streams with a caret, and ends as Markdown with a table and highlighted code", async (t) => {
  const rest = gate();
  const answer = [
    "## Rainfall\n\nWales is **wet**, and",
    rest,
    " the west is wettest &amp; windiest.\n\n| Town | mm |\n|---|--:|\n| Capel Curig | 2,612 |\n| Cardiff | 1,152 |\n\n",
    '1. Load the data\n2. Sum it by `year`\n\n- [x] Checked\n\n```python\ntotal = sum(days)  # in mm\nprint("done")\n```\n',
    "\n> Figures are [long-term means](https://example.com/means).",
  ];
  model.on("How wet is Wales?", { reasoning: "The user wants figures.", text: answer });
  const chat = await openChat(t, server.url);
  await chat.submit("How wet is Wales?");

  await chat.see("Wales is wet, and");
  const caret = await chat.page.locator(".writing > p").evaluate((line) => getComputedStyle(line, "::after").content);
  assert.equal(caret, '""');
  await chat.audit("streaming");
  rest.open();
  await chat.idle();

  assert.equal(await chat.page.locator(".writing").count(), 0);
  await chat.see("wettest & windiest");
  await chat.expectTexts(chat.page.getByRole("cell"), ["Capel Curig", "2,612", "Cardiff", "1,152"]);
  await chat.expectTexts(chat.page.locator(".hljs-comment"), ["# in mm"]);
  await chat.button("Copy code").click();
  assert.equal(await chat.clipboard(), 'total = sum(days)  # in mm\nprint("done")');
  await chat.button("Copy answer").click();
  assert.match(await chat.clipboard(), /^## Rainfall\n\nWales is \*\*wet\*\*/);

  assert.equal(await chat.page.getByText("The user wants figures.").count(), 0);
  await chat.page.getByText("Reasoning", { exact: true }).click();
  await chat.see("The user wants figures.");
  await chat.button("Usage").click();
  await chat.see("10 tokens in, 5 out");
  await chat.audit("markdown");
});

test("a long code block keeps its text, colours and height from streaming to its end", async (t) => {
  const lines = Array.from({ length: 60 }, (_, at) => `x${at} = """one\n# two"""  # note ${at}\n\n`);
  const rest = gate();
  const script = model.script({ text: ["```python\n", ...lines.flatMap((line) => [line, 10]), "end", rest, "\n```"] });
  const chat = await openChat(t, server.url);
  await chat.submit(script.question);
  const code = chat.page.locator(".markdown pre");
  const look = async () => ({
    text: await code.textContent(),
    comments: await code.locator(".hljs-comment").allTextContents(),
    height: Math.round((await code.boundingBox()).height / 10),
  });
  await code.filter({ hasText: /end$/ }).getByText("# note 59").waitFor();
  const streaming = await look();
  rest.open();
  await chat.idle();
  assert.deepEqual(await look(), streaming);
  assert.equal(streaming.text, `${lines.join("")}end`);
});

test("the first answer takes at most 130 kB of gzipped JavaScript", async (t) => {
  const chat = await openChat(t, server.url);
  await chat.see("weather");
  await chat.audit("opening-tools");
  await chat.ask(model.script(call("broken"), "It is **down**.").question);
  await chat.see("It is down.");
  const bytes = await chat.scriptBytes();
  assert.ok(bytes > 0 && bytes <= 130_000, `${bytes} bytes`);
});

test("text from a user or a model runs nothing and loads nothing", async (t) => {
  const hostile = [
    "<script>window.ran = 1</script>",
    '<img src="http://127.0.0.1:9/a" onerror="window.ran = 1">',
    "[one](javascript:window.ran=1) [two](JaVa&#83;cript:window.ran=1) [three](data:text/html,x) [four](/api/threads)",
    "![chart](http://127.0.0.1:9/leak?thread=secret) and <b>bold</b>",
  ].join("\n\n");
  model.on("<i>Echo</i>", hostile);
  const chat = await openChat(t, server.url);
  await chat.ask("<i>Echo</i> <img src=x onerror=alert(1)>");

  await chat.see("<script>window.ran = 1</script>");
  await chat.see("<b>bold</b>");
  await chat.expectTexts(chat.questions, ["<i>Echo</i> <img src=x onerror=alert(1)>"]);
  await chat.expectTexts(chat.main.getByRole("link"), ["Image: chart (127.0.0.1:9)"]);
  assert.equal(await chat.main.locator("img, script, b, i").count(), 0);
  assert.equal(await chat.page.evaluate(() => window.ran), undefined);
});

test("each call shows its status, and opens to its arguments and result", async (t) => {
  const script = model.script(
    together(call("forecast", { city: "Bangor" }), call("broken"), call("forecast", { city: "@state:nowhere" })),
    "One of three worked.",
  );
  const chat = await openChat(t, server.url);
  await chat.submit(script.question);
  const [worked, refused] = [chat.call("forecast").first(), chat.call("forecast").last()];
  await chat.see("Running", worked);
  slow.open();
  await chat.idle();

  for (const moment of ["live", "reloaded"]) {
    await chat.see("Failed", chat.call("broken"));
    await chat.see("The station is offline.", chat.call("broken"));
    await chat.see("Refused", refused);
    assert.match(await worked.innerText(), /city: "Bangor"[\s\S]*\d (ms|s)/, moment);
    if (moment === "live") await chat.reload();
  }
  await worked.locator("summary").press("Enter");
  await chat.see('"city": "Bangor"', worked);
  await chat.see("Rain in Bangor, <b>all</b> week.", worked);
  await chat.audit("calls");
});

test("citations follow the answer, and an unknown activity prints its display", async (t) => {
  const chat = await openChat(t, server.url);
  await chat.ask("Cite something");
  const sources = [
    { id: "a", title: "Met Office averages", url: "https://example.com/averages" },
    { id: "b", title: "A trap", url: "javascript:alert(1)" },
  ];
  await chat.page.route(`**/api/threads/${chat.threadId}?*`, async (route) => {
    const thread = await server.get(`/threads/${chat.threadId}`);
    thread.messages.push(
      { id: "x", role: "activity", activityType: "plan.updated", content: { display: "Plan: 2 of 3 steps done" } },
      { id: "y", role: "activity", activityType: "answer.citations", content: { sources, display: "Sources: a, b" } },
    );
    await route.fulfill({ json: thread });
  });
  await chat.reload();

  await chat.see("Plan: 2 of 3 steps done");
  const list = chat.page.getByRole("list", { name: "Sources" });
  await chat.expectTexts(list.getByRole("listitem"), ["Met Office averages example.com", "A trap"]);
  assert.equal(await list.getByRole("link").count(), 1);
  await chat.audit("citations");
});

test("the page follows the stream until the reader scrolls up", async (t) => {
  const [second, third] = [gate(), gate()];
  const lines = (name) => Array.from({ length: 40 }, (_, index) => `${name} ${index + 1}.\n\n`).join("");
  const script = model.script({ text: [lines("First"), second, lines("Second"), third, lines("Third")] });
  const chat = await openChat(t, server.url);
  const scroller = chat.page.locator(".scroller");
  const atEnd = () =>
    chat.page.waitForFunction(() => {
      const { scrollHeight, scrollTop, clientHeight } = document.querySelector(".scroller");
      return scrollTop > 0 && scrollHeight - scrollTop - clientHeight < 2;
    });

  await chat.submit(script.question);
  await chat.see("First 40.");
  await atEnd();
  await scroller.evaluate((element) => (element.scrollTop = 200));
  await chat.button("Go to the latest message").waitFor();
  second.open();
  await chat.see("Second 40.");
  assert.equal(await scroller.evaluate((element) => element.scrollTop), 200);

  await chat.button("Go to the latest message").click();
  third.open();
  await chat.idle();
  await atEnd();
});

test("an export and Stop keep what was said so far, and the answer can be continued", async (t) => {
  const script = model.script({ text: ["Once upon a time", forever] }, "They lived happily.");
  const chat = await openChat(t, server.url);
  await chat.submit(script.question);
  await chat.see("Once upon a time");
  await chat.button(`Options for ${script.question}`).click();
  const { text } = await chat.download(chat.page.getByRole("menuitem", { name: "Export as Markdown" }));
  assert.match(text, /Once upon a time\n\n\*The answer was still being written/);
  await chat.button("Stop").click();

  await chat.see("Stopped.");
  await chat.see("Cut off here");
  await chat.button("Usage").click();
  await chat.see(/This turn\s*Not reported/);
  await chat.audit("stopped");
  await chat.button("Continue").click();
  await chat.expectTexts(chat.answers, ["Once upon a time", "They lived happily."]);
});

test("Stop freezes the answer at once, and what the server had written by then shows when it has stopped", async (t) => {
  const [more, cancel] = [gate(), gate()];
  const script = model.script({ text: ["Before.", more, " After."], ...call("measure") }, () => forever);
  const chat = await openChat(t, server.url);
  await chat.page.route("**/cancel", (route) => cancel.then(() => route.continue()));
  await chat.submit(script.question);
  await chat.see("Before.");
  await chat.button("Stop").click();
  await chat.button("Stopping").waitFor();
  more.open();
  // The count of values shows that the page has taken in what came after the text.
  await chat.button("State 1").waitFor();
  await chat.expectTexts(chat.answers, ["Before."]);
  cancel.open();
  await chat.see("Stopped.");
  await chat.expectTexts(chat.answers, ["Before. After."]);
});

test("a chat that is still being answered is not deleted, and the page says why in plain words", async (t) => {
  const { question } = model.script({ text: ["On and on", forever] });
  const chat = await openChat(t, server.url, { expectedErrors: [failedWith(409)] });
  await chat.submit(question);
  await chat.see("On and on");
  await chat.button(`Options for ${question}`).click();
  await chat.page.getByRole("menuitem", { name: "Delete" }).click();
  await chat.button("Delete").click();
  await chat.see("An answer is still being written in this chat. Wait for it, or stop it.");
  await chat.button("Cancel").click();
  await chat.button("Stop").click();
  await chat.see("Stopped.");
});

test("regenerating replaces the answer, and editing replaces all that follows", async (t) => {
  model.on("Name a river", "The Wye.");
  model.on("Name a hill", "Snowdon.", "Cadair Idris.");
  model.on("Name a lake", "Bala.");
  const chat = await openChat(t, server.url);
  await chat.ask("Name a river");
  await chat.ask("Name a hill");
  await chat.button("Regenerate").click();
  await chat.expectTexts(chat.answers, ["The Wye.", "Cadair Idris."]);
  await chat.idle();

  await chat.button("Edit question").first().click();
  const editor = chat.page.getByLabel("Edit your question");
  await editor.fill("Name a lake");
  await chat.audit("editing");
  await editor.press("Enter");
  await chat.expectTexts(chat.answers, ["Bala."]);
  await chat.reload();
  await chat.expectTexts(chat.questions, ["Name a lake"]);
  await chat.expectTexts(chat.answers, ["Bala."]);
});

test("regenerating keeps the old answer until a new one begins, and after a failure", async (t) => {
  const [failure, start] = [gate(), gate()];
  const script = model.script("The good one.", () => failure.then(() => ({ status: 429 })), { text: [start, "New."] });
  const chat = await openChat(t, server.url);
  await chat.ask(script.question);
  await chat.button("Regenerate").click();
  await until(() => script.requests.length === 2);
  await chat.expectTexts(chat.answers, ["The good one."]);
  failure.open();
  await chat.see("provider_rate_limited");
  await chat.expectTexts(chat.answers, ["The good one."]);
  await chat.audit("regenerate-failed");

  await chat.reload();
  await chat.button("Try again").click();
  await until(() => script.requests.length === 3);
  await chat.expectTexts(chat.answers, ["The good one."]);
  start.open();
  await chat.expectTexts(chat.answers, ["New."]);
});

test("a failed run says why, even after a reload, and can be tried again", async (t) => {
  const script = model.script({ status: 401 }, "Better now.");
  const chat = await openChat(t, server.url);
  await chat.ask(script.question);
  await chat.see("provider_auth", chat.page.getByRole("alert"));
  await chat.reload();
  await chat.see("provider_auth", chat.page.getByRole("alert"));
  await chat.audit("failed");

  await chat.button("Try again").click();
  await chat.expectTexts(chat.answers, ["Better now."]);
  await chat.expectTexts(chat.questions, [script.question]);
  assert.equal(await chat.page.getByRole("alert").count(), 0);
});

test("a question that failed keeps its reason when another is asked, unless it was answered after all", async (t) => {
  const chat = await openChat(t, server.url, { expectedErrors: [failedWith(404)] });
  await chat.ask(model.script({ status: 401 }).question);
  const reason = (await server.get(`/threads/${chat.threadId}`)).lastRun.message;
  await chat.ask(model.script({ status: 401 }, "Better now.").question);
  await chat.button("Try again").click();
  await chat.see("Better now.");
  await chat.ask(model.script("Fine.").question);
  await chat.reload();
  await chat.see(reason, chat.page.locator(".turn").first());
  assert.equal(await chat.page.locator(".failure").count(), 1);
  await chat.audit("failed-earlier");

  const tab = await chat.secondTab();
  await tab.see(reason, tab.page.locator(".turn").first());
  await tab.list.getByRole("link").first().hover();
  await tab.page
    .getByRole("button", { name: /^Options for/ })
    .first()
    .click();
  await tab.page.getByRole("menuitem", { name: "Delete" }).click();
  await tab.button("Delete").click();
  await chat.see("This chat is not here");
  assert.ok(!(await chat.page.evaluate(() => JSON.stringify(localStorage))).includes(reason));
});

test("files are attached by button, drop and paste, and survive an edit", async (t) => {
  const script = model.on("these files", "Got them.", "Still have them.");
  const chat = await openChat(t, server.url);
  const [chooser] = await Promise.all([chat.page.waitForEvent("filechooser"), chat.button("Attach files").click()]);
  await chooser.setFiles([
    { name: "towns.csv", mimeType: "application/vnd.ms-excel", buffer: Buffer.from("town,mm\nBangor,1100\n") },
    { name: "tool.exe", mimeType: "application/octet-stream", buffer: Buffer.from([77, 90, 0, 0]) },
  ]);
  await chat.button("Remove tool.exe").waitFor();

  await chat.box.evaluate((box, pixel) => {
    const holding = (file) => {
      const transfer = new DataTransfer();
      transfer.items.add(file);
      return transfer;
    };
    const bytes = Uint8Array.from(atob(pixel), (letter) => letter.charCodeAt(0));
    const dataTransfer = holding(new File(["Some notes"], "notes.md"));
    const clipboardData = holding(new File([bytes], "image.png", { type: "image/png" }));
    box.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
    box.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true, cancelable: true }));
  }, PIXEL);
  await chat.button("Remove image.png").waitFor();
  await chat.button("Remove notes.md").click();
  await chat.ask("Look at these files");

  assert.match(JSON.stringify(script.requests[0].messages), /data:image\/png;base64/);
  await chat.page.locator(".question img").waitFor();
  await chat.button("Edit question").click();
  await chat.page.getByLabel("Edit your question").and(chat.page.locator(":focus")).waitFor();
  await chat.page.keyboard.type(" again");
  await chat.page.keyboard.press("Enter");
  await chat.expectTexts(chat.answers, ["Still have them."]);
  assert.match(textOf(script.requests[1].messages.findLast(({ role }) => role === "user")), /these files again/);

  await chat.button("towns.csv").click();
  await chat.see("Attached by you", chat.panel);
  await chat.expectTexts(chat.panel.getByRole("cell").first(), ["Bangor"]);
  await chat.audit("attachments");
});

test("a question that the server refuses stays in the box, with its file", async (t) => {
  const chat = await openChat(t, server.url, { expectedErrors: [failedWith(422)] });
  const file = { name: "bad.json", mimeType: "application/json", buffer: Buffer.from("{nope") };
  await chat.page.locator("input[type=file]").setInputFiles(file);
  await chat.button("Remove bad.json").waitFor();
  await chat.submit("Read this");

  await chat.see(/^Not sent\..*bad\.json/i);
  assert.equal(await chat.box.inputValue(), "Read this");
  await chat.button("Remove bad.json").waitFor();
  assert.equal(await chat.questions.count(), 0);
});

test("a later turn is one request to the API, which is all that its cost counts", async (t) => {
  const chat = await openChat(t, server.url);
  async function take(answer) {
    await chat.submit(model.script(call("measure"), answer).question);
    await chat.see(answer);
    await chat.idle();
    await chat.loaded();
    return chat.requests.splice(0).filter((path) => path.startsWith("/api/"));
  }
  await take("Three millimetres.");
  assert.deepEqual(await take("Still three."), ["/api/runs"]);
});
