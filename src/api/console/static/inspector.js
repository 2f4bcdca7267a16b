// One call at one turn: its figures, its chart, its memory and its prompt.

import { chart } from "./chart.js";
import { memoryCard } from "./memory.js";
import { promptCard } from "./prompt.js";
import { count, empty, figure, h, money, patch, percent, plural, put } from "./ui.js";

/** `select` is given a turn's number, or `null` for the latest. */
export function inspector(select, signal) {
  const [graph, memory, prompt] = [chart(select, signal), memoryCard(), promptCard()];
  const figures = h("dl.figures");
  const title = h("header", h("h2", "Tokens by layer"), graph.stepper);
  const started = h("div", h("section.card", figures, title, graph.nodes), h("div.grid", memory.node, prompt.node));
  const node = h("div");

  function show(call) {
    const turn = call.turns[call.shown - 1];
    if (!turn)
      return put(
        node,
        h("section.card", empty("The chart, the memory and the prompt appear once the caller has spoken.")),
      );
    if (!node.contains(started)) put(node, started);
    const { bill } = call;
    const faults = call.turns.reduce((sum, each) => sum + Boolean(each.cut) + each.asked_again, 0);
    patch(
      figures,
      figure(`Fill at turn ${turn.number}`, percent(turn.fill), `of ${count(turn.window)} tokens`),
      figure("Prompt tokens", count(turn.total), `whole history: ${count(turn.unmanaged)}`),
      figure("Compactions", count(bill.compactions), plural(faults, "context error")),
      figure("Input, all turns", count(bill.input_tokens), `tokens, ${bill.basis}`),
      figure(
        "Input bill, with caching",
        count(bill.billed_tokens),
        `whole history: ${count(bill.unmanaged_billed_tokens)}`,
      ),
      figure(
        "Cost, all turns",
        bill.cost == null ? "–" : money(bill.cost),
        bill.cost == null ? "no prices are known" : `${bill.basis}, ${call.model}`,
      ),
    );
    for (const part of [graph, memory, prompt]) part.show(call, turn);
  }
  return { node, show };
}
