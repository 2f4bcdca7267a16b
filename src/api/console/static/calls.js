// The list of live calls.

import { attempt, keepFresh, request } from "./server.js";
import { bar, clock, count, empty, h, heading, link, patch, percent, setAddress, tag } from "./ui.js";

export function callsPage(query, signal) {
  const body = h("section.card.flush");
  let [page, latest] = [query.get("page"), 0];
  const oninput = () => {
    page = null;
    attempt(alert, refresh);
  };
  const search = h("input", {
    type: "search",
    value: query.get("search"),
    placeholder: "Part of a call's id",
    "aria-label": "Call id",
    oninput,
  });

  async function refresh() {
    const ticket = ++latest;
    const asked = { search: search.value.trim(), page };
    const list = await request("calls", asked, signal);
    if (ticket !== latest) return;
    // The calls of a later page may all have ended.
    if (!list.calls.length && page) {
      page = list.previous_page;
      return refresh();
    }
    if (location.hash !== link("calls", asked)) setAddress("calls", asked);
    patch(body, list.calls.length ? [table(list.calls), pager(list, asked.search)] : nothing(asked.search));
  }

  const alert = keepFresh(refresh, signal);
  return [heading("Live calls", "On every replica. Opening one is written to the access log.", search), alert, body];
}

function nothing(search) {
  if (search) return empty(`No live call has “${search}” in its id.`);
  return empty("No call is live. The ", h("a", { href: link("playground") }, "playground"), " has one to watch.");
}

function pager({ calls, total, before, previous_page: previous, next_page: next }, search) {
  const to = (label, page) =>
    page != null && h("a", { href: link("calls", { search, page }), "data-key": label }, label);
  const range = `${count(before + 1)}–${count(before + calls.length)} of ${count(total)}`;
  return h("p.pager", h("span.muted", range), to("Previous", previous), to("Next", next));
}

function table(calls) {
  const titles = [
    [h("th", "Call"), h("th.minor", "Agent"), h("th.minor", "Locale")],
    [h("th.number", "Age"), h("th.number", "Turns"), h("th.number.minor", "Tokens")],
    [h("th.gauge.minor"), h("th.number", "Fill"), h("th.minor")],
  ];
  return h("table.list", h("thead", h("tr", titles)), h("tbody", calls.map(row)));
}

function row({ id, agent, locale, age_secs: age, turn, thresholds: [compactAt, forceAt] }) {
  const fill = turn?.fill ?? 0;
  const tone = 100 * fill >= forceAt ? "high" : 100 * fill >= compactAt ? "raised" : "solid";
  return h(
    "tr",
    { "data-key": id },
    h("th", { scope: "row" }, h("a.code", { href: link("call", { id }) }, id)),
    h("td.minor", agent),
    h("td.muted.minor", locale),
    [clock(Math.max(age, 0)), count(turn?.number ?? 0)].map((text) => h("td.number", text)),
    h("td.number.minor", turn ? count(turn.total) : "–"),
    h("td.gauge.minor", bar(fill, tone)),
    h("td.number", turn ? percent(fill) : "–"),
    h(
      "td.minor",
      turn?.cut ? tag("cut", "high") : turn?.compaction === "deferred" && tag("compaction waits", "raised"),
    ),
  );
}
