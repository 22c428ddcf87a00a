// Which version each node runs, and which each target holds.

import { h } from "./dom.js";
import { bytes, percent } from "./format.js";
import { badge, empty, table } from "./widgets.js";

function versionBadge(app, number) {
  if (number == null) return badge("muted", app.version ? "unknown" : "none published");
  return number === app.version.number ? badge("good", `v${number}`) : badge("warn", `v${number}, behind`);
}

const source = (it) =>
  h("div", it.name, it.edited && [" ", badge("warn", "edited on the node")], it.error && h(".bad", it.error));

export function nodeTable(app) {
  const nodes = table(
    [
      [
        "Node",
        (node) => [
          h("code", node.address),
          " ",
          h("span.muted", node.hostname),
          " ",
          node.java && badge("muted", "Java"),
        ],
      ],
      ["State", (node) => (node.error ? [badge("bad", "down"), " ", node.error] : badge("good", "up"))],
      ["Runs", (node) => versionBadge(app, node.version)],
      ["Rules from", (node) => h(".muted", node.sources.map(source))],
      ["CPU", (node) => percent(node.cpu), "number"],
      ["Memory", (node) => bytes(node.memory_bytes), "number"],
    ],
    app.nodes,
  );
  const targets = table(
    [
      ["Published to", (it) => h("code", it.target)],
      ["Holds", (it) => versionBadge(app, it.version)],
      ["", (it) => it.error && h("span.bad", `${it.error}; retrying`)],
    ],
    app.targets,
  );
  return [
    app.nodes.length ? nodes : empty("No nodes", "None has sent a heartbeat lately."),
    app.targets.length > 0 && targets,
  ];
}
