// Publishes through a real Nacos server to the example app.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { test } from "node:test";

import { client, folder, start, until } from "./rig.mjs";

const SOURCE = "nacos://127.0.0.1:8848/{app}-policy#group=SENTINEL_GROUP";
const skip = !existsSync(process.env.RNACOS_BIN) && "run scripts/real-servers --install nacos first";

/** On a busy machine r-nacos can panic at its first start, and then drops writes. */
function startNacos(t) {
  const env = { RNACOS_SDK_HOST: "127.0.0.1", RNACOS_HTTP_CONSOLE_PORT: "0", RNACOS_DATA_DIR: folder() };
  const nacos = spawn(process.env.RNACOS_BIN, {
    env,
    cwd: env.RNACOS_DATA_DIR,
    stdio: ["ignore", "ignore", "pipe"],
  });
  t.after(() => nacos.kill("SIGKILL"));
  nacos.stderr.on(
    "data",
    (log) =>
      log.includes("panicked") && !nacos.killed && nacos.once("exit", () => startNacos(t)).kill("SIGKILL"),
  );
}

test("a version that was published while Nacos was down reaches the app", { skip }, async (t) => {
  const server = await start("sentinel", "console", "--data", folder(), "--publish", SOURCE);
  const rules = `${SOURCE.replace("{app}", "axum-app")}&optional=true`;
  const app = await start("axum-app", "--rules", rules, "--admin", "127.0.0.1:0", "--dashboard", server.url);
  t.after(() => Promise.all([server.kill(), app.kill()]));
  const api = await client(server.url);
  await until("the app has registered", async () => (await api("/apps")).length);

  await api("/apps/axum-app/versions", {
    base: 0,
    text: "resources: [{ match: /hello, limits: [{ rate: 0/s }] }]",
  });
  await until("the failure shows", async () => (await api("/apps/axum-app")).targets[0].error);
  startNacos(t);
  await until("the node runs it", async () => (await api("/apps/axum-app")).nodes[0].version === 1);
  assert.equal((await fetch(`${app.url}/hello`)).status, 429);
});
