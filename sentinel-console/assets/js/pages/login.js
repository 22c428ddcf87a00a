// The login form.

import { api, setUser } from "../api.js";
import { h } from "../dom.js";
import { brand } from "../top-bar.js";
import { field, form } from "../widgets.js";

export const login = () =>
  h(
    ".card.login",
    form(
      async (values) => setUser(await api.post("/login", values)),
      brand(),
      field(
        "Name",
        h("input", { name: "name", required: true, autocomplete: "username", autocapitalize: "none" }),
      ),
      field(
        "Password",
        h("input", { name: "password", type: "password", required: true, autocomplete: "current-password" }),
      ),
      h("button.primary", "Log in"),
    ),
  );
