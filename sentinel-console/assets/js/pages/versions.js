// The history of the rules, the running canary, and who runs what.

import { h, patch } from "../dom.js";
import { count, millis, moment, percent } from "../format.js";
import { nodeTable } from "../nodes.js";
import { href } from "../route.js";
import { action, badge, card, diff, empty, resourceLink, table, toast } from "../widgets.js";

const PAGE = 50;

function canaryCard(app, { version, rules }, end) {
  const sides = (title, measure, spell, isWorse = () => false) => [
    [
      `${title}, canary`,
      (it) =>
        h(
          isWorse(measure(it.canary), measure(it.control)) ? "strong.bad" : "strong",
          spell(measure(it.canary)),
        ),
      "number",
    ],
    ["others", (it) => spell(measure(it.control)), "beside"],
  ];
  const columns = [
    ["Resource", (it) => resourceLink(app, it.resource)],
    ["Rule", (it) => h("code", it.rule)],
    ["Blocked", (it) => count(it.blocked), "number"],
    ...sides("Calls", (side) => side.calls, count),
    ...sides(
      "Errors",
      (side) => side.failed / side.calls,
      percent,
      (canary, others) => canary > others * 1.2 + 0.005,
    ),
    ...sides(
      "Latency",
      (side) => side.latency_us / side.calls / 1000,
      millis,
      (canary, others) => canary > others * 1.2 + 1,
    ),
  ];
  const button = (kind, label) =>
    action(`${kind}.edits`, label, () => end(label.toLowerCase(), version.number), {
      "data-key": version.number,
    });
  return card(
    [`Canary of v${version.number} `, badge("warn", `since ${moment(version.time_ms)}`)],
    [button("danger", "Abort"), button("primary", "Promote")],
    rules.length
      ? table(columns, rules)
      : empty("Waiting for calls", "Both groups show once a node has the version and traffic."),
  );
}

export function versions({ app, api, live }) {
  const [canary, list, detail, nodes] = [h(".stack"), h(".stack"), h(".stack"), h(".stack")];
  let before, picked, shown;

  async function publish(path, body) {
    const version = await api.post(path, body);
    toast(`Published v${version.number}: ${version.message}`);
    before = picked = undefined;
    await refresh();
  }

  function rollBack(version, base) {
    const button = (label, to) =>
      action("edits", label, () => publish("/rollback", { base, to }), { "data-key": `${to} ${base}` });
    if (version.canary) return null;
    if (version.number < base) return button(`Roll back to v${version.number}`, version.number);
    return base === 1 && button("Roll back to no rules", 0);
  }

  async function showDetail(number) {
    if (number === shown) return;
    const version = await api.get(`/versions/${number}`);
    shown = number;
    patch(
      detail,
      card(
        `What v${number} changed`,
        null,
        h(
          ".stack",
          diff(version.diff),
          h("details", h("summary.muted", "The whole text"), h("pre", version.text)),
        ),
      ),
    );
  }

  const refresh = live(2000, async () => {
    const [state, all, trial] = await Promise.all([
      api.get(""),
      api.get("/versions", { before }),
      api.get("/canary"),
    ]);
    const [latest, open] = [state.version?.number, picked ?? all[0]?.number];
    const turn = (label, to) =>
      h("button.small", { "data-key": String(to), onclick: () => ((before = to), refresh()) }, label);
    const pick = ({ number }) =>
      h(
        "button",
        {
          "data-key": number,
          "aria-current": number === open && "true",
          onclick: () => ((picked = number), refresh()),
        },
        `v${number}`,
      );
    patch(
      canary,
      trial && canaryCard(app, trial, (verdict, base) => publish(`/canary/${verdict}`, { base })),
    );
    patch(nodes, nodeTable(state));
    patch(
      list,
      all.length
        ? table(
            [
              ["Version", pick],
              [
                "Change",
                (it) => [
                  h(
                    "div",
                    it.message || h("span.muted", "No message"),
                    " ",
                    it.canary && badge("warn", "canary"),
                    " ",
                    it.number === latest && badge("good", "current"),
                  ),
                  h(".muted", `${it.author}, ${moment(it.time_ms)}`),
                ],
              ],
              ["", (it) => rollBack(it, latest), "number"],
            ],
            all,
          )
        : empty("Nothing is published yet", h("a", { href: href(app, "rules") }, "Build the first rule")),
      (before || latest > PAGE) &&
        h(".row", before && turn("Newest"), all.at(-1).number > 1 && turn("Older", all.at(-1).number)),
    );
    if (open) await showDetail(open);
  });

  return [
    h("h1", "Versions"),
    canary,
    card("Who runs what", null, nodes),
    h(".columns.ragged", card("History", null, list), detail),
  ];
}
