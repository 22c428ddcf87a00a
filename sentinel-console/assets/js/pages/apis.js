// The catalogue of APIs, their tags, and importing OpenAPI.

import { h, patch } from "../dom.js";
import { loadDraft, saveDraft } from "../draft.js";
import { counted } from "../format.js";
import { href, rulesHref } from "../route.js";
import { badge, card, dialog, empty, field, form, pager, resourceLink, table, toast } from "../widgets.js";

const PAGE = 50;

function importDialog({ app, api }, done) {
  const text = h("textarea", { name: "document", rows: 14, required: true, spellcheck: "false" });
  const onchange = async ({ target }) => (text.value = (await target.files[0]?.text()) ?? "");
  dialog("Import OpenAPI", (close) =>
    form(
      async ({ document }) => {
        const draft = loadDraft(app);
        const found = await api.post("/openapi", { document, text: draft?.text });
        close();
        toast(
          `Imported ${counted(found.operations, "operation")}.${found.policies ? " Their rules are in your draft." : ""}`,
        );
        if (!found.policies) return done();
        saveDraft(app, { base: draft?.base ?? found.base, text: found.text });
        location.hash = href(app, "rules");
      },
      h(
        "p.muted",
        "Operations and tags join the catalogue. Each ",
        h("code", "x-sentinel"),
        " field goes into your draft, to preview and publish.",
      ),
      field("A YAML or JSON file", h("input", { type: "file", accept: ".yaml,.yml,.json", onchange })),
      field("Or its text", text),
      h(".row", h("button.primary", "Import")),
    ),
  );
}

function tagDialog({ api }, { name, tags }, done) {
  dialog(`Tags of ${name}`, (close) =>
    form(
      async (values) => {
        await api.put("/tags", { name, tags: values.tags.split(",") });
        close();
        done();
      },
      field(
        "Tags, with commas between",
        h("input", { name: "tags", value: tags.join(", "), autofocus: true }),
      ),
      h(".row", h("button.primary", "Save")),
    ),
  );
}

export function apis(page) {
  const { app, api, live } = page;
  const [rows, pages] = [h("div"), h("div")];
  const search = h("input", {
    type: "search",
    placeholder: "Find by name or tag",
    "aria-label": "Find by name or tag",
    oninput: () => show(0),
  });
  let [all, shown] = [[], 0];

  const tag = (name) =>
    h("button.badge", { "data-key": name, onclick: () => ((search.value = name), show(0)) }, name);
  const entry = (target) => h("a", { href: href(app, "rules", { entry: target }) }, target);
  const columns = [
    ["API", (it) => resourceLink(app, it.resource, it.name)],
    ["Summary", (it) => h("span.muted", it.summary)],
    ["Tags", (it) => h(".row", it.tags.map(tag))],
    [
      "Rules",
      (it) => (it.rules.length ? it.rules.map((target) => h("div", entry(target))) : h("span.muted", "none")),
    ],
    ["From", (it) => badge("muted", it.imported ? "OpenAPI" : "traffic")],
    [
      "",
      (it) =>
        h(
          ".row.edits",
          !it.rules.length && h("a", { href: rulesHref(app, it.name) }, "Add a rule"),
          h(
            "button",
            { "data-key": JSON.stringify([it.name, it.tags]), onclick: () => tagDialog(page, it, refresh) },
            "Edit tags",
          ),
        ),
      "number",
    ],
  ];

  function show(offset) {
    const wanted = search.value.toLowerCase();
    const found = all.filter((it) =>
      [it.name, it.summary, ...it.tags].some((text) => text.toLowerCase().includes(wanted)),
    );
    const none = all.length
      ? empty("No API fits")
      : empty("No APIs yet", "They appear with their first call, or when you import an OpenAPI document.");
    shown = offset;
    patch(rows, found.length ? table(columns, found.slice(offset, offset + PAGE)) : none);
    patch(pages, pager(offset, PAGE, found.length, show));
  }
  const refresh = live(10_000, async () => {
    all = await api.get("/apis");
    show(shown);
  });

  const importButton = h(
    "button.push.edits",
    { onclick: () => importDialog(page, refresh) },
    "Import OpenAPI",
  );
  return [h(".row", h("h1", "APIs"), importButton), card("Catalogue", [pages, search], rows)];
}
