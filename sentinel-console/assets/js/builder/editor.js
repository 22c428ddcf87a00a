// A draft as a list of entries, a canvas and a text, each of which follows the others.

import { api } from "../api.js";
import { fill, h } from "../dom.js";
import { remember } from "../route.js";
import { badge, card, empty, field, form, notice } from "../widgets.js";
import { builder } from "./canvas.js";
import { Graph, targetOf } from "./graph.js";

const PAUSE_MS = 150;
const hasRules = (entry) =>
  Object.keys(entry).some((name) => !["match", "regex", "group", "shared"].includes(name));

/** `changed(text, isValid)` is called after each check, and `copy(target)` by the copy button. */
export function editor({ entry: wanted, changed, copy }) {
  const source = h("textarea.source", {
    "aria-label": "Rules as text",
    spellcheck: "false",
    oninput: () => later(fromText),
  });
  const [entries, problems, verdict, title] = [
    h(".entries"),
    h(".stack", { role: "status" }),
    h("span"),
    h("span"),
  ];
  const canvas = builder(() => later(fromBuilder));
  const blank = empty("No resource is chosen", "Add one on the left, then drag its rules together here.");
  const tools = h(
    ".row",
    h("button.small.edits", { onclick: () => copy(targetOf(graph.entry)) }, "Copy to a tag"),
    h("button.small.danger", { onclick: removeEntry }, "Remove"),
  );
  const middle = card(title, tools, canvas.element, blank);
  let [policy, graph, found, turn, checking] = [{ resources: [] }, null, [], 0, null];

  const written = () => policy.resources.filter(hasRules);

  /** Checks after a pause in the typing. Only the newest check's answer counts. */
  function later(check, pause = PAUSE_MS) {
    const mine = ++turn;
    const isNewest = () => mine === turn;
    checking = new Promise((resolve) => setTimeout(resolve, pause))
      .then(() => isNewest() && check(isNewest))
      .catch((error) => fill(problems, notice("bad", error.message)));
    return checking;
  }

  async function fromText(isNewest) {
    const checked = await api.post("/check", { text: source.value });
    if (!isNewest()) return;
    // The builder would overwrite text that it could not read.
    middle.inert = entries.parentElement.inert = !checked.policy;
    if (checked.policy) {
      const at = policy.resources.indexOf(graph?.entry);
      const target = wanted ?? (graph && targetOf(graph.entry));
      policy = checked.policy;
      const same = [policy.resources[at], ...policy.resources].find((it) => it && targetOf(it) === target);
      wanted ? pick(wanted) : select(same ?? policy.resources[at] ?? policy.resources[0]);
      wanted = null;
    }
    report(checked);
  }

  async function fromBuilder(isNewest) {
    const checked = await api.post("/check", { policy: { ...policy, resources: written() } });
    if (!isNewest()) return;
    source.value = checked.text;
    report(checked);
  }

  function goTo(line) {
    const lines = source.value.split("\n");
    const start = lines.slice(0, line - 1).reduce((sum, it) => sum + it.length + 1, 0);
    source.focus();
    source.setSelectionRange(start, start + (lines[line - 1]?.length ?? 0));
    source.scrollTop = ((line - 4) / lines.length) * source.scrollHeight;
  }

  function report(checked) {
    const tone = (problem) => (problem.severity === "error" ? "bad" : "warn");
    found = checked.problems;
    fill(
      problems,
      found
        .slice(0, 20)
        .map((it) => h(`button.notice.${tone(it)}`, { onclick: () => goTo(it.line ?? 1) }, it.message)),
    );
    fill(
      verdict,
      found.length
        ? badge(tone(found[0]), checked.policy ? `${found.length} to look at` : "not valid")
        : badge("good", "no conflicts"),
    );
    flag();
    changed(checked.text, Boolean(checked.policy));
  }

  function flag() {
    const prefix = `resources[${written().indexOf(graph?.entry)}].`;
    const own = found.filter((it) => it.rule?.startsWith(prefix));
    canvas.flag(own.map((it) => it.rule.slice(prefix.length).replace(/^breaker$/, "breaker[0]")));
  }

  function select(entry) {
    const hadFocus = entries.contains(document.activeElement);
    graph = entry && new Graph(entry);
    fill(
      entries,
      policy.resources.map((it) =>
        h(
          "button",
          { title: targetOf(it), "aria-current": it === entry && "true", onclick: () => select(it) },
          targetOf(it),
        ),
      ),
    );
    if (hadFocus) entries.querySelector("[aria-current]")?.focus();
    fill(title, entry ? targetOf(entry) : "Builder");
    canvas.element.hidden = tools.hidden = !entry;
    blank.hidden = Boolean(entry);
    if (entry) canvas.show(graph);
    if (source.isConnected) remember({ entry: entry && targetOf(entry) });
    flag();
  }

  function pick(target) {
    const known = policy.resources.find((it) => targetOf(it) === target);
    if (!known) policy.resources.push({ match: target });
    select(known ?? policy.resources.at(-1));
  }

  function removeEntry() {
    policy.resources = policy.resources.filter((it) => it !== graph.entry);
    select(policy.resources[0]);
    later(fromBuilder);
  }

  const name = h("input", {
    name: "target",
    list: "apis",
    required: true,
    placeholder: "/users/{id}",
    autocomplete: "off",
  });
  const adder = form(
    ({ target }, element) => (pick(target.trim()), element.reset()),
    field("Name, route or glob", name),
    h("button", "Add resource"),
  );
  return {
    element: h(
      ".workbench",
      card("Resources", null, h(".stack", entries, adder)),
      h(".stack", middle, problems),
      card("Text", verdict, source),
    ),
    load: (text) => ((source.value = text), later(fromText, 0)),
    /** The text, once the last edit has reached it. */
    text: async () => (await checking, source.value),
  };
}
