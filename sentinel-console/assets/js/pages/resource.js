// One resource: its traffic, the rules that refuse its calls, and its busiest keys.

import { h, patch } from "../dom.js";
import { count, number, percent } from "../format.js";
import { historyCharts } from "../history.js";
import { rulesHref } from "../route.js";
import { action, breakerBadge, card, empty, rateTiles, table, toast } from "../widgets.js";

/** Half of what the key sends to each node, since each node counts for itself. */
const suggestion = (rate, nodes) => Math.max(1, Number((rate / Math.max(nodes, 1) / 2).toPrecision(1)));

export function resource(page) {
  const {
    app,
    api,
    live,
    values: { name = "" },
  } = page;
  const [state, tiles, keys, rules] = [h(".row"), h(".columns.tiles"), h(".stack"), h("div")];
  const { picker, traffic } = historyCharts(page, name);

  function limitButton({ key }, { label, rate }, nodes) {
    const per_second = Math.round(suggestion(rate, nodes));
    async function limit() {
      const version = await api.post("/limit-key", { resource: name, key, label, per_second });
      toast(`Published v${version.number}: ${version.message}`);
    }
    const title = "On each node, for an hour. Published at once as a new version.";
    return action("edits", `Limit to ${count(per_second)}/s`, limit, {
      title,
      "data-key": JSON.stringify([key, label, per_second]),
    });
  }

  const ranking = (nodes) => (it) =>
    table(
      [
        [it.key.join(" + "), (top) => h("code", top.label)],
        ["Share", (top) => h("progress", { value: top.rate / it.rate })],
        ["", (top) => percent(top.rate / it.rate), "number"],
        ["Calls /s", (top) => number(top.rate), "number"],
        ["", (top) => limitButton(it, top, nodes), "number"],
      ],
      it.top,
    );

  live(2000, async () => {
    const [found, { nodes_up }] = await Promise.all([api.get("/resource", { name }), api.get("")]);
    const refusing = found.rules.filter((it) => it.blocked + it.would_block > 0);
    const ranked = found.keys.filter((it) => it.top.length);
    patch(state, found.breaker && [h("span.muted", "breaker"), breakerBadge(found.breaker)]);
    patch(tiles, rateTiles(found.now));
    patch(
      keys,
      ranked.length
        ? ranked.map(ranking(nodes_up))
        : empty(
            "No keys seen",
            h("p", "Give a limit a key, or add ", h("code", "observe: ip"), " to the resource's rules."),
          ),
    );
    patch(
      rules,
      refusing.length
        ? table(
            [
              ["Rule", (it) => h("code", it.rule)],
              ["Blocked", (it) => count(it.blocked), "number"],
              ["Would block", (it) => count(it.would_block), "number"],
            ],
            refusing,
          )
        : empty("No rule has refused a call"),
    );
  });

  return [
    h(
      ".row",
      h("h1", name),
      state,
      h("a.push", { href: rulesHref(app, name) }, "Open its rules"),
      picker,
    ),
    tiles,
    traffic,
    h(
      ".columns.ragged",
      card("Top keys", h("span.muted", "last 5 minutes"), keys),
      card("Blocked by", h("span.muted", "since the nodes started"), rules),
    ),
  ];
}
