// The prompt of one turn, by layer or as the JSON of a chat request.

import { layerName } from "./chart.js";
import { card, count, empty, h, patch, plural, tag } from "./ui.js";

const MISMATCHES = {
  secret: "The model could read a PIN or a password at this turn. It is never stored, so it is masked here.",
  profile_changed:
    "Part of this prompt is missing here. What it said of earlier calls is not stored with this one, and has changed since, as it does when the first leg of a transfer ends.",
  profile_late:
    "The caller was looked up after this turn was counted. The counts leave out their profile, and part of it may be missing here.",
  settings: "This is not exactly what was sent: the agent's settings or callmem's version have changed since.",
};
const REWRITTEN =
  "This prompt cannot be rebuilt. The call's journal was replaced after it, because it was very long or to mask words that were already stored. The memory shown is the latest.";

export function promptCard() {
  const note = h("span");
  const pane = h("div.pane", { tabindex: 0, role: "region", "aria-label": "Prompt" });
  const asJson = h("input", { type: "checkbox", onchange: () => show(...shown) });
  const node = card("Prompt", note, pane);
  node.firstChild.append(h("label.check", asJson, "JSON"));
  const folded = new Set(["tools", "instructions"]);
  const remember = ({ target }) =>
    target.open ? folded.delete(target.dataset.layer) : folded.add(target.dataset.layer);
  pane.addEventListener("toggle", remember, { capture: true });
  let shown;

  function show(call, turn) {
    shown = [call, turn];
    pane.lang = call.locale;
    patch(
      note,
      call.prompt?.exact ? `What the model saw at turn ${turn.number}` : `Turn ${turn.number}`,
      turn.cut > 0 && tag(`${count(turn.cut)} tokens cut`, "high"),
      turn.asked_again > 0 && tag("known fact asked again", "high"),
    );
    if (!call.prompt) return patch(pane, empty(REWRITTEN));
    const { mismatch, openai: messages, openai_tools: tools } = call.prompt;
    const json = () => h("pre", JSON.stringify({ ...(tools.length && { tools }), messages }, null, 2));
    patch(
      pane,
      mismatch && h("p.notice", { "data-key": "notice" }, MISMATCHES[mismatch]),
      asJson.checked ? json() : layers(call.prompt, turn, folded),
    );
  }
  return { node, show };
}

/** The prompt's messages in their order, grouped by layer. `folded` has the layers that the reader has closed. */
function layers({ tools, messages }, turn, folded) {
  const groups = [];
  const declared = tools.map((tool) => ({ layer: "tools", role: "tool", text: JSON.stringify(tool), tool_calls: [] }));
  for (const message of [...declared, ...messages]) {
    if (groups.at(-1)?.layer !== message.layer) groups.push({ layer: message.layer, lines: [] });
    const calls = message.tool_calls.map((each) => `${each.name}(${each.arguments})`);
    const text = [message.text, ...calls].filter(Boolean).join("\n");
    groups.at(-1).lines.push(h("dt", message.role), h("dd", { dir: "auto" }, text));
  }
  return groups.map((group) => {
    const { layer, lines } = group;
    // Notes split a layer into several groups, and only the whole layer is counted.
    const parts = groups.filter((other) => other.layer === layer);
    const size =
      parts[0] === group && h("span.muted", plural(turn.layers[layer], "token"), parts.length > 1 && " in all");
    return h(
      `details.layer.layer-${layer}`,
      { open: !folded.has(layer), "data-layer": layer },
      h("summary", layerName(layer), size),
      h("dl", lines),
    );
  });
}
