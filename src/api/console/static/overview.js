// The five measures, from this replica's own metrics.

import { keepFresh, request } from "./server.js";
import { bar, card, count, empty, field, figure, h, heading, money, patch, percent, plural, tag } from "./ui.js";

const DURATIONS = { "0-3": "0–3 min", "3-7": "3–7 min", "7-15": "7–15 min", "15+": "Over 15 min" };
const SIZES = { "0-2k": "0–2k", "2-4k": "2–4k", "4-8k": "4–8k", "8-16k": "8–16k", "16k+": "Over 16k" };
const ERRORS = { overflow: "Overflows", cut: "Cut to fit", fact_asked_again: "Asked again" };

export function overviewPage(_, signal) {
  const body = h("div");
  const agent = h("select", { onchange: () => draw() }, h("option", { value: "" }, "All agents"));
  let metrics = {};

  function draw() {
    const matches = (labels) => (sample) =>
      Object.entries(labels).every(([key, value]) => sample.labels[key] === value);
    const scope = agent.value ? { agent: agent.value } : {};
    patch(
      body,
      measures((name, labels) => (metrics[name] ?? []).filter(matches({ ...scope, ...labels }))),
    );
  }

  const problem = keepFresh(async () => {
    const { metrics: fresh, store_is_up: storeIsUp } = await request("overview", {}, signal);
    const listed = [...agent.options].map((option) => option.value);
    const names = new Set((fresh.callmem_turns_total ?? []).map((sample) => sample.labels.agent ?? ""));
    agent.append(
      ...[...names].filter((name) => !listed.includes(name)).map((name) => h("option", { value: name }, name)),
    );
    metrics = fresh;
    draw();
    if (!storeIsUp) throw new Error("The store does not answer. Turns are still served, but are not durable.");
  }, signal);
  return [heading("Overview", "What this replica has served since it started.", field("Agent", agent)), problem, body];
}

const total = (samples, key = "sum") => samples.reduce((sum, sample) => sum + sample[key], 0);
const ratio = (part, whole) => (whole ? part / whole : null);
const show = (value, format) => (value == null ? "–" : format(value));
const millis = (secs) =>
  `${(1000 * secs).toLocaleString("en", { maximumSignificantDigits: secs < 0.01 ? 2 : 3 })}\u00a0ms`;

/** The 95th percentile, interpolated within its bucket as Prometheus does. */
function p95(samples) {
  const rank = 0.95 * total(samples, "count");
  if (!rank) return null;
  let [floor, below] = [0, 0];
  for (const [index, [bound]] of samples[0].buckets.entries()) {
    const within = samples.reduce((sum, sample) => sum + sample.buckets[index][1], 0);
    if (within >= rank) return floor + ((bound - floor) * (rank - below)) / (within - below);
    [floor, below] = [bound, within];
  }
  return floor;
}

/** One row for each band. `measure` gives a band's values, each with its tone and its note. */
function plot(bands, measure, format, nothing, most) {
  const rows = Object.entries(bands).map(([band, label]) => [
    label,
    measure(band).filter(({ value }) => value != null),
  ]);
  const values = rows.flatMap(([, marks]) => marks.map((mark) => mark.value));
  if (!values.length) return empty(nothing);
  const scale = most ?? (Math.max(...values) || 1);
  const row = (label, { value, tone = "solid", note }) =>
    h(
      "tr",
      h("th", { scope: "row" }, label),
      h("td.wide", bar((value ?? 0) / scale, tone)),
      h("td.number", show(value, format)),
      h("td.muted", note),
    );
  return h(
    "table.plot",
    rows.map(([label, marks]) => (marks.length ? marks : [{}]).map((mark, index) => row(index ? "" : label, mark))),
  );
}

function measures(pick) {
  const sum = (name, labels) => total(pick(`callmem_${name}_total`, labels));
  const perCall = (name) => (duration) =>
    ["reported", "estimated"].map((basis) => {
      const samples = pick(name, { duration, basis });
      return {
        value: ratio(total(samples), total(samples, "count")),
        tone: basis === "reported" ? "solid" : "hatched",
        note: basis,
      };
    });
  const compacted = (duration) => {
    const calls = sum("calls", { duration });
    return [
      { value: ratio(sum("calls", { duration, compacted: "true" }), calls), note: `of ${plural(calls, "call")}` },
    ];
  };
  const latency = (size) => {
    const samples = pick("gen_ai_client_operation_time_to_first_chunk_seconds", {
      context_size: size,
      purpose: "answer",
    });
    return [{ value: p95(samples), note: plural(total(samples, "count"), "request") }];
  };
  // Each prompt has one fill, whereas `callmem_turns_total` also counts previews, retries and refusals.
  const turns = total(pick("callmem_turn_fill_ratio"), "count");
  const compactions = (step) => sum("compactions", { step });
  const errors = (kind) => [{ value: turns ? sum("context_errors", { kind }) : null, tone: "high" }];
  const basis = sum("input_tokens", { basis: "reported" }) ? "reported" : "estimated";
  const share = (name) => show(ratio(sum(name, { history: "managed" }), sum(name, { history: "full" })), percent);
  const noCall = "No call has ended yet.";

  return [
    !turns &&
      h(
        "p.notice",
        "No turn has come yet. To see what callmem does with a call, ",
        h("a", { href: "#/playground" }, "open the playground"),
        ".",
      ),
    h(
      "dl.figures.card",
      figure("Turns", count(turns), `${plural(sum("calls"), "call")} ended`),
      figure("Turn latency", show(p95(pick("callmem_turn_duration_seconds")), millis), "95th percentile"),
      figure("Tokens sent", share("prompt_tokens"), "of the whole history's"),
      figure("Input bill, with caching", share("billed_tokens"), "of the whole history's"),
      figure(
        "Cache hits",
        show(ratio(sum("cached_tokens", { basis }), sum("input_tokens", { basis })), percent),
        `of input, ${basis}`,
      ),
      figure(
        "Not durable",
        count(sum("turns", { result: "not_durable" })),
        `${plural(sum("turns", { result: "failed" }), "turn")} failed`,
      ),
    ),
    h(
      "div.grid",
      card(
        "Input tokens per call",
        "Mean, by duration",
        plot(DURATIONS, perCall("callmem_call_input_tokens"), count, noCall),
      ),
      card(
        "Cost per call",
        "Mean, by duration",
        plot(
          DURATIONS,
          perCall("callmem_call_cost"),
          money,
          sum("calls") ? "Costs need an agent whose model has prices." : noCall,
        ),
      ),
      card("Calls compacted", "Share, by duration", plot(DURATIONS, compacted, percent, noCall, 1)),
      card(
        "Model latency",
        "95th percentile to the first token, by context size",
        plot(SIZES, latency, millis, "No model has been called through callmem."),
      ),
      card(
        "Context errors",
        "Prompts that lacked room, and known facts asked again",
        plot(ERRORS, errors, count, "No turn has come yet."),
      ),
      card(
        "Compactions",
        `${count(compactions("applied") + compactions("forced"))} in all, after ${plural(compactions("deferred"), "wait")} for a quiet moment`,
        plot(
          { applied: "Quiet moment", forced: "Forced" },
          (step) => [{ value: turns ? compactions(step) : null, tone: step === "forced" ? "high" : "solid" }],
          count,
          "No turn has come yet.",
        ),
      ),
    ),
    h(
      "p.muted.footnote",
      tag("estimated"),
      " callmem counted the tokens. ",
      tag("reported"),
      " The provider did. Costs are in the currency of the model's prices.",
    ),
  ];
}
