// The list of live calls, and one call's page.

import { inspector } from "./inspector.js";
import { bar, clock, count, empty, h, heading, keepFresh, percent, put, request, tag } from "./ui.js";

const link = (page, query) => `#/${page}?${new URLSearchParams(query)}`;

export function callsPage(query, signal) {
  const body = h("section.card.flush");
  const id = h("input", { type: "search", required: true, placeholder: "Open a call by its id", "aria-label": "Call id" });
  const open = (event) => {
    event.preventDefault();
    location.hash = link("call", { id: id.value.trim() });
  };
  const problem = keepFresh(async () => {
    const { calls, next_page: next } = await request("calls", { page: query.get("page") }, signal);
    const focused = body.contains(document.activeElement) && document.activeElement.href;
    const titles = [h("th", "Call"), h("th", "Agent"), h("th", "Locale"), ["Age", "Turns", "Tokens"].map((title) => h("th.number", title))];
    put(
      body,
      calls.length
        ? h("table.list", h("thead", h("tr", titles, h("th", { colspan: 3 }, "Fill"))), h("tbody", calls.map(row)))
        : empty("No call is live. The ", h("a", { href: "#/playground" }, "playground"), " has one to watch."),
      next && h("p.more", h("a", { href: link("calls", { page: next }) }, "Next calls")),
    );
    [...body.querySelectorAll("a")].find((each) => each.href === focused)?.focus();
  }, signal);
  return [heading("Live calls", "On every replica. Opening one is written to the access log.", h("form", { onsubmit: open }, id)), problem, body];
}

function row({ id, agent, locale, age_secs: age, turn, thresholds: [compactAt, forceAt] }) {
  const fill = turn?.fill ?? 0;
  const tone = 100 * fill >= forceAt ? "high" : 100 * fill >= compactAt ? "raised" : "solid";
  return h(
    "tr",
    h("th", { scope: "row" }, h("a.code", { href: link("call", { id }) }, id)),
    h("td", agent),
    h("td.muted", locale),
    [clock(Math.max(age, 0)), count(turn?.number ?? 0), turn ? count(turn.total) : "–"].map((text) => h("td.number", text)),
    h("td.gauge", bar(fill, tone)),
    h("td.number", turn ? percent(fill) : "–"),
    h("td", turn?.cut ? tag("cut", "high") : turn?.compaction === "deferred" && tag("compaction waits", "raised")),
  );
}

export function callPage(query, signal) {
  const id = query.get("id") ?? "";
  const about = h("span");
  const body = h("div");
  let [turn, head, latest] = [null, null, 0];

  async function refresh() {
    const ticket = ++latest;
    try {
      const call = await request("call", { id, turn, head }, signal);
      if (!call || ticket !== latest) return;
      head = call.head;
      about.textContent = [`Agent ${call.agent}`, call.locale, call.strategy, call.model].filter(Boolean).join(" · ");
      if (!body.contains(view.node)) put(body, view.node);
      view.show(call);
    } catch (error) {
      if (!["not_found", "failed_precondition"].includes(error.code)) throw error;
      about.textContent = "";
      const gone = error.code === "not_found" ? "There is no such call." : "This call has ended, or its caller was erased. Its conversation is deleted.";
      put(body, h("section.card", empty(gone)));
    }
  }

  const view = inspector((number) => {
    [turn, head] = [number, null];
    refresh().catch((error) => (problem.textContent = error.message));
  }, signal);
  const problem = keepFresh(refresh, signal);
  return [heading(h("span.code", id), about), problem, body];
}
