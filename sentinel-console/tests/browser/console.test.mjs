// An operator's way through the console, with the example app under traffic. Each test goes on
// from where the last one ended.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { after, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { PASSWORD, browse, client, drag, folder, heartbeat, logIn, start, until } from "./rig.mjs";

const server = await start("sentinel", "console", "--data", folder());
const rules = `${server.url}/rules/axum-app#interval=200ms&optional=true&auth_env=RULES_AUTH`;
const app = await start("axum-app", "--rules", rules, "--admin", "127.0.0.1:0", "--dashboard", server.url);
const api = await client(server.url);
const { browser, page, faults } = await browse(server.url);

const status = (path) =>
  fetch(app.url + path).then(async (response) => (await response.text(), response.status));
const burst = (path) => Promise.all(Array.from({ length: 8 }, () => status(path)));
const button = (name) => page.getByRole("button", { name, exact: true });
const node = (name) => page.getByRole("group", { name, exact: true });
const tab = (name) => page.locator("nav").getByRole("link", { name }).click();
const source = page.getByLabel("Rules as text");
const textHas = (pattern) =>
  until(`the text has ${pattern}`, async () => pattern.test(await source.inputValue()));

let isRunning = true;
const traffic = (async () => {
  for (; isRunning; await sleep(50)) await Promise.all([status("/hello"), status("/users/7")]);
})();

after(async () => {
  isRunning = false;
  await traffic;
  await Promise.all([browser.close(), app.kill(), server.kill()]);
});

async function publish(how, message) {
  await button("Preview and publish").click();
  await page.getByLabel("Message").fill(message);
  await button(how).click();
  await page.getByText(message).waitFor();
}

test("logs in, and finds the app", async () => {
  await logIn(page, "admin", "not the password");
  await page.getByText("The name or the password is wrong").waitFor();
  await logIn(page);
  await page.getByRole("link", { name: "axum-app" }).click();
  await page.getByRole("link", { name: "/hello" }).click();
  await page.getByRole("link", { name: "Open its rules" }).click();
});

test("builds a rule by dragging", async () => {
  await drag(page, button("Rate over"), page.locator(".canvas"));
  await drag(page, button("Reject"), page.locator(".canvas"));
  await node("Rate over").getByLabel("Rate", { exact: true }).fill("2/s");
  assert.equal(await source.inputValue(), "resources: []\n");
  await drag(page, button("Connect Rate over"), node("Reject"));
  await textHas(/match: \/hello\s+limits:\s+- rate: 2\/s/);
  assert.equal(await page.locator(".wire").count(), 1);
});

test("previews it on recorded traffic, and publishes it", async () => {
  const text = await source.inputValue();
  await until(
    "there is traffic to replay",
    async () => (await api("/apps/axum-app/preview", { text })).affected[0].calls > 30,
  );
  await button("Preview and publish").click();
  const cells = page.getByRole("dialog").getByRole("row", { name: "/hello" }).getByRole("cell");
  await cells.first().waitFor();
  const [calls, before, after] = (await cells.allTextContents())
    .slice(1, 4)
    .map((it) => Number(it.replace(",", "")));
  assert.ok(before === 0 && after > 0 && after < calls, `${calls} calls, ${before} then ${after} blocked`);
  assert.ok(!(await burst("/hello")).includes(429));
  await page.getByLabel("Message").fill("Slow down hello");
  await button("Publish to everyone").click();
  await page.getByRole("row", { name: /up v1 http/ }).waitFor();
});

test("the app returns 429, and the chart shows it", async () => {
  assert.ok((await burst("/hello")).includes(429));
  await tab("Overview");
  await page.getByRole("img", { name: "Calls a second" }).locator(".blocked .curve").waitFor();
  await until(
    "the legend counts blocks",
    async () => Number(await page.locator("[data-series=blocked] strong").textContent()) > 0,
  );
});

test("rolls back", async () => {
  await tab("Versions");
  await button("Roll back to no rules").click();
  await page.getByRole("row", { name: /up v2 http/ }).waitFor();
  assert.deepEqual(new Set(await burst("/hello")), new Set([200]));
});

test("builds by keyboard, and keeps the builder and the text in step", async () => {
  await tab("Rules");
  await textHas(/resources/);
  await page.getByText("no conflicts").waitFor();
  await page.getByLabel("Name, route or glob").fill("/users/{id}");
  await page.keyboard.press("Enter");
  for (const name of ["Errors over", "Serve cached", "Connect Errors over", "Connect Serve cached"])
    await button(name).press("Enter");
  await textHas(/error_ratio: 0.5[^]*cached:\s+max_age: (24h|1d)/);
  await page.getByText("no conflicts").waitFor();

  await source.fill("resources:\n  - match: /users/{id}\n    limits: [{ rate: 5/s }, { rate: 9/s }]\n");
  await page.locator(".node.flagged").waitFor();
  assert.equal(await page.locator(".node.flagged").getByLabel("Rate", { exact: true }).inputValue(), "9/s");
  await source.fill("resources:\n  - match: /users/{id}\n    limts: []\n");
  await page.getByRole("button", { name: /line 3.*limts.*limits/ }).waitFor();
  assert.ok(await button("Preview and publish").isDisabled());
});

