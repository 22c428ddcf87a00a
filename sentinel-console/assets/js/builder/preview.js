// The dialog that shows what a draft would do, and publishes it.

import { fill, h } from "../dom.js";
import { count, counted, percent, span } from "../format.js";
import { dialog, diff, empty, field, form, notice, options, table, tile } from "../widgets.js";

const SPANS = [
  [300, "Last 5 minutes"],
  [3600, "Last hour"],
  [86_400, "Last day"],
];
const MOST_ROWS = 100;

const COLUMNS = [
  ["Affected API", (it) => it.resource],
  ["Calls", (it) => count(it.calls), "number"],
  ["Blocked by current rules", (it) => count(it.blocked_before), "number"],
  [
    "Blocked by the draft",
    (it) => h(it.blocked_after > it.blocked_before ? "strong.warn" : "span", count(it.blocked_after)),
    "number",
  ],
  ["Share", (it) => percent(it.blocked_after / it.calls), "number"],
];

function estimate({ affected, seconds, nodes, notes, diff: changes }) {
  const total = (name) => affected.reduce((sum, it) => sum + it[name], 0);
  const [calls, before, after] = ["calls", "blocked_before", "blocked_after"].map(total);
  return [
    h(
      ".columns.tiles",
      tile("APIs affected", count(affected.length)),
      tile(`Calls in ${span(seconds)}, on ${counted(nodes, "node")}`, count(calls)),
      tile("Blocked by current rules", count(before)),
      tile(
        "Blocked by the draft",
        calls ? `${count(after)} (${percent(after / calls)})` : "–",
        after > before ? "warn" : "",
      ),
    ),
    affected.length
      ? table(COLUMNS, affected.slice(0, MOST_ROWS))
      : notice("warn", "No known API is affected. Check the names, if you expected one."),
    affected.length > MOST_ROWS &&
      h("p.muted", `And ${count(affected.length - MOST_ROWS)} more, which change less.`),
    notes.map((note) => h("p.muted", note)),
    diff(changes),
  ];
}

export function previewDialog(api, { base, text }, published) {
  const result = h(".stack");
  const seconds = h("select", { "aria-label": "Traffic to replay", onchange: replay }, options(SPANS));

  async function replay() {
    const asked = seconds.value;
    fill(result, empty("Replaying traffic…"));
    const shown = await api
      .post("/preview", { text, seconds: Number(asked) })
      .then(estimate, (error) => notice("bad", error.message));
    if (asked === seconds.value) fill(result, shown);
  }

  // Enter presses a form's first button, which here would publish to everyone.
  function onkeydown(event) {
    if (event.key !== "Enter") return;
    event.preventDefault();
    event.currentTarget.querySelector("button").click();
  }

  dialog("Preview", (close) =>
    form(
      async ({ message, how, share, key }) => {
        const canary = how === "canary" ? { share: `${share}%`, key } : undefined;
        const version = await api.post("/versions", { base, text, message, canary });
        close();
        published(version);
      },
      h(
        ".row",
        h("span.muted", "An estimate, from stored traffic replayed through the engine."),
        h(".push", seconds),
      ),
      result,
      field(
        "Message",
        h("input", {
          name: "message",
          maxlength: 500,
          placeholder: "What changes, and why",
          autofocus: true,
          autocomplete: "off",
        }),
      ),
      h(
        ".row.fields",
        h("button.primary", { name: "how", value: "all" }, "Publish to everyone"),
        h(
          ".row.fields.push",
          { onkeydown },
          field(
            "Percent",
            h("input", { name: "share", type: "number", value: 10, min: 0.01, max: 99, step: "any" }),
          ),
          field("Of callers, by", h("input", { name: "key", value: "ip", list: "keys", size: 16 })),
          h("button", { name: "how", value: "canary" }, "Start a canary"),
        ),
      ),
    ),
  );
  replay();
}
