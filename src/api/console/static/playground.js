// A call that is typed or played here, and replayed by the server on each change. Nothing of it is stored.

import { inspector } from "./inspector.js";
import { count, h, heading, put, request, words } from "./ui.js";

const TURN_MS = 450;
const OPENINGS = {
  "en-GB": {
    instructions: "You are the phone assistant of a home insurer. Ask one question at a time, and never ask twice for the same thing.",
    greeting: "Hello, how can I help you today?",
    example: "My name is Alex Morgan, and my policy number is H B zero zero four seven two nine",
  },
  "fr-FR": {
    instructions: "Tu es l'assistante téléphonique d'un assureur. Pose une question à la fois, et ne redemande jamais une information.",
    greeting: "Bonjour, que puis-je faire pour vous ?",
    example: "Je m'appelle Camille Roux, mon numéro c'est le zéro six trente-neuf quatre-vingt-dix-huit douze trente-quatre",
  },
};

const choice = (options, chosen, onchange) =>
  h("select", { onchange }, Object.entries(options).map(([value, label]) => h("option", { value, selected: value === chosen }, label)));
const named = (values, name) => Object.fromEntries(values.map((value) => [value, name(value)]));

function sendOnEnter(event) {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  event.target.form.requestSubmit();
}

export function playgroundPage(_, signal) {
  let [call, playing, latest] = [null, null, 0];
  const problem = h("p.problem", { role: "alert" });
  const locale = choice({ "en-GB": "English", "fr-FR": "Français" }, navigator.language.startsWith("fr") ? "fr-FR" : "en-GB", reset);
  const size = choice(named([500, 1000, 2000, 4000, 8000], count), "2000", () => replay());
  const strategy = choice(named(["hybrid", "selective", "summary", "sliding_window"], words), "hybrid", () => replay());
  const speaker = choice({ user: "Caller", assistant: "Agent" }, "user", () => line.focus());
  const line = h("textarea", { "aria-label": "What is said", rows: 3, required: true, onkeydown: sendOnEnter });
  const play = h("button.primary", { onclick: () => (playing ? pause() : playSample()) });
  const transcript = h("div.transcript", { role: "log", tabindex: 0, "aria-label": "Conversation" });
  const view = inspector(replay, signal);
  speaker.ariaLabel = "Speaker";

  /** Tells whether the server took the call. */
  async function replay(turn) {
    const ticket = ++latest;
    try {
      const { rest, ...recording } = call;
      const played = await request("playground", { window: size.value, strategy: strategy.value, turn }, signal, recording);
      if (ticket !== latest) return true;
      const spoken = played.messages.filter(({ role }) => role !== "system");
      const text = (message) => message.text || message.tool_calls.map((each) => `${each.name}(…)`).join(" ");
      put(transcript, spoken.map((message) => h(`p.${message.role}`, h("span.kind", words(message.role)), h("span", { dir: "auto" }, text(message)))));
      view.show(played);
      transcript.scrollTop = transcript.scrollHeight;
      problem.textContent = "";
      return true;
    } catch (error) {
      problem.textContent = error.message;
      return false;
    }
  }

  function pause() {
    playing = null;
    play.textContent = call.rest?.length ? "Resume the sample call" : "Play the sample call";
  }

  function reset() {
    const { instructions, greeting, example } = OPENINGS[locale.value];
    const messages = [{ role: "system", content: instructions }, { role: "assistant", content: greeting }];
    call = { locale: locale.value, started_at: new Date().toISOString(), messages };
    line.placeholder = example;
    pause();
    replay();
  }

  async function playSample() {
    const run = (playing = {});
    play.textContent = "Pause";
    if (!call.rest?.length) {
      const sample = await request("sample", {}, signal).catch((error) => void (problem.textContent = error.message));
      if (!sample) return pause();
      if (playing !== run) return;
      call = { locale: sample.locale, started_at: sample.started_at, messages: [], rest: sample.messages };
      locale.value = sample.locale;
      line.placeholder = OPENINGS[sample.locale].example;
    }
    while (playing === run && call.rest.length && !signal.aborted) {
      const answered = call.rest.findIndex(({ role }) => role === "user" || role === "tool");
      call.messages.push(...call.rest.splice(0, answered + 1 || Infinity));
      const [isTaken] = await Promise.all([replay(), new Promise((resolve) => setTimeout(resolve, TURN_MS))]);
      if (!isTaken) break;
    }
    if (playing === run) pause();
  }

  async function say(event) {
    event.preventDefault();
    pause();
    const message = { role: speaker.value, content: line.value };
    call.messages.push(message);
    line.value = "";
    if (await replay()) return;
    call.messages = call.messages.filter((each) => each !== message);
    line.value ||= message.content;
  }

  reset();
  const settings = h("div.controls", h("label.field", "Language", locale), h("label.field", "Window", size), h("label.field", "Strategy", strategy), h("button", { onclick: reset }, "Start over"), play);
  const talk = h("section.card.talk", h("header", h("h2", "Conversation")), transcript, h("form", { onsubmit: say }, line, speaker, h("button", "Say it")));
  return [heading("Playground", "Type a call, or play a 15-minute one in French. Nothing is stored.", settings), problem, h("div.playground", talk, view.node)];
}