test("does not publish a stale draft over someone else's version", async () => {
  await source.fill("resources: [{ match: '/users/{id}', limits: [{ rate: 900/s, key: 'path:id' }] }]");
  await page.getByText("no conflicts").waitFor();
  await api("/apps/axum-app/versions", {
    base: 2,
    text: "resources: [{ match: /slow, limits: [{ concurrency: 5 }] }]",
  });
  await page.getByText("Version 3 was published while you edited").waitFor();
  assert.ok(await button("Preview and publish").isDisabled());
  await button("Keep mine, undoing theirs").click();
});

test("runs a canary, and promotes it", async () => {
  await publish("Start a canary", "Limit each user");
  await page.getByRole("columnheader", { name: /Errors, canary/ }).waitFor();
  await button("Promote").click();
  await page.getByRole("row", { name: /up v5 http/ }).waitFor();
});

test("limits a top key with one click", async () => {
  // The new limit must also hold beside an entry for one method.
  await api("/apps/axum-app/versions", {
    base: 5,
    text: "resources: [{ match: 'GET /users/{id}', limits: [{ rate: 900/s, key: 'path:id' }] }]",
  });
  await tab("Overview");
  await page.getByRole("link", { name: "/users/{id}" }).click();
  await page
    .getByRole("row", { name: /^7 / })
    .getByRole("button", { name: /Limit to/ })
    .click();
  await until("the key is limited", async () => (await burst("/users/7")).includes(429));
  assert.ok(!(await burst("/users/8")).includes(429));
});

test("imports OpenAPI, and copies a rule to a tag", async () => {
  await tab("APIs");
  await button("Import OpenAPI").click();
  await page.getByLabel("Or its text").fill(`openapi: 3.1.0
paths:
  /orders/{orderId}: { get: { tags: [by-id], x-sentinel: { limits: [{ rate: 5/s, key: "path:orderId" }] } } }
  /items/{itemId}: { get: { tags: [by-id] } }`);
  await button("Import").click();
  await button("GET /orders/{orderId}").click();
  await button("Copy to a tag").click();
  await button("Copy").click();
  await page.getByText("orderId → itemId").waitFor();
  await button("Close").click();
  await textHas(/key: "?path:itemId/);
});

test("a resource named <script> stays text on every page", async (t) => {
  const name = "<script>alert(1)</script><img src=x onerror=alert(2)>";
  const java = createServer((request, response) =>
    response.end(`${Math.floor(Date.now() / 1000 - 1) * 1000}|${name}|90|0|90|0|3|0|0|0\n`),
  );
  await once(java.listen(0, "127.0.0.1"), "listening");
  t.after(() => (java.close(), java.closeAllConnections()));
  await heartbeat(server.url, { app: "java-app", hostname: name, port: java.address().port });
  const text = JSON.stringify({ resources: [{ match: name, limits: [{ name, rate: "1/s" }] }] });
  await api("/apps/java-app/versions", { base: 0, text, message: name });
  await api("/apps/java-app/alert-rules", { resource: "*", metric: "calls", threshold: 1 });

  for (const where of [
    "overview",
    `resource?name=${encodeURIComponent(name)}`,
    "apis",
    "rules",
    "versions",
    "alerts",
  ]) {
    await page.goto(`${server.url}/#/apps/java-app/${where}`);
    await page.reload();
    await page.locator("main :is(a, h1, button, td div)").getByText(name).first().waitFor();
    assert.equal(await page.locator("main script, main img").count(), 0);
  }
});

test("a viewer can look, and has nothing to publish with", async () => {
  await api("/users/watcher", { role: "viewer", password: PASSWORD }, "PUT");
  await page.goto(`${server.url}/#/apps/axum-app/versions`);
  await button("Log out").click();
  await logIn(page, "watcher");
  await page.getByText("Slow down hello").waitFor();
  assert.equal(await page.getByRole("button", { name: /Roll back/ }).count(), 0);
});

test("the builder leaves a list of fallbacks to the text, and replaces it whole", async () => {
  const seen = await page.evaluate(async () => {
    const folder = new URL("builder/", document.querySelector("script[type=module]").src);
    const [{ Graph }, { CACHED }] = [await import(`${folder}graph.js`), await import(`${folder}pieces.js`)];
    const graph = new Graph({ limits: [{ rate: "1/s" }], fallback: [{ when: "blocked", message: "Busy" }] });
    const [condition] = graph.nodes().conditions;
    graph.connect(condition, graph.add(CACHED));
    return [condition.action.kind.title, Object.keys(graph.entry.fallback)];
  });
  assert.deepEqual(seen, ["Fall back", ["cached"]]);
});

test("no script failed, and nothing was loaded from elsewhere", () => assert.deepEqual(faults, []));
