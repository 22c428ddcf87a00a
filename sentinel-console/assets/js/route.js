// The address of each page, which holds enough to share what is on the screen.

import { query } from "./api.js";

export function href(app, page = "overview", values = {}) {
  const search = String(query(values));
  return `#/apps/${encodeURIComponent(app)}/${page}${search && `?${search}`}`;
}

/** The rules page, open at the entry for this name and no other. */
export const rulesHref = (app, name) => href(app, "rules", { entry: name.replace(/[\\*]/g, "\\$&") });

export function current() {
  const url = new URL(location.hash.slice(1) || "/", location.origin);
  const [, first, app, page] = url.pathname.split("/");
  const values = Object.fromEntries(url.searchParams);
  return app
    ? { app: decodeURIComponent(app), page: page || "overview", values }
    : { page: first || "apps", values };
}

/** Changes the address without opening the page anew. */
export function remember(changes) {
  const { app, page, values } = current();
  history.replaceState(null, "", href(app, page, { ...values, ...changes }));
}
