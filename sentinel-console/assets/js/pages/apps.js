// All apps, with those in trouble first.

import { sparkline } from "../chart.js";
import { h, patch } from "../dom.js";
import { counted, millis, number } from "../format.js";
import { href } from "../route.js";
import { badge, empty, table, trouble } from "../widgets.js";

export function troubles(app) {
  const down = app.nodes_known - app.nodes_up;
  return [
    app.firing.length > 0 &&
      h(
        "a",
        { href: href(app.name, "alerts") },
        badge("bad", `${counted(app.firing.length, "alert")} firing`),
      ),
    app.open_breakers > 0 && badge("bad", `${counted(app.open_breakers, "breaker")} open`),
    down > 0 && badge("bad", `${counted(down, "node")} down`),
    app.version?.canary && h("a", { href: href(app.name, "versions") }, badge("warn", "canary running")),
  ].filter(Boolean);
}

const calm = (app) => (app.nodes_up ? badge("good", "up") : badge("muted", "no nodes"));

const COLUMNS = [
  ["App", (app) => h("a", { href: href(app.name) }, h("strong", app.name))],
  ["State", (app) => h(".row", troubles(app).length ? troubles(app) : calm(app))],
  ["Last minute", (app) => sparkline(app.trend)],
  ["Passed /s", (app) => number(app.now.passed), "number"],
  ["Blocked /s", (app) => trouble("warn", app.now.blocked), "number"],
  ["Errors /s", (app) => trouble("bad", app.now.errors), "number"],
  ["P99", (app) => millis(app.now.p99_ms), "number"],
  ["Nodes", (app) => app.nodes_up, "number"],
  ["Rules", (app) => (app.version ? `v${app.version.number}` : "–"), "number"],
];

const firstSteps = () =>
  empty(
    "No app has registered yet",
    h(
      "p",
      "Start the console with ",
      h("code", "--allow CIDR"),
      " or ",
      h("code", "SENTINEL_DASHBOARD_TOKEN"),
      ", and send it an app's heartbeat.",
    ),
    h(
      "pre",
      `// Rust\nadmin.heartbeat(Dashboard::new("${location.host}")?, server.address())\n\n// Java\n-Dcsp.sentinel.dashboard.server=${location.host}`,
    ),
    h("p", "To look around first, run ", h("code", "sentinel console --demo"), "."),
  );

export function apps({ api, live }) {
  const list = h("section.card");
  live(2000, async () => {
    const all = (await api.get("/apps")).sort((a, b) => troubles(b).length - troubles(a).length);
    patch(list, all.length ? table(COLUMNS, all) : firstSteps());
  });
  return [h("h1", "Apps"), list];
}
