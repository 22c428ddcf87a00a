// Kills the console in the middle of publishing, again and again.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { client, folder, heartbeat, start, until } from "./rig.mjs";

const KILLS = 10;
const textOf = (number) => `resources: [{ match: /a, limits: [{ rate: ${number}/s }] }]\n`;

test("kill -9 during a publish loses no acknowledged version", async (t) => {
  const [data, target] = [folder(), folder()];
  let [acknowledged, checked] = [0, 0];
  for (let round = 0; round <= KILLS; round++) {
    const server = await start("sentinel", "console", "--data", data, "--publish", `${target}/{app}.yaml`);
    t.after(server.kill);
    const api = await client(server.url);
    if (round === 0) await heartbeat(server.url, { app: "shop", port: new URL(server.url).port });

    let { version: base } = await api("/apps/shop/rules");
    assert.ok(
      base === acknowledged || base === acknowledged + 1,
      `${acknowledged} were acknowledged, and ${base} are there`,
    );
    for (; checked < base; checked++)
      assert.equal((await api(`/apps/shop/versions/${checked + 1}`)).text, textOf(checked + 1));
    if (round === KILLS) {
      await until(
        "the file has caught up",
        async () => (await api("/apps/shop")).targets[0].version === base,
      );
      assert.equal(readFileSync(`${target}/shop.yaml`, "utf8"), textOf(base));
      return t.diagnostic(`${acknowledged} acknowledged versions outlived ${KILLS} kills`);
    }

    async function publish() {
      base = acknowledged = (await api("/apps/shop/versions", { base, text: textOf(base + 1) })).number;
    }
    await publish();
    const killed = sleep(20 + 13 * round).then(server.kill);
    await assert.rejects(async () => {
      for (;;) await publish();
    }, TypeError);
    await killed;
  }
});
