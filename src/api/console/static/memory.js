// A call's memory at one turn: its fields, its facts and its actions.

import { card, count, empty, h, patch, plural, speech, tag, words } from "./ui.js";

/** How much of a message is quoted on either side of a fact's words. */
const CONTEXT_CHARS = 44;
const SOURCES = {
  caller: "the caller",
  agent: "the agent",
  tool: "a tool",
  host: "the platform",
  profile: "an earlier call",
};
const AUTHORS = {
  platform: "the platform",
  light_model: "the light model",
  answering_model: "the answering model",
  caller: "the caller",
  record: "the call's record",
};
const OWNERS = { caller: "the caller's", other: "someone else's", former: "no longer the caller's" };
const STATUSES = { superseded: "replaced", offered: "offered", declined: "declined", withdrawn: "withdrawn" };
const CERTAINTY_TONES = { confirmed: "good", uncertain: "raised" };

export function memoryCard() {
  const note = h("span");
  const pane = h("div.pane", { tabindex: 0, role: "region", "aria-label": "Memory" });

  function show(call) {
    const { fields, facts, actions } = call;
    const standing = facts.filter((fact) => fact.stands);
    const absent = [...fields, ...standing, ...actions].filter((item) => item.in_prompt === false).length;
    patch(note, plural(standing.length, "fact"), absent > 0 && tag(`${count(absent)} not in this prompt`, "raised"));
    const group = (title, rows) =>
      rows.length > 0 && h("div", { "data-key": title }, h("h3", title), h("table.facts", rows));
    const groups = [
      group(
        "Fields",
        fields.map((field) => fieldRow(field, call)),
      ),
      group(
        "Facts",
        facts.map((fact) => factRow(fact, call)),
      ),
      group("Actions", actions.map(actionRow)),
    ];
    pane.lang = call.locale;
    patch(pane, groups.some(Boolean) ? groups : empty("Nothing to remember yet."));
  }
  return { node: card("Memory", note, pane), show };
}

/** A fact's kind, with what it is for. */
export const factTitle = ({ kind, label, purpose }) =>
  [words(kind), ...new Set([label, purpose])].filter(Boolean).join(" · ");

/** Whose a fact is, how sure it is, and whether it stands. */
export function factTags({ owner, certainty, status, due }) {
  return [
    STATUSES[status] && tag(STATUSES[status]),
    certainty && tag(certainty, CERTAINTY_TONES[certainty]),
    OWNERS[owner] && tag(OWNERS[owner]),
    due && tag(`due ${due}`),
  ];
}

export const fieldText = (value) => (typeof value === "string" ? value : JSON.stringify(value));

const absence = (item) => item.in_prompt === false && tag("not in this prompt", "raised");

/** Who gave an item and when, and who has corrected it since. */
function provenance({ source, message, edits = [], set_by: editor }, call) {
  const turn = message != null && call.turns.find((each) => message < each.messages);
  const steps = [
    `From ${SOURCES[source]}${turn ? ` at turn ${turn.number}` : ""}`,
    editor && source !== "host" && `set by ${AUTHORS[editor]}`,
    ...edits.map(({ change, author }) => `${change} by ${AUTHORS[author]}`),
  ];
  return h("span.kind", steps.filter(Boolean).join(", "));
}

function fieldRow(field, call) {
  const isSet = field.value != null;
  const value = isSet ? h("span.value", speech(fieldText(field.value))) : h("span.muted", "empty");
  return h(
    "tr",
    h("th", { scope: "row" }, h("span.path.code", field.path), value, absence(field)),
    h("td", isSet && provenance(field, call)),
  );
}

function factRow(fact, call) {
  const value = h(fact.stands ? "span.value" : "s.value", speech(fact.value));
  const head = [h("span.kind", factTitle(fact)), value, factTags(fact), fact.stands && absence(fact)];
  const said = fact.said && h("span.said", speech(quote(fact.said, call.messages[fact.message]?.text ?? "")));
  return h("tr", h(said ? "th" : "th.verbatim", { scope: "row" }, head), h("td", provenance(fact, call), said));
}

function actionRow(action) {
  const outcome = tag(action.status, action.status === "failed" ? "high" : "plain");
  return h(
    "tr",
    h("th", { scope: "row" }, h("span.value", action.name), outcome, absence(action)),
    h("td.said.code", action.ids.join(" ")),
  );
}

/** A fact's words, marked, among their neighbours in the message. */
function quote(said, text) {
  const start = text.indexOf(said);
  if (start < 0) return h("mark", said);
  const [before, after] = [text.slice(0, start), text.slice(start + said.length)];
  return [
    before.length > CONTEXT_CHARS ? `…${before.slice(-CONTEXT_CHARS).replace(/^\S*\s/, "")}` : before,
    h("mark", said),
    after.length > CONTEXT_CHARS ? `${after.slice(0, CONTEXT_CHARS).replace(/\s\S*$/, "")}…` : after,
  ];
}
