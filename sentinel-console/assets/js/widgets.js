// The small parts that pages are made of.

import { fill, h } from "./dom.js";
import { millis, number } from "./format.js";
import { href } from "./route.js";

export const badge = (tone, text) => h(`span.badge.${tone}`, text);
export const notice = (tone, ...content) => h(`.notice.row.${tone}`, content);
export const empty = (title, ...hint) => h(".empty", h("strong", title), hint);
export const field = (label, control) => h("label.field", h("span", label), control);
export const options = (pairs) => pairs.map(([value, label]) => h("option", { value }, label ?? value));
export const resourceLink = (app, name, text = name) =>
  h("a", { href: href(app, "resource", { name }) }, text);

export const card = (title, tools, ...content) =>
  h("section.card", h("header.row", h("h2", title), tools && h(".row.push", tools)), content);

/** A column is `[title, cell, classes]`. A title that is a `th` is taken as it is. */
export function table(columns, rows) {
  const head = columns.map(([title, , kind = ""]) =>
    title?.tagName === "TH" ? title : h(`th.${kind}`, title),
  );
  const cells = (row) => columns.map(([, cell, kind = ""]) => h(`td.${kind}`, [cell(row)]));
  return h(
    ".scroll",
    h(
      "table",
      h("thead", h("tr", head)),
      h(
        "tbody",
        rows.map((row) => h("tr", cells(row))),
      ),
    ),
  );
}

/** A rate that stands out unless it is zero. */
export const trouble = (tone, rate) => h(rate > 0 ? `strong.${tone}` : "span.muted", number(rate));

export const tile = (label, value, tone = "") =>
  h(".card.tile", h("span", label), h(`strong.${tone}`, value));

export const rateTiles = (now) => [
  tile("Passed /s", number(now.passed)),
  tile("Blocked /s", number(now.blocked), now.blocked > 0 ? "warn" : ""),
  tile("Errors /s", number(now.errors), now.errors > 0 ? "bad" : ""),
  tile("P99", millis(now.p99_ms)),
];

const BREAKER_TONES = { closed: "good", forced_closed: "warn", half_open: "warn", recovering: "warn" };
export const breakerBadge = (state) => state && badge(BREAKER_TONES[state] ?? "bad", state.replace("_", " "));

export function diff(text) {
  const line = (it) => h({ "+": "ins", "-": "del", "@": "span.muted" }[it[0]] ?? "span", it);
  return text
    ? h("pre.diff", { tabindex: 0 }, text.trimEnd().split("\n").map(line))
    : h("p.muted", "The text is the same.");
}

export function toast(text, isFailure) {
  const note = h(isFailure ? ".failure" : "div", text);
  document.getElementById("toasts").append(note);
  setTimeout(() => note.remove(), isFailure ? 8000 : 4000);
}

/** A button that is off while its work runs, and says why if that fails. */
export function action(kind, label, work, attributes = {}) {
  async function onclick({ currentTarget: button }) {
    button.disabled = true;
    await Promise.resolve()
      .then(work)
      .catch((error) => toast(error.message, true));
    button.disabled = false;
  }
  return h(`button.${kind}`, { type: "button", onclick, ...attributes }, label);
}

/** A form that hands `submit` its values and the pressed button's, and shows what goes wrong. */
export function form(submit, ...content) {
  const failure = h(".stack", { role: "alert" });
  let isBusy = false;
  async function onsubmit(event) {
    event.preventDefault();
    if (isBusy) return;
    isBusy = true;
    try {
      await submit(Object.fromEntries(new FormData(event.target, event.submitter)), event.target);
      fill(failure);
    } catch (error) {
      fill(failure, notice("bad", error.message));
    }
    isBusy = false;
  }
  return h("form.stack", { onsubmit }, content, failure);
}

/** Opens a modal dialog with what `content(close)` gives. */
export function dialog(title, content) {
  const close = () => box.close();
  const box = h("dialog", { "aria-label": title, onclose: () => box.remove() });
  const cancel = h("button.quiet.push", { type: "button", onclick: close }, "Close");
  document
    .querySelector("main")
    .append(fill(box, h(".stack", h(".row", h("h1", title), cancel), content(close))));
  box.showModal();
}

/** Steps through `total` rows, `size` at a time. */
export function pager(offset, size, total, go) {
  const step = (label, to, disabled) =>
    h("button.small", { disabled, "data-key": to, onclick: () => go(to) }, label);
  const shown = h("span.muted", `${offset + 1}–${Math.min(offset + size, total)} of ${total}`);
  return (
    (total > size || offset > 0) &&
    h(
      ".row",
      shown,
      step("Previous", offset - size, offset === 0),
      step("Next", offset + size, offset + size >= total),
    )
  );
}
