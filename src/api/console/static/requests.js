// The erasures that callers asked for during a call, and that wait for a person's decision.

import { confirmErasure } from "./erasure.js";
import { attempt, rpc } from "./server.js";
import {
  button,
  choice,
  empty,
  enumName,
  field,
  h,
  heading,
  link,
  moment,
  problem,
  properties,
  put,
  setAddress,
  speech,
} from "./ui.js";

const STATES = { pending: "Pending", approved: "Approved", rejected: "Rejected" };
const REASONS = {
  unclear_words: "The words were not a plain order",
  not_recognised: "The caller was not fully recognised",
  restricted: "The person's data is restricted",
  discarded: "The call was discarded",
  policy: "The agent leaves every erasure to review",
  legal_hold: "The person's data is under a legal hold",
};
/** The identifiers of a `Caller`, the most exact first. */
const IDENTIFIERS = ["profileId", "customerId", "email", "phone"];

export function requestsPage(query, signal) {
  const [alert, list, footer] = [problem(), h("div.stack"), h("div.footnote")];
  const state = choice(STATES, query.get("state") ?? "pending", () => read());
  let latest = 0;

  function read(pageToken) {
    const ticket = ++latest;
    setAddress("requests", { state: state.value === "pending" ? null : state.value });
    return attempt(alert, async () => {
      const asked = { state: `ERASURE_REQUEST_STATE_${state.value.toUpperCase()}`, pageToken };
      const { requests = [], nextPageToken } = await rpc("privacy/ListErasureRequests", asked, signal);
      if (ticket !== latest) return;
      put(list, pageToken && [...list.children], requests.map(requestCard));
      if (!list.children.length) put(list, h("section.card", empty(`No request is ${state.value}.`)));
      put(footer, nextPageToken && button("button", "Show more", () => read(nextPageToken)));
    });
  }

  function decisions({ requestId, caller = {} }) {
    const known = IDENTIFIERS.filter((key) => caller[key]).map((key) => [key, caller[key]]);
    const erase = async (request) =>
      (await rpc("privacy/ApproveErasureRequest", { requestId, ...request }, signal)).erasure;
    const dialog = {
      caller: known.length ? Object.fromEntries(known) : null,
      erase,
      onErased: () => read(),
      mayChangeCaller: true,
    };
    const reject = async () => {
      if (!confirm("Reject this request? Nobody is erased, and it cannot be approved afterwards.")) return;
      if (await attempt(alert, () => rpc("privacy/RejectErasureRequest", { requestId }, signal))) read();
    };
    return h(
      "div.controls",
      button("button.danger", "Approve…", () => confirmErasure(dialog, signal)),
      button("button", "Reject…", reject),
    );
  }

  function requestCard(request) {
    const { caller = {}, name, words, callId, requestTime, decideTime, reason } = request;
    const details = properties([
      ["Name given", name && speech(name)],
      ["They said", words && h("q", { dir: "auto" }, words)],
      ["Identifiers", [caller.phone, caller.email, caller.customerId].filter(Boolean).join(" · ")],
      ["Profile", caller.profileId && h("a", { href: link("caller", { id: caller.profileId }) }, "Open the profile")],
      ["Why it waited", REASONS[enumName(reason, "REVIEW_REASON_")]],
      ["Call", [h("span.code", callId), ` · ${moment(requestTime)}`]],
      ["Decided", decideTime && moment(decideTime)],
    ]);
    return h("section.card.request", details, !decideTime && decisions(request));
  }

  read();
  return [
    heading(
      "Erasure requests",
      "Made during a call, and left for a person to decide. Oldest first.",
      field("Show", state),
    ),
    alert,
    list,
    footer,
  ];
}
