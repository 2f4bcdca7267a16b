// One call at one turn: its figures, its chart, its memory and its prompt.

import { chart, layerName } from "./chart.js";
import { card, count, empty, figure, h, money, percent, plural, put, tag, words } from "./ui.js";

/** How much of a message is quoted on either side of a fact's words. */
const CONTEXT_CHARS = 44;
const INEXACT =
  "This may differ from what was sent. The journal holds no PIN or password, and the caller's profile, the agent's settings or callmem's version may have changed since.";
const REWRITTEN = "This prompt cannot be rebuilt: the journal was rewritten after it, as it is to overwrite card digits. The memory shown is the latest.";

/** `select` is given a turn's number, or `null` for the latest. */
export function inspector(select, signal) {
  const graph = chart(select, signal);
  const figures = h("dl.figures");
  const [memoryNote, promptNote] = [h("span"), h("span")];
  const pane = (name) => h("div.pane", { tabindex: 0, role: "region", "aria-label": name });
  const [memory, prompt] = [pane("Memory"), pane("Prompt")];
  const asJson = h("input", { type: "checkbox", onchange: () => drawPrompt() });
  const promptCard = card("Prompt", promptNote, prompt);
  promptCard.firstChild.append(h("label.check", asJson, "JSON"));
  const hint = "Pick a turn with the pointer or the arrow keys";
  const started = h("div", h("section.card", figures, h("header", h("h2", "Tokens by layer"), h("p.muted", hint)), graph.nodes), h("div.grid", card("Memory", memoryNote, memory), promptCard));
  const node = h("div");
  const folded = new Set(["tools", "instructions"]);
  let call;

  function drawPrompt() {
    if (!call.prompt) return put(prompt, empty(REWRITTEN));
    const { exact, tools, messages, openai } = call.prompt;
    const body = asJson.checked ? h("pre", JSON.stringify(openai, null, 2)) : layers(tools, messages, call.turns[call.shown - 1], folded);
    put(prompt, !exact && h("p.notice", INEXACT), body);
  }

  function show(fresh) {
    call = fresh;
    const turn = call.turns[call.shown - 1];
    if (!turn) return put(node, h("section.card", empty("The chart, the memory and the prompt appear once the caller has spoken.")));
    if (!node.contains(started)) put(node, started);
    const { bill } = call;
    const faults = call.turns.reduce((sum, each) => sum + Boolean(each.cut) + each.asked_again, 0);
    put(
      figures,
      figure(`Fill at turn ${turn.number}`, percent(turn.fill), `of ${count(turn.window)} tokens`),
      figure("Prompt tokens", count(turn.total), `${count(turn.unmanaged)} with the full history`),
      figure("Compactions", count(bill.compactions), plural(faults, "context error")),
      figure("Input, whole call", count(bill.input_tokens), `tokens, ${bill.basis}`),
      figure("Input bill, with cache", count(bill.billed_tokens), `${count(bill.unmanaged_billed_tokens)} with the full history`),
      figure("Cost, whole call", bill.cost == null ? "–" : money(bill.cost), bill.cost == null ? "no prices are known" : `${bill.basis}, ${call.model}`),
    );
    graph.show(call);
    // Drawing the prompt again would take the focus from a reader who is in it.
    const focused = prompt.contains(document.activeElement) && document.activeElement.closest("details")?.classList[1];
    for (const each of [memory, prompt]) each.lang = call.locale;
    memoryNote.textContent = `${plural(call.facts.filter(stands).length, "fact")}, and the words they came from`;
    const rows = [call.facts.map((fact) => factRow(fact, call.messages[fact.message])), call.actions.map(actionRow)].flat();
    put(memory, rows.length ? h("table.facts", rows) : empty("Nothing to remember yet."));
    put(promptNote, `What the model saw at turn ${turn.number}`, turn.cut > 0 && tag(`${count(turn.cut)} tokens cut`, "high"), turn.asked_again > 0 && tag("known fact asked again", "high"));
    drawPrompt();
    if (focused) prompt.querySelector(`.${focused} summary`)?.focus({ preventScroll: true });
  }
  return { node, show };
}

function stands(fact) {
  return !["superseded", "declined", "withdrawn"].includes(fact.status);
}

function factRow(fact, message) {
  const notes = [fact.status !== "stated" && tag(fact.status), fact.uncertain && tag("uncertain", "raised"), fact.due && tag(`due ${fact.due}`)];
  const kind = h("span.kind", words(fact.kind), (fact.purpose ?? fact.label) && ` · ${fact.purpose ?? fact.label}`, fact.source !== "caller" && ` · from the ${fact.source}`);
  const value = h(stands(fact) ? "span.value" : "s.value", { dir: "auto" }, fact.value);
  // A reason or a promise is kept in the speaker's own words, and needs no quotation beside it.
  if (!fact.said) return h("tr", h("td.verbatim", { colspan: 2 }, kind, value, notes));
  return h("tr", h("th", { scope: "row" }, kind, value, notes), h("td.said", { dir: "auto" }, quote(fact.said, message?.text ?? "")));
}

function actionRow({ name, status, ids }) {
  const outcome = tag(status, status === "failed" ? "high" : "plain");
  return h("tr", h("th", { scope: "row" }, h("span.kind", "Action"), h("span.value", name), outcome), h("td.said.code", ids.join(" ")));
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

/** The prompt's messages in their order, grouped by layer. `folded` remembers which layers the reader has closed. */
function layers(tools, messages, turn, folded) {
  const groups = [];
  for (const message of [...tools.map((tool) => ({ layer: "tools", role: "tool", text: JSON.stringify(tool), tool_calls: [] })), ...messages]) {
    if (groups.at(-1)?.layer !== message.layer) groups.push({ layer: message.layer, lines: [] });
    const calls = message.tool_calls.map((each) => `${each.name}(${each.arguments})`);
    const text = [message.text, ...calls].filter(Boolean).join("\n");
    groups.at(-1).lines.push(h("dt", message.role), h("dd", { dir: "auto" }, text));
  }
  return groups.map(({ layer, lines }) => {
    const ontoggle = (event) => (event.target.open ? folded.delete(layer) : folded.add(layer));
    const title = h("summary", layerName(layer), h("span.muted", plural(turn.layers[layer], "token")));
    return h(`details.layer.layer-${layer}`, { open: !folded.has(layer), ontoggle }, title, h("dl", lines));
  });
}
