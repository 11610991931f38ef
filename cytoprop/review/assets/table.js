// Every sample and gate at once: the figures, and what is left to review.

import { html, percent } from "../../report/assets/page.js";
import { showGate } from "./commands.js";
import { changed, doubtsOf, shiftOf, study, view } from "./study.js";
import { derivedTexts, MARKS, signed, stateOf } from "./wording.js";

function cell(sample, gate) {
  const { value, net, perUl } = sample.figures[gate] ?? {};
  const [state, doubts, shift] = [stateOf(sample, gate), doubtsOf(sample, [gate]), shiftOf(sample, gate)];
  return html(
    "td",
    { class: doubts.length ? "doubted" : state, title: [study.gates[gate].name, state, ...doubts].join("\n") },
    doubts.length ? "◇ " : MARKS[state] ? `${MARKS[state]} ` : "",
    value == null ? "–" : percent(value),
    derived(net, perUl),
    shift ? html("div", { class: "shift" }, signed(shift)) : null,
  );
}

const derived = (net, perUl) => derivedTexts({ net, perUl }).map((text) => html("div", { class: "soft" }, text));
const combination = ({ value, net }) => html("td", {}, value == null ? "–" : percent(value), derived(net));

function row(sample) {
  const why = sample.excluded ? `Excluded: ${sample.excluded}` : sample.error;
  return html(
    "tr",
    {},
    html("th", { title: [sample.name, ...sample.flags].join("\n") }, sample.name),
    why
      ? html("td", { class: "why", colspan: study.gates.length }, why)
      : [study.gates.map((_, gate) => cell(sample, gate)), sample.combinations.map(combination)],
  );
}

export function table() {
  const samples = view.order.map((place) => study.samples[place]);
  const open = ({ target }) => {
    const { cellIndex, parentElement } = target.closest("td, th");
    const [sample, gate] = [samples[parentElement.rowIndex - 1], cellIndex - 1];
    if (gate >= study.gates.length) return;
    if (!sample) return gate >= 0 && showGate(gate, "gate");
    changed({ mode: "sample", sample: sample.place, gate: Math.max(gate, 0), enlarged: gate >= 0 });
  };
  const names = study.gates.map((gate) => html("th", { title: gate.path.join(" › ") }, gate.name));
  const combined = samples.find((sample) => sample.combinations.length)?.combinations ?? [];
  names.push(...combined.map(({ name }) => html("th", { class: "combined" }, name)));
  return html(
    "table",
    { click: open },
    html("thead", {}, html("tr", {}, html("th", {}, "% of parent"), names)),
    html("tbody", {}, samples.map(row)),
  );
}
