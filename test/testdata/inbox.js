// Uses the inbox as a person would. TestInbox starts the server and sets the variables.
const assert = require("node:assert/strict");
const { createHmac } = require("node:crypto");
const fs = require("node:fs");
const { chromium } = require("playwright-core");

const env = process.env;
const [address, token] = env.INBOX.split("#token=");
const markup = `<img src=x onerror="window.ran=1"><script>window.ran=1</script>`;

async function send(id, event) {
  const inner = JSON.stringify({ user: "U04QK2M8T", channel: "C05DEPLOYS", ts: "1798880000.000100", ...event });
  const body = `{"type":"event_callback","event":${inner},"event_id":"${id}","team_id":"T0231ACME","api_app_id":"A07GATE01","serial":9007199254740993}`;
  const time = String(Math.floor(Date.now() / 1000));
  const signature = "v0=" + createHmac("sha256", env.SECRET).update(`v0:${time}:${body}`).digest("hex");
  const headers = { "Content-Type": "application/json", "X-Slack-Request-Timestamp": time, "X-Slack-Signature": signature };
  assert.equal((await fetch(env.REQUEST_URL, { method: "POST", headers, body })).status, 200);
}

const chatter = [
  { type: "message", channel: "C02SUPPORT", text: "The export finished, and the customer has the file" },
  { type: "reaction_added", channel: undefined, reaction: "white_check_mark", item: { channel: "C02SUPPORT" } },
  { type: "app_mention", text: "<@U07GATEBOT> deploy checkout to staging" },
  { type: "message", text: "Staging looks good, shipping after lunch" },
  { type: "message", channel: "C01GENERAL", text: "Release notes are up for review" },
  { type: "app_mention", channel: "C02SUPPORT", text: "<@U07GATEBOT> open a ticket for the invoice bug" },
  { type: "message", channel: "C03DESIGN0", text: "New icons are in the library" },
];
let sent = 0;
const chat = () => send(`Ev08R7K${String(++sent).padStart(5, "0")}`, chatter[sent % chatter.length]);

