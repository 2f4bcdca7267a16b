// One live call's page.

import { inspector } from "./inspector.js";
import { attempt, keepFresh, request } from "./server.js";
import { empty, h, heading, patch, put, setAddress } from "./ui.js";

const RESUMED = "This call timed out and has resumed. Its earlier turns are gone, and the figures start from there.";

export function callPage(query, signal) {
  const id = query.get("id") ?? "";
  const [about, resumed, body] = [h("span"), h("div"), h("div")];
  let [turn, head, latest] = [/^\d{1,9}$/.test(query.get("turn")) ? query.get("turn") : null, null, 0];

  function choose(number) {
    [turn, head] = [number, null];
    setAddress("call", { id, turn });
  }

  async function refresh() {
    const ticket = ++latest;
    try {
      const call = await request("call", { id, turn, head }, signal);
      if (!call || ticket !== latest) return;
      head = call.head;
      patch(about, [`Agent ${call.agent}`, call.locale, call.strategy, call.model].filter(Boolean).join(" · "));
      patch(resumed, call.bill.resumed && h("p.notice", RESUMED));
      if (!body.contains(view.node)) put(body, view.node);
      view.show(call);
    } catch (error) {
      if (ticket !== latest) return;
      // The chosen turn may not exist: a call that resumes counts its turns from one again.
      if (error.code === "invalid_argument" && turn) {
        choose(null);
        return refresh();
      }
      if (!["not_found", "failed_precondition"].includes(error.code)) throw error;
      choose(null);
      for (const node of [about, resumed]) put(node);
      put(body, h("section.card", empty(error.code === "not_found" ? "There is no such call." : error.message)));
    }
  }

  const view = inspector((number) => {
    choose(number);
    attempt(alert, refresh);
  }, signal);
  const alert = keepFresh(refresh, signal);
  return [heading(h("span.code", id), about), alert, h("div", resumed, body)];
}
