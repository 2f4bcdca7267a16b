// The records of past calls: their search, and how any page shows them.

import { factTags, factTitle, fieldText } from "./memory.js";
import { attempt, rpc } from "./server.js";
import {
  button,
  choice,
  empty,
  enumName,
  field,
  form,
  h,
  heading,
  link,
  moment,
  problem,
  properties,
  put,
  speech,
  tag,
} from "./ui.js";

const MOODS = {
  "": "Any",
  SATISFACTION_POSITIVE: "Positive",
  SATISFACTION_NEUTRAL: "Neutral",
  SATISFACTION_NEGATIVE: "Negative",
};

/** The last search. It may name a person, so it stays out of the address, which the browser's history keeps. */
let lastSearch;

export function recordsPage(_, signal) {
  const [alert, results] = [problem(), h("div")];
  const query = h("input.wide", {
    type: "search",
    value: lastSearch?.query,
    placeholder: "A name, a reference, a few words",
  });
  const [from, to] = ["from", "to"].map((end) => h("input", { type: "date", value: lastSearch?.[end] }));
  const mood = choice(MOODS, lastSearch?.mood ?? "");

  function search() {
    lastSearch = { query: query.value, from: from.value, to: to.value, mood: mood.value };
    const filters = {
      query: query.value,
      startTime: midnight(from.value, 0),
      endTime: midnight(to.value, 1),
      satisfaction: mood.value || undefined,
    };
    const read = (pageToken) => rpc("profiles/SearchCallRecords", { ...filters, pageToken }, signal);
    put(results, h("section.card", recordList(read, alert, "No past call matches.", { linksToCaller: true })));
  }

  if (lastSearch) search();
  const controls = [
    field("Words", query),
    field("From", from),
    field("To", to),
    field("Satisfaction", mood),
    h("button.primary", "Search"),
  ];
  return [
    heading("Past calls", "Search the records that calls left. Each search is written to the access log."),
    alert,
    h("div.stack", h("section.card", form("form.controls", search, controls)), results),
  ];
}

/** The start of a day in the visitor's time zone, or of one after it. */
function midnight(day, daysLater) {
  if (!day) return undefined;
  const start = new Date(`${day}T00:00`);
  start.setDate(start.getDate() + daysLater);
  return start.toISOString();
}

/** A list that reads its own pages. `read` is given a page's token. */
export function recordList(read, alert, nothing, options = {}) {
  const [list, footer] = [h("div.records"), h("div")];
  async function more(token) {
    put(footer, empty("Loading…"));
    const isRead = await attempt(alert, async () => {
      const { records = [], nextPageToken, relatedCount = 0, incomplete } = await read(token);
      const isRelated = (index) => index >= records.length - relatedCount;
      list.append(...records.map((each, index) => record(each, { ...options, isRelated: isRelated(index) })));
      put(
        footer,
        !list.children.length && empty(nothing),
        incomplete && h("p.notice", "Records are still being indexed, so some may be missing."),
        nextPageToken && button("button", "Show more", () => more(nextPageToken)),
      );
    });
    if (!isRead)
      put(
        footer,
        button("button", "Try again", () => more(token)),
      );
  }
  more();
  return [list, footer];
}

function record(call, { linksToCaller, isRelated }) {
  const mood = enumName(call.satisfaction, "SATISFACTION_");
  const name = call.facts?.findLast((fact) => fact.kind === "FACT_KIND_NAME")?.value;
  const title = h(
    "summary",
    h(
      "span.kind",
      moment(call.startTime),
      linksToCaller && (name ?? call.phone) && [" · ", speech(name ?? call.phone)],
    ),
    call.reason ? speech(call.reason) : h("span.muted", "No reason was noted"),
    mood && tag(mood, mood === "negative" ? "high" : "plain"),
    isRelated && tag("close in meaning"),
  );
  const action = ({ name, status, ids = [] }) => [name, tag(enumName(status, "ACTION_STATUS_")), ` ${ids.join(" ")}`];
  const details = properties([
    [
      "Caller",
      linksToCaller && call.profileId && h("a", { href: link("caller", { id: call.profileId }) }, "Open the profile"),
    ],
    ["Call", [h("span.code", call.callId), ` · agent ${call.agent}`]],
    ["Number", call.phone],
    ["Decisions", lines(call.decisions, speech)],
    ["Notes", lines(call.notes, speech)],
    ["Follow-ups", lines(call.followUps, followUp)],
    ["Appointments", lines(call.appointments, followUp)],
    ["Fields", storedFields(call.fieldsJson)],
    ["Facts", lines(call.facts, storedFact)],
    ["Actions", lines(call.actions, action)],
    ["Kept until", moment(call.expireTime)],
  ]);
  return h("details.record", title, details);
}

export const lines = (items, draw) => (items ?? []).map((item) => h("p", draw(item)));

export function followUp({ text, dueDate, closeTime, outcome }) {
  return [
    speech(text),
    dueDate && tag(`due ${dueDate}`),
    closeTime && tag(enumName(outcome, "FOLLOW_UP_OUTCOME_") || "closed"),
  ];
}

/** An object's values by their paths, as `visit.day`. */
function byPath(object, prefix = "") {
  const entries = ([name, value]) =>
    value?.constructor === Object ? byPath(value, `${prefix}${name}.`) : [[prefix + name, value]];
  return Object.entries(object).flatMap(entries);
}

export function storedFields(json) {
  return lines(byPath(JSON.parse(json || "{}")), ([path, value]) => [
    h("span.muted", `${path} `),
    speech(fieldText(value)),
  ]);
}

export function storedFact(stored) {
  const [kind, owner, certainty, status] = ["kind", "owner", "certainty", "status"].map((key) =>
    enumName(stored[key], `FACT_${key}_`),
  );
  const fact = { ...stored, kind, owner, certainty, status, due: stored.dueDate };
  return [h("span.muted", `${factTitle(fact)} `), speech(fact.value), factTags(fact)];
}
