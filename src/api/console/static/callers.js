// Finds a person by one of their identifiers.

import { identifierForm, personLine, privacyActions } from "./erasure.js";
import { recordList } from "./records.js";
import { attempt, rpc } from "./server.js";
import { card, empty, h, heading, link, problem, put } from "./ui.js";

/** The last identifier. It stays out of the address, which the browser's history keeps. */
let lastCaller;

export function callersPage(_, signal, session) {
  const [alert, results] = [problem(), h("div.stack")];
  const [mayRead, mayErase] = ["profiles", "privacy"].map((scope) => session.scopes.includes(scope));

  /** The preview of an erasure names the profiles too, and it is all that a `privacy` key can read. */
  async function lookUp(caller) {
    if (mayErase) return rpc("privacy/EraseCaller", { caller, validateOnly: true, allMatches: true }, signal);
    return { matches: (await rpc("profiles/ListProfiles", { caller, pageSize: 500 }, signal)).profiles };
  }

  async function find(caller) {
    lastCaller = caller;
    put(results);
    await attempt(alert, async () => {
      const { matches = [], possibleMatches = [] } = await lookUp(caller);
      if (caller !== lastCaller) return;
      const people = (all) =>
        all.map((each) => h("p.person", h("a", { href: link("caller", { id: each.profileId }) }, personLine(each))));
      const read = (pageToken) => rpc("profiles/ListCallRecords", { caller, pageToken }, signal);
      // A number may have calls and no profile, and its owner has the same rights.
      const actions =
        mayErase &&
        !matches.length &&
        h(
          "div.controls",
          privacyActions(caller, alert, signal, () => find(caller)),
        );
      put(
        results,
        card("Profiles", "", matches.length ? people(matches) : empty("No profile has this identifier."), actions),
        possibleMatches.length > 0 &&
          card("Possible matches", "The identifier was only overheard in their calls", people(possibleMatches)),
        mayRead &&
          caller.phone &&
          card(
            "Calls from this number",
            "Newest first",
            recordList(read, alert, "No call is on record.", { linksToCaller: true }),
          ),
      );
    });
  }

  if (lastCaller) find(lastCaller);
  const byName =
    mayRead &&
    h("p.muted.footnote", "To find someone by name, ", h("a", { href: link("records") }, "search past calls"), ".");
  return [
    heading("Callers", "Find a person. Whatever you read, export or erase is written to the access log."),
    alert,
    h("div.stack", h("section.card", identifierForm(find, lastCaller), byName), results),
  ];
}
