// Export and erasure. An erasure always goes through a dialog that previews it and then shows its receipt.

import { attempt, rpc } from "./server.js";
import { button, choice, count, field, form, h, moment, plural, problem, properties, put, speech } from "./ui.js";

const IDENTIFIERS = {
  phone: "Phone number",
  email: "E-mail address",
  customerId: "Customer id",
  profileId: "Profile id",
};
const EVERYONE = "everyone";

/** A form that gives `submit` a `Caller` with one identifier. */
export function identifierForm(submit, caller) {
  const [[given, value] = ["phone"]] = Object.entries(caller ?? {});
  const kind = choice(IDENTIFIERS, given);
  const text = h("input.wide", { type: "search", value, required: true, autocomplete: "off" });
  const find = () => submit({ [kind.value]: text.value.trim() });
  return form("form.controls", find, field("Find by", kind), field("Identifier", text), h("button.primary", "Find"));
}

/** A person's name, and then what tells them from others. */
export function personLine({ name, customerId, callCount = 0, restricted }) {
  const details = [customerId && `customer ${customerId}`, restricted ? "restricted" : plural(callCount, "call")];
  return [speech(name || "Unnamed caller"), " ", h("span.muted", details.filter(Boolean).join(" · "))];
}

export function privacyActions(caller, alert, signal, onErased) {
  const save = (format, extension, type) => () =>
    attempt(alert, async () => {
      const exported = await rpc("privacy/ExportCaller", { caller }, signal);
      const href = URL.createObjectURL(new Blob([exported[format]], { type }));
      h("a", { href, download: `caller-export.${extension}` }).click();
      signal.addEventListener("abort", () => URL.revokeObjectURL(href));
    });
  const erase = (request) => rpc("privacy/EraseCaller", request, signal);
  return [
    button("button", "Export as text", save("text", "txt", "text/plain;charset=utf-8")),
    button("button", "Export as JSON", save("json", "json", "application/json")),
    button("button.danger", "Erase…", () => confirmErasure({ caller, erase, onErased }, signal)),
  ];
}

/**
 * Opens the dialog. `erase` is given the caller, `allMatches` and the reference, and returns the receipt.
 * With `mayChangeCaller`, the visitor can name somebody else, and must if there is no `caller`.
 */
export function confirmErasure({ caller, erase, onErased, mayChangeCaller }, signal) {
  const [alert, title, body] = [problem(), h("h2", "Erase this person?"), h("div.stack")];
  const finder = mayChangeCaller && identifierForm(preview, caller);
  const cancel = button("button", "Cancel", () => dialog.close());
  const buttons = h("div.controls.buttons", cancel);
  const dialog = h(
    "dialog.card.stack",
    { "aria-label": "Erasure", onclose: () => dialog.remove() },
    title,
    finder,
    alert,
    body,
    buttons,
  );
  const reference = h("input", { type: "text", placeholder: "A ticket number, not a name", autocomplete: "off" });
  let latest = 0;

  function preview(chosen, allMatches = false) {
    const ticket = ++latest;
    put(body);
    put(buttons, cancel);
    return attempt(alert, async () => {
      const request = { caller: chosen, allMatches };
      const found = await rpc("privacy/EraseCaller", { ...request, validateOnly: true }, signal);
      if (ticket !== latest) return;
      if (found.needsChoice)
        return put(
          body,
          choices(found.matches, (id) => (id === EVERYONE ? preview(chosen, true) : preview({ profileId: id }))),
        );
      if (found.legalHold)
        return put(
          body,
          scope(found),
          h("p.notice", "This data is under a legal hold, and cannot be erased until the hold is lifted."),
        );
      put(
        body,
        scope(found),
        field("Your reference, kept on the receipt", reference),
        h("p", "This cannot be undone."),
      );
      put(
        buttons,
        cancel,
        button("button.primary.danger", "Erase for good", ({ target }) => commit(request, target)),
      );
    });
  }

  async function commit(request, confirm) {
    confirm.disabled = true;
    await attempt(alert, async () => {
      const receipt = await erase({ ...request, reference: reference.value });
      if (finder) finder.remove();
      put(title, "Erased");
      put(body, receipt ? describeReceipt(receipt) : h("p", "This had already been done."));
      put(buttons, put(cancel, "Close"));
      cancel.focus();
      onErased();
    });
    confirm.disabled = false;
  }

  document.body.append(dialog);
  signal.addEventListener("abort", () => dialog.close());
  dialog.showModal();
  if (caller) preview(caller);
  else put(body, h("p", "The caller was not identified. Give one of their identifiers."));
}

function choices(matches, choose) {
  return [
    h("p", "Several people share this identifier. Whom do you mean?"),
    matches.map((match) => button("button.option", personLine(match), () => choose(match.profileId))),
    button("button.option", `All ${count(matches.length)} of them`, () => choose(EVERYONE)),
  ];
}

function counted({ profiles = 0, callRecords = 0, liveCalls = 0 } = {}) {
  return `${plural(profiles, "profile")}, ${plural(callRecords, "call record")} and ${plural(liveCalls, "live call")}`;
}

function scope({ counts, matches = [], possibleMatches = [] }) {
  const people = (all) => all.map((each) => h("p", personLine(each)));
  return properties([
    ["Who", people(matches)],
    ["To be deleted", counted(counts)],
    ["Only overheard, and not erased", people(possibleMatches)],
  ]);
}

function describeReceipt({ erasureId, eraseTime, counts, reference, unreachedCopies = [] }) {
  return properties([
    ["Deleted", counted(counts)],
    ["When", moment(eraseTime)],
    ["Receipt", h("span.code", erasureId)],
    ["Reference", reference],
    [
      "Not reached",
      h(
        "ul",
        unreachedCopies.map((copy) => h("li", copy)),
      ),
    ],
  ]);
}
