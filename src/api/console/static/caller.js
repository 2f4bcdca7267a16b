// One person: their profile, what their next call would be told, their open matters and their calls.

import { personLine, privacyActions } from "./erasure.js";
import { followUp, lines, recordList, storedFact, storedFields } from "./records.js";
import { attempt, request, rpc } from "./server.js";
import { card, empty, enumName, h, heading, moment, plural, problem, properties, put, speech, tag } from "./ui.js";

const RESTRICTED = "This person's data is restricted. No call uses it, and only an export shows it.";
const NO_SCOPE = "This key can export and erase. Reading the profile needs the scope profiles.";

export function callerPage(query, signal, session) {
  const caller = { profileId: query.get("id") ?? "" };
  const [alert, title, about, actions, body] = [problem(), h("span", "Caller"), h("span"), h("div.controls"), h("div")];

  function showAbsence(text) {
    put(title, "Caller");
    for (const node of [about, actions]) put(node);
    put(body, h("section.card", empty(text)));
  }

  function showPerson(person, ...content) {
    const [name, ...rest] = personLine(person);
    put(title, name);
    put(about, rest);
    const onErased = () => showAbsence("This person was erased.");
    put(actions, session.scopes.includes("privacy") && privacyActions(caller, alert, signal, onErased));
    put(body, content);
  }

  async function read() {
    if (!session.scopes.includes("profiles")) {
      const { matches: [person] = [] } = await rpc("privacy/EraseCaller", { caller, validateOnly: true }, signal);
      return person ? showPerson(person, h("p.notice", NO_SCOPE)) : showAbsence("There is no such profile.");
    }
    const { profile, openFollowUps } = await rpc("profiles/GetProfile", { caller }, signal);
    if (profile.restricted) return showPerson(profile, h("p.notice", RESTRICTED));
    const next = await request("profiles/next-call", { id: profile.profileId }, signal);
    const readCalls = (pageToken) => rpc("profiles/ListCallRecords", { caller, pageToken }, signal);
    const calls = card("Calls", "Newest first", recordList(readCalls, alert, "No call is on record."));
    const columns = [
      h("div.stack", profileCard(profile), mattersCard(next.matters, openFollowUps), calls),
      nextCallCard(next),
    ];
    showPerson(profile, h("div.grid.columns", columns));
  }

  const absent = (error) =>
    error.code === "not_found" ? showAbsence("There is no such profile.") : Promise.reject(error);
  attempt(alert, () => read().catch(absent));
  return [heading(title, about, actions), alert, body];
}

function profileCard(profile) {
  const contact = (text) => [
    speech(text),
    profile.unconfirmedContacts?.includes(text) && tag("only overheard", "raised"),
  ];
  const change = ({ fact, replaces }) => [storedFact(fact), h("span.muted", " in place of ", speech(replaces))];
  const details = properties([
    ["Numbers", lines(profile.phones, contact)],
    ["E-mail", lines(profile.emails, contact)],
    ["Language", profile.locale],
    ["Facts", lines(profile.facts, storedFact)],
    ["Fields", storedFields(profile.fieldsJson)],
    [
      "From the CRM",
      lines(Object.entries(profile.attributes ?? {}), ([key, value]) => [h("span.muted", `${key} `), speech(value)]),
    ],
    ["Proposed changes", lines(profile.proposedChanges, change)],
    ["Consent", enumName(profile.consent?.state, "CONSENT_STATE_") || "no answer"],
    ["Last call", profile.lastCallTime && moment(profile.lastCallTime)],
    ["Kept until", moment(profile.expireTime)],
    ["Profile id", h("span.code", profile.profileId)],
  ]);
  return card("Profile", profile.provisional && "Provisional: it rests on a name heard on a number", details);
}

function nextCallCard({ agent, locale, text }) {
  const told = text ? h("pre.told", { lang: locale, dir: "auto" }, text) : empty("It would be told nothing.");
  return card("What the next call is told", `Once the caller is fully recognised, with agent ${agent}`, told);
}

function mattersCard(matters, open) {
  const call = ({ startTime, reason }) => [h("span.muted", `${moment(startTime)} `), speech(reason ?? "")];
  const rows = [
    ["Still to do", lines(open, followUp)],
    ...matters.map((calls) => [`Over ${plural(calls.length, "call")}`, lines(calls, call)]),
  ];
  const isEmpty = !matters.length && !open?.length;
  return card(
    "Matters",
    "Open promises, and calls about the same thing",
    isEmpty ? empty("Nothing is open.") : properties(rows),
  );
}
