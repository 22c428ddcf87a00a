// The alerts that were sent, and the rules that raise them.

import { h, patch } from "../dom.js";
import { millis, moment, number } from "../format.js";
import { href } from "../route.js";
import { action, badge, card, empty, field, form, options, resourceLink, table } from "../widgets.js";

const METRICS = {
  error_percent: ["Errors", "%", (it) => `${number(it)}%`],
  p99_ms: ["P99", "ms", millis],
  blocked: ["Blocked", "/s", (it) => `${number(it)}/s`],
  calls: ["Calls", "/s", (it) => `${number(it)}/s`],
};

const RELATED = {
  latency: (app, it) => [
    it.downstream && "Downstream, ",
    resourceLink(app, it.resource),
    ` slowed from ${millis(it.before_ms)} to ${millis(it.now_ms)}`,
  ],
  breaker: (app, it) => ["The breaker of ", resourceLink(app, it.resource), " was open"],
  version: (app, it) => [
    `${it.author} published `,
    h("a", { href: href(app, "versions") }, `v${it.number}`),
    ` at ${moment(it.time_ms)}`,
    it.message && `: ${it.message}`,
  ],
};

function reading({ metric, value, threshold, learned }) {
  const [name, , spell] = METRICS[metric];
  return [
    `${name} at `,
    h("strong", spell(value)),
    `, over ${learned ? "the learned " : ""}${spell(threshold)}.`,
  ];
}

/** What is over its threshold at this moment. */
export const firingNotice = (app, firing) =>
  firing.length > 0 &&
  h(
    ".notice.firing.bad",
    firing.map((it) => h("span", resourceLink(app, it.resource), " ", reading(it))),
  );

function alertItem(it) {
  return h(
    "article.alert",
    h(
      ".row",
      badge(it.level === "escalated" ? "bad" : "warn", it.level),
      h("strong", resourceLink(it.app, it.resource)),
      h("span.muted.push", moment(it.time_ms)),
    ),
    h("p", reading(it), it.triggers > 1 && ` Triggered ${it.triggers} times in 10 minutes.`),
    h(
      "ul",
      it.related.map((change) => h("li", RELATED[change.kind](it.app, change))),
    ),
    it.webhook_error && h("p.bad", `The webhook failed: ${it.webhook_error}`),
  );
}

export function alerts({ app, api, live }) {
  const [firing, sent, rules, webhook] = [h(".stack"), h("div"), h("div"), h("span.muted")];
  const columns = [
    ["Resource", (it) => h("code", it.resource)],
    ["Metric", (it) => METRICS[it.metric][0]],
    [
      "Over",
      (it) => (it.threshold == null ? badge("muted", "learned") : METRICS[it.metric][2](it.threshold)),
    ],
    [
      "",
      ({ id }) =>
        action("danger.edits", "Remove", () => api.delete(`/alert-rules/${id}`).then(refresh), {
          "data-key": id,
        }),
      "number",
    ],
  ];
  const refresh = live(3000, async () => {
    const found = await api.get("/alerts");
    patch(firing, firingNotice(app, found.firing));
    patch(
      sent,
      found.alerts.length
        ? found.alerts.map(alertItem)
        : empty("No alerts", "None has been sent in the last 30 days."),
    );
    patch(
      rules,
      found.rules.length
        ? table(columns, found.rules)
        : empty("Nothing is watched", "Without a rule there are no alerts."),
    );
    patch(webhook, found.webhook ? "also posted to the webhook" : "no webhook is set");
  });

  async function add({ threshold, ...rule }, element) {
    await api.post("/alert-rules", { ...rule, threshold: threshold === "" ? null : Number(threshold) });
    element.reset();
    await refresh();
  }
  const adder = form(
    add,
    h(
      ".row.fields",
      field("Resource or glob", h("input", { name: "resource", value: "*", required: true })),
      field(
        "Metric",
        h(
          "select",
          { name: "metric" },
          options(Object.entries(METRICS).map(([key, [name, unit]]) => [key, `${name} (${unit})`])),
        ),
      ),
      field("Over", h("input", { name: "threshold", type: "number", min: 0, step: "any" })),
      h("button", "Add alert rule"),
    ),
    h(
      "p.muted",
      "Leave the threshold empty to learn it from the last day. That takes 40 minutes of history.",
    ),
  );
  return [
    h("h1", "Alerts"),
    firing,
    h(
      ".columns.ragged",
      card("Sent", webhook, sent),
      card("Rules", null, h(".stack", rules, h(".edits", adder))),
    ),
  ];
}
