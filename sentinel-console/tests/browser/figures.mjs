// Times each page with 1,000 busy resources, 7 days of their history and 30 days of gauges.

import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { statSync } from "node:fs";
import { createServer } from "node:http";

import { browse, client, folder, heartbeat, logIn, start, until } from "./rig.mjs";

const [RESOURCES, SAMPLES] = [1000, 7];
const names = Array.from({ length: RESOURCES }, (_, at) => `/api/things-${at}/{id}`);
const data = folder();

await (await start("sentinel", "console", "--data", data)).kill();
const upTo = (count) =>
  `WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i + 1 < ${count})`;
execFileSync("sqlite3", [
  `${data}/console.db`,
  `
  PRAGMA journal_mode = OFF;
  INSERT INTO apps VALUES ('big');
  INSERT INTO series VALUES (0, 'big', '');
  ${upTo(RESOURCES)} INSERT INTO series SELECT i + 1, 'big', '/api/things-' || i || '/{id}' FROM n;
  CREATE TEMP TABLE times AS ${upTo(7 * 1440)} SELECT unixepoch() / 60 * 60 - (7 * 1440 - i) * 60 AS t, 400 + abs(random() % 400) AS calls FROM n;
  INSERT INTO minutes SELECT id, t, calls, calls / 50, calls / 100, calls, calls * 9000, calls * 70 FROM series NOT INDEXED CROSS JOIN times;
  ${upTo(30 * 288)} INSERT INTO gauges SELECT 'big', column1, unixepoch() / 300 * 300 - i * 300, column2 * (1 + random() % 9 / 40.0)
    FROM n, (VALUES ('cpu', 0.4), ('memory_bytes', 3e8), ('app:pool', 20));`,
]);

// A node that reports ten calls a second on every resource.
const node = createServer((request, response) => {
  const { pathname, searchParams } = new URL(request.url, "http://node");
  const until_ms = Math.floor(Date.now() / 1000) * 1000;
  const seconds = [];
  for (
    let time_ms = Number(searchParams.get("since") ?? until_ms - 60_000);
    time_ms < until_ms;
    time_ms += 1000
  ) {
    seconds.push({
      time_ms,
      passed: 10,
      blocked: 0,
      succeeded: 10,
      failed: 0,
      cancelled: 0,
      in_flight: 0,
      mean_us: 9000,
      p50_us: 8000,
      p95_us: 20_000,
      p99_us: 40_000,
    });
  }
  response.end(
    JSON.stringify(
      pathname === "/api/snapshot"
        ? { started_ms: 1, until_ms, resources: names.map((name) => ({ name, seconds })) }
        : [],
    ),
  );
});
await once(node.listen(0, "127.0.0.1"), "listening");

const server = await start("sentinel", "console", "--data", data);
const api = await client(server.url);
const beat = () => heartbeat(server.url, { app: "big", port: node.address().port, admin: "1" });
const beating = setInterval(beat, 10_000);
await beat();
const entries = names.slice(0, 50).map((name) => `  - match: ${name}\n    limits: [{ rate: 100/s }]\n`);
await api("/apps/big/versions", { base: 0, text: `resources:\n${entries.join("")}` });
await until("the node is polled", async () => (await api("/apps/big")).now.passed > 0);

const { browser, page } = await browse(server.url);
await logIn(page);
await page.getByRole("link", { name: "big" }).waitFor();

/** From the change of address until each selector finds something. */
const open = ([hash, selectors]) =>
  new Promise((resolve) => {
    const began = performance.now();
    const watcher = new MutationObserver(() => {
      if (!selectors.every((it) => document.querySelector(it))) return;
      watcher.disconnect();
      document.body.getBoundingClientRect();
      resolve(performance.now() - began);
    });
    addEventListener("hashchange", () => watcher.observe(document.body, { childList: true, subtree: true }), {
      once: true,
    });
    location.hash = hash;
  });

const charts = [".plot .passed", ".plot .latency"];
const PAGES = [
  ["Apps", "/", [".spark"]],
  ["Overview, live", "/apps/big/overview", [...charts, ".spark", ".tile"]],
  ["Overview, 7 days", "/apps/big/overview?seconds=604800", [...charts, ".spark", ".narrow .curve"]],
  ["Overview, 30 days", "/apps/big/overview?seconds=2592000", [...charts, ".spark", ".narrow .curve"]],
  [
    "Resource, 7 days",
    `/apps/big/resource?seconds=604800&name=${encodeURIComponent(names[500])}`,
    [...charts, ".tile"],
  ],
  ["APIs", "/apps/big/apis", ["td"]],
  ["Rules", "/apps/big/rules", [".node"]],
  ["Versions", "/apps/big/versions", [".diff"]],
  ["Alerts", "/apps/big/alerts", [".empty"]],
];
console.log(`The database is ${Math.round(statSync(`${data}/console.db`).size / 1e6)} MB.\n`);
console.log("| Page | Slowest request, median | Drawn, median | Drawn, longest |\n|---|---|---|---|");
const slowestRequest = () =>
  Math.max(...performance.getEntriesByType("resource").map((it) => it.responseEnd - it.requestStart));
for (const [title, hash, selectors] of PAGES) {
  const [requests, times] = [[], []];
  while (times.length < SAMPLES) {
    await page.evaluate(open, ["/account", ["td"]]);
    await page.evaluate(() => performance.clearResourceTimings());
    times.push(await page.evaluate(open, [hash, selectors]));
    requests.push(await page.evaluate(slowestRequest));
  }
  const ms = (all, at) => `${Math.round(all.sort((a, b) => a - b).at(at))} ms`;
  console.log(`| ${title} | ${ms(requests, SAMPLES >> 1)} | ${ms(times, SAMPLES >> 1)} | ${ms(times, -1)} |`);
}

clearInterval(beating);
await Promise.all([browser.close(), server.kill()]);
node.close();
