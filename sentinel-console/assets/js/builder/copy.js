// The dialog that copies one entry's rules to every API with a tag.

import { fill, h } from "../dom.js";
import { badge, dialog, empty, field, form, options, table } from "../widgets.js";

const renames = (text) =>
  Object.fromEntries(
    text
      .split(",")
      .filter((it) => it.trim())
      .map((pair) => {
        const names = pair.split("=").map((it) => it.trim());
        if (names.length !== 2 || names.includes("")) throw new Error(`Write "${pair.trim()}" as old=new.`);
        return names;
      }),
  );

const COLUMNS = [
  ["API", (it) => it.api],
  [
    "Result",
    (it) => (it.skipped ? [badge("warn", "skipped"), " ", it.skipped] : badge("good", "in your draft")),
  ],
  [
    "Renamed",
    (it) =>
      h(
        "code",
        Object.entries(it.renamed)
          .map((pair) => pair.join(" → "))
          .join(", "),
      ),
  ],
];

export async function copyDialog(api, from, draft) {
  const tags = [...new Set((await api.get("/apis")).flatMap((it) => it.tags))].sort();
  const result = h(".stack");
  async function copy({ tag, rename }) {
    const { text, copied } = await api.post("/copy", {
      text: await draft.text(),
      from,
      tag,
      rename: renames(rename),
    });
    await draft.load(text);
    fill(result, table(COLUMNS, copied));
  }
  dialog(`Copy the rules of ${from}`, () =>
    tags.length
      ? form(
          copy,
          h(
            "p.muted",
            "They replace each API's own entry. A route's parameter becomes the one in the same position, unless you rename it.",
          ),
          h(
            ".row.fields",
            field(
              "To every API tagged",
              h("select", { name: "tag", autofocus: true }, options(tags.map((it) => [it]))),
            ),
            field(
              "Rename variables",
              h("input", { name: "rename", placeholder: "orderId=itemId", size: 32 }),
            ),
            h("button.primary", "Copy"),
          ),
          result,
        )
      : empty("No API has a tag", "Tag some on the APIs page first."),
  );
}
