// The charts of an app or a resource, and the choice of how far back they reach.

import { chart } from "./chart.js";
import { fill, h, patch } from "./dom.js";
import { bytes, millis, number, percent } from "./format.js";
import { remember } from "./route.js";

const SPANS = [
  [60, "1 min"],
  [300, "5 min"],
  [3600, "1 h"],
  [21_600, "6 h"],
  [86_400, "24 h"],
  [604_800, "7 d"],
  [2_592_000, "30 d"],
];
const TRAFFIC_KEPT = 604_800;
const BUILT_IN = { cpu: ["CPU", percent], memory_bytes: ["Memory", bytes] };

/** Without `resource` the charts are the whole app's, and there are gauges too. */
export function historyCharts(page, resource) {
  const spans = SPANS.filter(([it]) => resource == null || it <= TRAFFIC_KEPT);
  let seconds = spans.find(([it]) => it === Number(page.values.seconds))?.[0] ?? 300;
  let loaded = 0;
  const [calls, latency] = [chart("Calls a second", number), chart("Latency", millis)];
  const [picker, gauges, gaugeCharts] = [
    h(".segments", { role: "group", "aria-label": "Time span" }),
    h(".columns.narrow"),
    new Map(),
  ];

  function showGauges(answer) {
    const names = Object.keys(answer.gauges).sort((a, b) => (b in BUILT_IN) - (a in BUILT_IN));
    if (String(names) !== String([...gaugeCharts.keys()])) {
      gaugeCharts.clear();
      names.forEach((name) =>
        gaugeCharts.set(name, chart(...(BUILT_IN[name] ?? [name.replace("app:", ""), number]))),
      );
      fill(
        gauges,
        [...gaugeCharts.values()].map((it) => it.element),
      );
    }
    gaugeCharts.forEach((it, name) => it.show(answer, [["", "passed", answer.gauges[name]]]));
  }

  const refresh = page.live(1000, async () => {
    patch(
      picker,
      spans.map(([it, label]) =>
        h("button", { "aria-pressed": String(it === seconds), onclick: () => pick(it) }, label),
      ),
    );
    // Stored history changes only once a minute.
    if (seconds > 300 && Date.now() - loaded < 20_000) return;
    const asked = seconds;
    const [traffic, readings] = await Promise.all([
      page.api.get("/traffic", { resource, seconds: Math.min(seconds, TRAFFIC_KEPT) }),
      resource == null && page.api.get("/gauges", { seconds }),
    ]);
    if (asked !== seconds) return;
    const column = (name) => traffic.points.map((point) => point[name]);
    calls.show(
      traffic,
      ["passed", "blocked", "errors"].map((name) => [name, name, column(name)]),
    );
    latency.show(traffic, [
      ["P99", "latency", column("p99_ms")],
      ["mean", "muted", column("mean_ms")],
    ]);
    if (readings) showGauges(readings);
    loaded = Date.now();
  });

  function pick(span) {
    [seconds, loaded] = [span, 0];
    remember({ seconds });
    refresh();
  }
  return { picker, traffic: h(".columns", calls.element, latency.element), gauges };
}
