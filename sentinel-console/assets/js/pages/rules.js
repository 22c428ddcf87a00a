// Editing an app's rules: the draft, and how it stands to what is published.

import { copyDialog } from "../builder/copy.js";
import { editor } from "../builder/editor.js";
import { previewDialog } from "../builder/preview.js";
import { fill, h, patch } from "../dom.js";
import { dropDraft, loadDraft, saveDraft } from "../draft.js";
import { href } from "../route.js";
import { action, badge, notice, options, toast } from "../widgets.js";

export function rules({ app, api, live, values }) {
  const [state, notices, names] = [h(".row"), h(".stack"), h("datalist", { id: "apis" })];
  // `began` is the published version that the text in the editor started from.
  let published, began, isValid, isEdited;

  const draft = editor({
    entry: values.entry,
    copy: (from) => copyDialog(api, from, draft).catch((error) => toast(error.message, true)),
    changed(text, valid) {
      [isValid, isEdited] = [valid, text !== began.text];
      isEdited ? saveDraft(app, { base: began.version, text }) : dropDraft(app);
      show();
    },
  });

  function done(version) {
    dropDraft(app);
    toast(`Published v${version.number}`);
    location.hash = href(app, "versions");
  }
  function restart() {
    began = published;
    return draft.load(began.text);
  }
  async function keepMine() {
    began = published;
    await draft.load(await draft.text());
  }
  const discard = action("push", "Discard draft", restart);
  const preview = action("primary.edits", "Preview and publish", async () =>
    previewDialog(api, { base: began.version, text: await draft.text() }, done),
  );

  function show() {
    const isStale = began.version !== published.version;
    const toVersions = (text) => h("a", { href: href(app, "versions") }, text);
    discard.disabled = !isEdited;
    preview.disabled = !isEdited || !isValid || isStale || published.canary;
    patch(
      state,
      badge("muted", began.version ? `v${began.version}` : "none published"),
      isEdited && badge("warn", "unpublished draft"),
    );
    patch(
      notices,
      published.canary &&
        notice(
          "warn",
          "A canary is running.",
          toVersions("Promote or abort it"),
          "before you publish again.",
        ),
      isStale &&
        notice(
          "bad",
          `Version ${published.version} was published while you edited.`,
          toVersions("See what it changed"),
          h(
            ".row.push",
            { "data-key": "stale" },
            action("small", "Take theirs", restart),
            action("small", "Keep mine, undoing theirs", keepMine),
          ),
        ),
    );
  }

  live(3000, async () => {
    published = await api.get("/rules");
    const saved = !began && loadDraft(app);
    if (saved) {
      began = saved.base === published.version ? published : { version: saved.base };
      await draft.load(saved.text);
    } else if (!began || (!isEdited && began.version !== published.version)) {
      await restart();
    }
    show();
  });
  live(60_000, async () => fill(names, options((await api.get("/apis")).map((it) => [it.name]))));

  return [h(".row", h("h1", "Rules"), state, discard, preview), notices, draft.element, names];
}
