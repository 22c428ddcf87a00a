// One app: its traffic, its resources and its nodes.

import { sparkline } from "../chart.js";
import { h, patch } from "../dom.js";
import { millis, number } from "../format.js";
import { historyCharts } from "../history.js";
import { nodeTable } from "../nodes.js";
import {
  breakerBadge,
  card,
  empty,
  pager,
  rateTiles,
  resourceLink,
  table,
  tile,
  trouble,
} from "../widgets.js";
import { firingNotice } from "./alerts.js";
import { troubles } from "./apps.js";

function resourceCard({ app, api, live }) {
  const listing = { search: "", sort: "trouble", offset: 0 };
  const [rows, pages] = [h("div"), h("div")];
  const change = (changes) => Object.assign(listing, { offset: 0 }, changes) && refresh();
  const sortable = (title, sort, cell, kind = "") => {
    const button = h(
      "button",
      { onclick: () => change({ sort: listing.sort === sort ? "trouble" : sort }) },
      title,
    );
    return [
      h(
        `th.${kind}`,
        { "aria-sort": listing.sort === sort && (sort === "name" ? "ascending" : "descending") },
        button,
      ),
      cell,
      kind,
    ];
  };
  const refresh = live(2000, async () => {
    const asked = JSON.stringify(listing);
    const { total, resources } = await api.get("/resources", listing);
    if (asked !== JSON.stringify(listing)) return;
    const columns = [
      sortable("Resource", "name", (it) => resourceLink(app, it.name)),
      ["Breaker", (it) => breakerBadge(it.breaker)],
      ["Last minute", (it) => sparkline(it.trend)],
      sortable("Passed /s", "passed", (it) => number(it.now.passed), "number"),
      sortable("Blocked /s", "blocked", (it) => trouble("warn", it.now.blocked), "number"),
      sortable("Errors /s", "errors", (it) => trouble("bad", it.now.errors), "number"),
      sortable("P99", "p99", (it) => millis(it.now.p99_ms), "number"),
    ];
    const none = listing.search
      ? empty("No resource has that in its name")
      : empty("No calls yet", "A resource appears with its first call.");
    patch(rows, total ? table(columns, resources) : none);
    patch(
      pages,
      pager(listing.offset, 50, total, (offset) => change({ offset })),
    );
  });
  const oninput = (event) => change({ search: event.target.value });
  return card(
    "Resources",
    [
      pages,
      h("input", {
        type: "search",
        placeholder: "Find a resource",
        "aria-label": "Find a resource",
        oninput,
      }),
    ],
    rows,
  );
}

export function overview(page) {
  const [state, firing, tiles, nodes] = [h(".row"), h(".stack"), h(".columns.tiles"), h(".stack")];
  const { picker, traffic, gauges } = historyCharts(page);
  page.live(1000, async () => {
    const app = await page.api.get("");
    const current = app.nodes.filter((node) => node.version === app.version?.number).length;
    patch(state, troubles(app));
    patch(firing, firingNotice(page.app, app.firing.slice(0, 3)));
    patch(
      tiles,
      rateTiles(app.now),
      tile("Nodes up", `${app.nodes_up} of ${app.nodes_known}`, app.nodes_up < app.nodes_known ? "bad" : ""),
      tile(
        app.version ? `Rules, on ${current} of ${app.nodes_known} nodes` : "Rules",
        app.version ? `v${app.version.number}` : "–",
      ),
    );
    patch(nodes, nodeTable(app));
  });
  return [
    h(".row", h("h1", page.app), state, h(".push", picker)),
    firing,
    tiles,
    traffic,
    resourceCard(page),
    gauges,
    card("Nodes", null, nodes),
  ];
}
