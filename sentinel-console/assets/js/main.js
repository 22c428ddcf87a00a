// Opens the page that the address names, and keeps its data fresh.

import { api, apiOf, session, setUser } from "./api.js";
import { fill, h, patch } from "./dom.js";
import { account } from "./pages/account.js";
import { alerts } from "./pages/alerts.js";
import { apis } from "./pages/apis.js";
import { apps } from "./pages/apps.js";
import { login } from "./pages/login.js";
import { overview } from "./pages/overview.js";
import { resource } from "./pages/resource.js";
import { rules } from "./pages/rules.js";
import { versions } from "./pages/versions.js";
import { current } from "./route.js";
import { topBar } from "./top-bar.js";
import { notice } from "./widgets.js";

const APP_PAGES = { overview, resource, apis, rules, versions, alerts };
const root = document.getElementById("root");
let leaving = new AbortController();

/** Gives `live(ms, load)`, which loads now and then again while the page is open and in view. */
function poller(signal, banner) {
  const failures = new Map();
  return (ms, load) => {
    async function refresh() {
      await load().then(
        () => failures.delete(load),
        (error) => failures.set(load, error.message),
      );
      const [failure] = failures.values();
      patch(banner, failure && notice("bad", `${failure}. What you see may be out of date.`));
    }
    async function loop() {
      if (signal.aborted) return;
      if (!document.hidden) await refresh();
      setTimeout(loop, ms);
    }
    queueMicrotask(loop);
    return refresh;
  };
}

function pageFor({ app, name }) {
  if (!app) return name === "account" ? account : apps;
  return Object.hasOwn(APP_PAGES, name) ? APP_PAGES[name] : overview;
}

function open() {
  leaving.abort();
  leaving = new AbortController();
  if (!session.user) return fill(root, login()).querySelector("input").focus();

  const { app, page: name, values } = current();
  const banner = h(".stack", { role: "alert" });
  const page = { app, name, values, api: app ? apiOf(app) : api, live: poller(leaving.signal, banner) };
  document.title = [values.name, app, "Sentinel"].filter(Boolean).join(" · ");
  root.className = session.user.role;
  fill(root, topBar(page), h("main", banner, pageFor(page)(page)));
  scrollTo(0, 0);
}

addEventListener("hashchange", open);
addEventListener("session", open);
setUser(await api.get("/session").catch(() => null));
