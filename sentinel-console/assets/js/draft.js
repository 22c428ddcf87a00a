// An app's unpublished rules: `{ base, text }`, kept in this tab until they are published or discarded.

import { session } from "./api.js";

const slot = (app) => JSON.stringify(["draft", session.user?.name, app]);

export const loadDraft = (app) => JSON.parse(sessionStorage.getItem(slot(app)));
export const saveDraft = (app, draft) => sessionStorage.setItem(slot(app), JSON.stringify(draft));
export const dropDraft = (app) => sessionStorage.removeItem(slot(app));
