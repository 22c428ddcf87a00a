// The palette, and the canvas on which conditions are wired to actions.

import { fill, h, svg } from "../dom.js";
import { empty, field, options, toast } from "../widgets.js";
import { draggable } from "./drag.js";
import { ACTIONS, CONDITIONS, readField, writeField } from "./pieces.js";

const KEYS = ["ip", "origin", "header:x-user-id", "query:", "cookie:", "path:"];
const sideOf = (kind) => (kind.section ? "condition" : "action");
const opposite = (kind) => (kind.section ? "action" : "condition");

/** `changed` is called after each edit of the graph's entry. */
export function builder(changed) {
  const wires = svg("svg.wires", { "aria-hidden": "true" });
  const canvas = h(".canvas");
  const hint = h("p.muted", { role: "status" });
  const elements = new Map();
  let graph, nodes, armed;

  const nodeAt = (element) => [...elements].find(([, it]) => it === element)?.[0];
  const portOf = (node) => elements.get(node).querySelector(".port");

  function centre(node) {
    const { x, y, width, height } = portOf(node).getBoundingClientRect();
    return { clientX: x + width / 2, clientY: y + height / 2 };
  }

  function wire(kind, from, to) {
    const origin = wires.getBoundingClientRect();
    const [[x1, y1], [x2, y2]] = [from, to].map((it) => [it.clientX - origin.x, it.clientY - origin.y]);
    return svg(`path.${kind}`, {
      d: `M${x1},${y1}C${(x1 + x2) / 2},${y1} ${(x1 + x2) / 2},${y2} ${x2},${y2}`,
    });
  }

  function drawWires(pending) {
    const wired = nodes?.conditions.filter((it) => it.action) ?? [];
    fill(
      wires,
      wired.map((it) => wire("wire", centre(it), centre(it.action))),
      pending,
    );
  }

  function arm(node) {
    armed = node;
    elements.forEach((_, it) => portOf(it).setAttribute("aria-pressed", String(it === node)));
    fill(
      hint,
      node
        ? `Now pick the dot of ${node.kind.section ? "an action" : "a condition"}. Escape cancels.`
        : "Drag from a condition's dot to an action. By keyboard, press Enter on one dot and then on the other.",
    );
  }

  function connect(one, other) {
    const [condition, action] = one.kind.section ? [one, other] : [other, one];
    try {
      graph.connect(condition, action);
      changed();
    } catch (error) {
      toast(error.message, true);
    }
    render();
    portOf(nodes.conditions.find((it) => it.values === condition.values)).focus();
  }

  function port(node) {
    const onclick = () =>
      armed && sideOf(armed.kind) !== sideOf(node.kind)
        ? connect(armed, node)
        : arm(armed === node ? null : node);
    const label = `Connect ${node.kind.title}${node.action ? `, now wired to ${node.action.kind.title}` : ""}`;
    return draggable(h("button.port", { "aria-label": label, onclick }), {
      onto: `.node.${opposite(node.kind)}`,
      move: (event) => drawWires(wire("pending", centre(node), event)),
      drop: (element) => (element ? connect(node, nodeAt(element)) : drawWires()),
    });
  }

  function nodeElement(node) {
    const { kind, values, isLoose } = node;
    function input(it) {
      const oninput = (event) => (writeField(values, it, event.target.value), isLoose || changed());
      return field(
        it.label,
        h("input", {
          value: readField(values, it),
          placeholder: it.hint,
          list: it.list,
          spellcheck: "false",
          oninput,
        }),
      );
    }
    function onclick() {
      graph.remove(node, nodes);
      render();
      if (!isLoose) changed();
      palette.querySelector("button").focus();
    }
    const others = kind.section
      ? Object.keys(values).filter(
          (name) => name !== "max_wait" && !kind.fields.some((it) => it.name === name),
        )
      : [];
    elements.set(
      node,
      h(
        `.node.${sideOf(kind)}.${isLoose ? "loose" : ""}`,
        { role: "group", "aria-label": kind.title, "data-place": node.place },
        h(
          ".row",
          h("strong", kind.title),
          h("button.quiet.small.push", { "aria-label": `Remove ${kind.title}`, onclick }, "✕"),
        ),
        kind.fields.length > 0 && h(".row", kind.fields.map(input)),
        kind.note && h("p.muted", kind.note),
        others.length > 0 && h("p.muted", `Also set in the text: ${others.join(", ")}`),
        isLoose && h("p.warn", "Not connected, so not in the rules yet."),
        port(node),
      ),
    );
    return elements.get(node);
  }

  function render() {
    nodes = graph.nodes();
    elements.clear();
    const columns = [nodes.conditions, nodes.actions].map((side) => h(".stack.lane", side.map(nodeElement)));
    fill(
      canvas,
      wires,
      columns,
      !elements.size && empty("Drag a condition and an action here", "Or press Enter on them."),
    );
    arm(null);
    drawWires();
  }

  function piece(kind) {
    const ghost = h(`button.piece.ghost.${sideOf(kind)}`, kind.title);
    function add(partner) {
      const node = graph.add(kind);
      if (partner) return connect(node, partner);
      render();
      (elements.get(node).querySelector("input") ?? portOf(node)).focus();
    }
    return draggable(h(`button.piece.${sideOf(kind)}`, { onclick: () => add() }, kind.title), {
      onto: `.node.${opposite(kind)}, .canvas`,
      move(event) {
        Object.assign(ghost.style, { left: `${event.clientX}px`, top: `${event.clientY}px` });
        document.body.append(ghost);
      },
      drop: (element) => (ghost.remove(), element && add(nodeAt(element))),
    });
  }

  const palette = h(
    ".palette",
    h("span.muted", "When"),
    h(".row", CONDITIONS.filter((it) => it.fresh).map(piece)),
    h("span.muted", "Then"),
    h(".row", ACTIONS.map(piece)),
  );
  const onkeydown = (event) => event.key === "Escape" && arm(null);
  new ResizeObserver(() => drawWires()).observe(canvas);

  return {
    element: h(
      ".stack",
      { onkeydown },
      palette,
      canvas,
      hint,
      h("datalist", { id: "keys" }, options(KEYS.map((it) => [it]))),
    ),
    show: (shown) => ((graph = shown), render()),
    /** Outlines the conditions at these places of the entry, such as `limits[1]`. */
    flag: (places) =>
      elements.forEach((element, node) => element.classList.toggle("flagged", places.includes(node.place))),
  };
}
