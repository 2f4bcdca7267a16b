// Tokens by layer for each turn, against the window. To the keyboard it is a slider over the turns.

import { button, count, h, patch, percent, svg, words } from "./ui.js";

/** From the bottom up. Recalled turns come last, because some layouts leave them out of the fill. */
const STACK = [
  "reply",
  "tools",
  "instructions",
  "profile",
  "summary",
  "memory",
  "history",
  "retrieved",
  "turn",
  "recalled",
];
const NAMES = { reply: "Reply reserve", turn: "Latest turn", recalled: "Recalled turns" };
const MARKS = { applied: "Compacted", forced: "Forced", deferred: "Waiting" };
const [HEIGHT, TOP, BOTTOM, LEFT] = [264, 24, 24, 48];
/** The room for the thresholds' labels, which a narrower chart draws over its columns. */
const [MARGIN, MARGIN_FROM_WIDTH] = [96, 560];
const SLOTS_MIN = 24;

export const layerName = (layer) => NAMES[layer] ?? words(layer);
const tokensOf = (turn, layer) => (layer === "reply" ? turn.reply : turn.layers[layer]);

function mark(step, x, y) {
  const shape =
    step === "deferred" ? svg("circle", { cx: x, cy: y, r: 2.5 }) : svg("path", { d: `M${x - 5} ${y - 4}h10l-5 8z` });
  return svg("g", { class: `mark ${step}` }, shape);
}

export function chart(select, signal) {
  let [turns, thresholds, shown, slot] = [[], [], null, 0];
  const plot = h("div.chart", {
    role: "slider",
    tabindex: 0,
    "aria-label": "Turn",
    "aria-valuemin": 1,
    onkeydown: step,
    onclick: point,
  });
  const [earlier, later] = [
    button("button", "‹", () => choose(shown - 1)),
    button("button", "›", () => choose(shown + 1)),
  ];
  const position = h("span");
  [earlier.ariaLabel, later.ariaLabel] = ["Previous turn", "Next turn"];
  const legend = h("ul.legend");

  function step(event) {
    const moves = {
      ArrowLeft: shown - 1,
      ArrowDown: shown - 1,
      ArrowRight: shown + 1,
      ArrowUp: shown + 1,
      Home: 1,
      End: turns.length,
    };
    if (!(event.key in moves) || event.altKey || !turns.length) return;
    event.preventDefault();
    choose(moves[event.key]);
  }

  // A finger is wider than a column, so any point of the chart picks the nearest turn.
  function point(event) {
    choose(Math.ceil((event.clientX - plot.getBoundingClientRect().left - LEFT) / slot));
  }

  function choose(number) {
    shown = Math.min(Math.max(number, 1), turns.length);
    draw();
    select(shown === turns.length ? null : shown);
  }

  function draw() {
    const width = plot.clientWidth;
    if (!width || !turns.length) return;
    const window = Math.max(...turns.map((turn) => turn.window));
    const hasMargin = width >= MARGIN_FROM_WIDTH;
    const right = hasMargin ? width - MARGIN : width;
    slot = (right - LEFT) / Math.max(turns.length, SLOTS_MIN);
    const gap = Math.min(slot / 5, 4);
    const y = (tokens) => HEIGHT - BOTTOM - ((HEIGHT - BOTTOM - TOP) * tokens) / window;
    const line = (tokens, kind) => svg("line", { class: kind, x1: LEFT, x2: right, y1: y(tokens), y2: y(tokens) });
    const label = (text, x, at, anchor) => svg("text", { x, y: at, "text-anchor": anchor }, text);
    const name = (text, tokens) =>
      hasMargin ? label(text, right + 8, y(tokens) + 4, "start") : label(text, LEFT + 2, y(tokens) - 4, "start");
    const every = [1, 2, 5, 10, 20, 50, 100, 500].find((each) => each * slot >= 56) ?? 2000;

    const column = (turn, index) => {
      const x = LEFT + index * slot;
      let below = 0;
      const parts = STACK.filter((layer) => tokensOf(turn, layer)).map((layer) => {
        const bottom = y(below);
        below += tokensOf(turn, layer);
        const top = y(below);
        return svg("rect", {
          class: `layer-${layer}`,
          x: x + gap / 2,
          width: slot - gap,
          y: top,
          height: bottom - top,
        });
      });
      const isShown = turn.number === shown;
      const isNumbered = isShown || (turn.number % every === 0 && Math.abs(turn.number - shown) * slot > 24);
      return svg(
        "g",
        { class: isShown ? "column shown" : "column" },
        svg("title", {}, `Turn ${turn.number}: ${count(turn.total)} tokens, ${percent(turn.fill)} of the window`),
        svg("rect", { class: "slot", x, width: slot, y: 0, height: HEIGHT, rx: 4 }),
        parts,
        turn.compaction && mark(turn.compaction, x + slot / 2, TOP / 2),
        isNumbered && label(turn.number, x + slot / 2, HEIGHT - 7, "middle"),
      );
    };
    patch(
      plot,
      svg(
        "svg",
        { width, height: HEIGHT, "aria-hidden": "true" },
        [0, window / 2, window].map((tokens) => [
          line(tokens, "rule"),
          label(count(tokens), LEFT - 8, y(tokens) + 4, "end"),
        ]),
        turns.map(column),
        hasMargin && name("Window", window),
        thresholds.map((share, index) => [
          line((window * share) / 100, "threshold"),
          name(`${share} % ${index ? "force" : "compact"}`, (window * share) / 100),
        ]),
      ),
    );

    const turn = turns[shown - 1] ?? turns.at(-1);
    Object.assign(plot, {
      ariaValueMax: turns.length,
      ariaValueNow: turn.number,
      ariaValueText: `Turn ${turn.number}, ${percent(turn.fill)} of the window`,
    });
    position.textContent = `Turn ${turn.number} of ${turns.length}`;
    [earlier.ariaDisabled, later.ariaDisabled] = [turn.number === 1, turn.number === turns.length];
    const layers = STACK.filter((layer) => turns.some((each) => tokensOf(each, layer)));
    const steps = Object.keys(MARKS).filter((step) => turns.some((each) => each.compaction === step));
    patch(
      legend,
      layers.map((layer) =>
        h("li", h(`span.swatch.layer-${layer}`), layerName(layer), h("b", count(tokensOf(turn, layer)))),
      ),
      h(
        "li.marks",
        steps.map((step) => [
          svg("svg", { width: 12, height: 12, "aria-hidden": "true" }, mark(step, 6, 6)),
          MARKS[step],
        ]),
      ),
    );
  }

  const resizes = new ResizeObserver(draw);
  resizes.observe(plot);
  signal.addEventListener("abort", () => resizes.disconnect());
  return {
    nodes: [plot, legend],
    stepper: h("div.stepper", earlier, position, later),
    show(call) {
      ({ turns, thresholds, shown } = call);
      draw();
    },
  };
}
