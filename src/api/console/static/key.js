// What the visitor's key allows, and a form to use another.

import { attempt, hasOwnKey, readSession, useKey } from "./server.js";
import { button, field, form, h, heading, problem, properties } from "./ui.js";

/** `session` is `null` if it could not be read. `refusal` says why the visitor is here, unless they chose to be. */
export function keyPage(session, refusal, signal) {
  const alert = problem();
  const key = h("input", {
    type: "password",
    required: true,
    autocomplete: "off",
    pattern: "\\s*cm_\\w+\\s*",
    placeholder: "cm_…",
  });
  const restart = (secret) => {
    useKey(secret);
    if (!refusal) history.replaceState(null, "", "#/");
    location.reload();
  };
  const change = async () => {
    const secret = key.value.trim();
    if (await attempt(alert, () => readSession(signal, secret))) restart(secret);
  };
  const about = session && [
    ["Tenant", session.tenant],
    ["Key", session.key ?? "None: this server has no keys"],
    ["Scopes", session.scopes.join(", ")],
  ];
  const forget = hasOwnKey() && button("button", "Forget this key", () => restart(null));
  return [
    heading("Key", "A key belongs to one tenant, and its scopes decide which pages it opens."),
    refusal && h("p.notice", { role: "status" }, refusal),
    alert,
    h(
      "section.card.stack.narrow",
      about && properties(about),
      form(
        "form.controls",
        change,
        field("Use another key in this tab", key),
        h("button.primary", "Use this key"),
        forget,
      ),
    ),
  ];
}
