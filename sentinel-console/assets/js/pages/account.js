// The user's own password, and the other users.

import { api, session, setUser } from "../api.js";
import { h, patch } from "../dom.js";
import { action, badge, card, field, form, options, table, toast } from "../widgets.js";

const password = (name, autocomplete) =>
  h("input", { name, type: "password", required: true, minlength: 10, autocomplete });

export function account({ live }) {
  const users = h("div");
  const remove = ({ name }) =>
    name !== session.user.name &&
    action(
      "danger.edits",
      "Remove",
      () => confirm(`Remove ${name}?`) && api.delete(path(name)).then(refresh),
      { "data-key": name },
    );
  const path = (name) => `/users/${encodeURIComponent(name)}`;
  const refresh = live(10_000, async () =>
    patch(
      users,
      table(
        [
          ["Name", (it) => it.name],
          ["Role", (it) => badge("muted", it.role)],
          ["", remove, "number"],
        ],
        await api.get("/users"),
      ),
    ),
  );

  async function add({ name, ...values }, element) {
    await api.put(path(name), values);
    element.reset();
    await refresh();
  }
  async function change(values) {
    await api.put("/password", values);
    toast("Your password is changed. Log in again.");
    setUser(null);
  }
  return [
    h("h1", "Account"),
    card(
      "Your password",
      null,
      form(
        change,
        h(
          ".row.fields",
          field("Current password", password("old", "current-password")),
          field("New password, 10 characters or more", password("new", "new-password")),
          h("button", "Change password"),
        ),
      ),
    ),
    card(
      "Users",
      null,
      h(
        ".stack",
        users,
        h(
          ".edits",
          form(
            add,
            h(
              ".row.fields",
              field("Name", h("input", { name: "name", required: true, autocomplete: "off" })),
              field("Password", password("password", "new-password")),
              field("Role", h("select", { name: "role" }, options([["viewer"], ["editor"]]))),
              h("button", "Add or replace user"),
            ),
          ),
        ),
      ),
    ),
  ];
}
