// A call that is typed or played here, and replayed by the server on each change. The server stores nothing of it.

import { inspector } from "./inspector.js";
import { attempt, request } from "./server.js";
import { button, choice, count, field, form, h, heading, problem, put, setAddress, speech, words } from "./ui.js";

const TURN_MS = 450;
/** Where the tab keeps its call, so that it is still there after a visit to another page. */
const SAVED_ITEM = "callmem.playground";
const SCHEMA_EXAMPLE = '{"type": "object", "properties": {\n  "day": {"type": "string", "format": "date"}\n}}';
const OPENINGS = {
  "en-GB": {
    instructions:
      "You are the phone assistant of a home insurer. Ask one question at a time, and never ask twice for the same thing.",
    greeting: "Hello, how can I help you today?",
    example: "My name is Alex Morgan, and my policy number is H B zero zero four seven two nine",
  },
  "fr-FR": {
    instructions:
      "Tu es l'assistante téléphonique d'un assureur. Pose une question à la fois, et ne redemande jamais une information.",
    greeting: "Bonjour, que puis-je faire pour vous ?",
    example:
      "Je m'appelle Camille Roux, mon numéro c'est le zéro six trente-neuf quatre-vingt-dix-huit douze trente-quatre",
  },
};

const named = (values, name) => Object.fromEntries(values.map((value) => [value, name(value)]));

function opening(locale, fields) {
  const { instructions, greeting } = OPENINGS[locale];
  const messages = [
    { role: "system", content: instructions },
    { role: "assistant", content: greeting },
  ];
  return { locale, started_at: new Date().toISOString(), fields, messages };
}

function parseSchema(text) {
  if (!text.trim()) return undefined;
  let schema;
  try {
    schema = JSON.parse(text);
  } catch (error) {
    throw new Error(`fields: ${error.message}`);
  }
  if (schema?.constructor !== Object) throw new Error("fields: must be a JSON Schema object");
  return schema;
}

function bubble({ role, text, tool_calls: calls }) {
  return h(`p.${role}`, h("span.kind", words(role)), speech(text || calls.map((each) => `${each.name}(…)`).join(" ")));
}

function sendOnEnter(event) {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  event.target.form.requestSubmit();
}

export function playgroundPage(query, signal) {
  const saved = JSON.parse(sessionStorage.getItem(SAVED_ITEM)) ?? {};
  let call = saved.call ?? opening(navigator.language.startsWith("fr") ? "fr-FR" : "en-GB");
  let [playing, latest] = [null, 0];
  const alert = problem();
  const locale = choice({ "en-GB": "English", "fr-FR": "Français" }, call.locale, startOver);
  const size = choice(named([500, 1000, 1500, 2000, 4000, 8000], count), saved.window ?? "2000", () => replay());
  const strategy = choice(
    named(["hybrid", "selective", "summary", "sliding_window"], words),
    saved.strategy ?? "hybrid",
    () => replay(),
  );
  const speaker = choice({ user: "Caller", assistant: "Agent" }, "user", () => line.focus());
  const line = h("textarea", { "aria-label": "What is said", rows: 3, required: true, onkeydown: sendOnEnter });
  const schema = h("textarea.code", {
    "aria-label": "Fields schema",
    rows: 8,
    spellcheck: "false",
    placeholder: SCHEMA_EXAMPLE,
  });
  const play = button("button.primary.play", "", () => (playing ? pause() : playSample()));
  const transcript = h("div.transcript", { role: "log", tabindex: 0, "aria-label": "Conversation" });
  const view = inspector(replay, signal);
  speaker.ariaLabel = "Speaker";

  /** Tells whether the server took the call. */
  function replay(turn) {
    const ticket = ++latest;
    const { rest, ...recording } = call;
    const choices = { window: size.value, strategy: strategy.value };
    return attempt(alert, async () => {
      const played = await request("playground", { ...choices, turn }, signal, recording);
      if (ticket !== latest) return;
      sessionStorage.setItem(SAVED_ITEM, JSON.stringify({ call, ...choices }));
      setAddress("playground", { turn });
      put(transcript, played.messages.filter(({ role }) => role !== "system").map(bubble));
      view.show(played);
      transcript.scrollTop = transcript.scrollHeight;
    });
  }

  function pause() {
    playing = null;
    play.textContent = call.rest?.length ? "Resume the sample call" : "Play the sample call";
  }

  function load(fresh) {
    call = fresh;
    line.placeholder = OPENINGS[call.locale].example;
    schema.value = call.fields ? JSON.stringify(call.fields, null, 1) : "";
  }

  /** A schema that the visitor wrote stays, and a sample's goes with it. */
  function startOver() {
    load(opening(locale.value, call.rest ? undefined : call.fields));
    pause();
    replay();
  }

  async function playSample() {
    const run = {};
    playing = run;
    play.textContent = "Pause";
    const fetchSample = async () => {
      const { messages, expect, ...sample } = await request("sample", { locale: locale.value }, signal);
      if (playing === run) load({ ...sample, messages: [], rest: messages });
    };
    let isTaken = call.rest?.length || (await attempt(alert, fetchSample));
    while (isTaken && playing === run && call.rest.length && !signal.aborted) {
      const answered = call.rest.findIndex(({ role }) => role === "user" || role === "tool");
      call.messages.push(...call.rest.splice(0, answered + 1 || Infinity));
      [isTaken] = await Promise.all([replay(), new Promise((resolve) => setTimeout(resolve, TURN_MS))]);
    }
    if (playing === run) pause();
  }

  async function say() {
    pause();
    const message = { role: speaker.value, content: line.value };
    call.messages.push(message);
    line.value = "";
    if (await replay()) return;
    call.messages = call.messages.filter((each) => each !== message);
    line.value ||= message.content;
  }

  async function applySchema() {
    const before = call.fields;
    const parse = () => Object.assign(call, { fields: parseSchema(schema.value) });
    if (!((await attempt(alert, parse)) && (await replay()))) call.fields = before;
  }

  load(call);
  pause();
  replay(/^\d{1,9}$/.test(query.get("turn")) ? query.get("turn") : null);
  const settings = h(
    "div.controls",
    field("Language", locale),
    field("Window", size),
    field("Strategy", strategy),
    button("button", "Start over", startOver),
    play,
  );
  const fields = h(
    "details.schema",
    h("summary", "Fields schema"),
    form("form", applySchema, schema, h("button", "Apply the schema")),
  );
  const talk = h(
    "section.card.talk",
    h("header", h("h2", "Conversation")),
    transcript,
    form("form", say, line, speaker, h("button", "Say it")),
    fields,
  );
  return [
    heading("Playground", "Type a call, or play a sample. It is kept in this tab only.", settings),
    alert,
    h("div.playground", talk, view.node),
  ];
}
