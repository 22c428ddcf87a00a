// The bar above every page: which app, which page, and whether anything is firing.

import { api, session, setUser } from "./api.js";
import { h, patch } from "./dom.js";
import { href } from "./route.js";
import { action, badge } from "./widgets.js";

const TABS = { overview: "Overview", apis: "APIs", rules: "Rules", versions: "Versions", alerts: "Alerts" };

export const brand = () =>
  h("a.brand", { href: "#/" }, h("img", { src: "icon.svg", alt: "", width: 24, height: 24 }), "Sentinel");

export function topBar({ app, name, live }) {
  const tab = name === "resource" ? "overview" : name;
  const picker = h("select", {
    "aria-label": "App",
    onchange: () => (location.hash = href(picker.value, tab)),
  });
  const nav = h("nav");

  function show(all) {
    const { firing, version } = all.find((it) => it.name === app) ?? {};
    const marks = {
      alerts: firing?.length > 0 && badge("bad", firing.length),
      versions: version?.canary && badge("warn", "canary"),
    };
    patch(
      picker,
      all.map((it) => h("option", { value: it.name, selected: it.name === app }, it.name)),
    );
    patch(
      nav,
      Object.entries(TABS).map(([page, label]) =>
        h(
          "a",
          { href: href(app, page), "aria-current": page === tab && "page" },
          label,
          marks[page] && [" ", marks[page]],
        ),
      ),
    );
  }
  if (app) {
    show([{ name: app }]);
    live(3000, async () => show(await api.get("/apps")));
  }
  const logOut = action("quiet", "Log out", () => api.post("/logout").then(() => setUser(null)));
  const user = h("a", { href: "#/account" }, session.user.name);
  return h(
    "header.top",
    brand(),
    app && [picker, nav],
    h(".row.push", user, badge("muted", session.user.role), logOut),
  );
}