async function run(page) {
  const see = (selector, hasText) => page.locator(selector, { hasText }).first().waitFor();
  const rowsAre = (list, n) => page.locator(n ? `${list}:has(> li:nth-child(${n}):last-child)` : `${list}:empty`).waitFor({ state: "attached" });
  const focused = (hasText) => see(":focus", hasText);
  const picture = (name) => env.SCREENSHOTS && page.screenshot({ path: `${env.SCREENSHOTS}/${name}.png` });

  // Signing in, by hand and by link.
  await page.goto(address);
  await page.getByLabel("Admin token").fill("wrong");
  await page.keyboard.press("Enter");
  await see("#sign-in-error", "not this server's token");
  await picture("sign-in");
  await page.goto(env.INBOX);
  await see("#no-events", "slackgate send");
  assert.ok(!page.url().includes(token), "the token stays in the address bar");
  await picture("empty");

  // Events arrive live, and markup stays text.
  await send("Ev08R7MARKUP", { type: "app_mention", text: markup, action_token: "short-lived" });
  await see("#event-rows li", markup);
  fs.writeFileSync(`${env.ORDERS}/orders.csv`, "order,customer,total\n1041,Northwind,250\n1042,Contoso,40\n1043,Fabrikam,1200\n");
  await see('[data-job="sink/crm"]', "failed");
  await send("Ev08R7DEAD01", { type: "app_mention", text: "<@U07GATEBOT> rollback search" });
  while (sent < 60) await chat();
  await send("Ev08R7DEAD02", { type: "app_mention", text: "<@U07GATEBOT> rollback checkout" });
  await see('[data-job="sink/bot"]', "2 dead");
  assert.equal(await page.locator("#wires path").count(), 7);
  await page.reload(); // it stays signed in, and starts with one page of events
  await page.getByRole("button", { name: "Show older" }).click();
  await rowsAre("#event-rows", 66);

  // Search and detail, by keyboard.
  await page.keyboard.press("/");
  await page.keyboard.type("ONERROR");
  await rowsAre("#event-rows", 1);
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("Enter");
  await see("#detail .fates li", /bot.*delivered/);
  const json = await page.locator("#detail pre").textContent();
  assert.equal(JSON.parse(json).event.text, markup);
  assert.equal(JSON.parse(json).event.action_token, "[masked]");
  assert.match(json, /9007199254740993/);
  await picture("markup");
  await page.keyboard.press("Escape");
  await page.locator("#detail").waitFor({ state: "hidden" });
  await focused(markup);

  await page.getByLabel("Search by").selectOption("when");
  await page.getByLabel("Search events").fill("event.text ==");
  await see("#event-note.error", "when:");
  await page.getByLabel("Search events").fill('event.text endsWith "rollback search"');
  await see("#event-rows li:only-child", "rollback search");
  await page.getByLabel("Search events").fill("");
  await page.getByLabel("Search by").selectOption("q");
  await rowsAre("#event-rows", 50);
  await page.locator("#event-rows button").first().click();
  await see("#detail .fates li", /bot.*HTTP 422.*dead/);

  if (env.SCREENSHOTS) {
    for (let i = 0; i < 130; i++) await chat().then(() => page.waitForTimeout(220 + 150 * Math.sin(i / 13) + 50 * Math.sin(i / 4)));
    await send("Ev08R7K2M4QX", chatter[2]);
    await page.locator("#event-rows .summary").first().filter({ hasText: "deploy checkout" }).waitFor();
    await page.locator("#event-rows button").first().click();
    await see("#detail", "Ev08R7K");
    await picture("overview");
  }

  // Dark, and narrow.
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await page.emulateMedia({ colorScheme: "dark" });
  assert.notEqual(await background(), light);
  await picture("dark");
  await page.getByLabel("Switch between light and dark").click();
  assert.equal(await background(), light);
  const wide = page.viewportSize();
  await page.setViewportSize({ width: 360, height: 1500 });
  await picture("narrow-detail");
  await page.getByRole("button", { name: "Close" }).click();
  await see("#event-rows li");
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
  await picture("narrow");
  await page.setViewportSize(wide);

  // Dead letters.
  await page.getByRole("tab", { name: "Events" }).press("ArrowRight");
  await rowsAre("#dead-rows", 2);
  await page.locator("#dead-rows button").first().press("Enter");
  await see("#detail pre", "<img src=x");
  await page.keyboard.press("ArrowDown");
  await see("#detail", "Ev08R7DEAD01");
  await picture("dead");
  await fetch(env.MEND);
  await page.locator("#detail").getByRole("button", { name: "Retry" }).click();
  await rowsAre("#dead-rows", 1);
  await page.getByRole("button", { name: "Retry all" }).click();
  await see("#no-dead");

  // Replay, and pause.
  await page.getByRole("button", { name: "Replay…" }).click();
  await page.getByLabel("To the sink").selectOption("bot");
  await page.getByLabel("Only when").fill('event_id == "Ev08R7MARKUP"');
  await page.keyboard.press("Enter");
  await see("#submit-replay", "Replay 1 event");
  await picture("replay");
  await page.keyboard.press("Enter");
  await see("#toast", "Replaying to bot");
  await page.getByRole("button", { name: "Pause crm" }).click();
  await see('[data-job="sink/crm"]', "paused");

  assert.equal(await page.evaluate(() => window.ran), undefined, "an event's markup ran");
  assert.equal(await page.locator('img[src="x"]').count(), 0);
}

(async () => {
  const browser = await chromium.launch({
    executablePath: env.CHROMIUM,
    args: ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync"],
  });
  try {
    const page = await browser.newPage({ viewport: { width: 1360, height: 900 }, deviceScaleFactor: env.SCREENSHOTS ? 1.5 : 1 });
    const faults = [];
    page.on("pageerror", (error) => faults.push(error.stack));
    page.on("console", (message) => /Content.Security.Policy|Trusted/i.test(message.text()) && faults.push(message.text()));
    page.on("request", (request) => request.url().startsWith(address) || faults.push(`loaded ${request.url()}`));
    await run(page).catch((error) => faults.push(error.stack));
    assert.deepEqual(faults, []);
  } finally {
    await browser.close();
  }
})();
