// Beside an enlarged plot: its gates' figures in this sample, and all that is known against them.

import { html, percent, percentText, whole } from "../../report/assets/page.js";
import { doubtsOf, figureOf, gatesWith, selected, shiftOf, study, view } from "./study.js";
import { derivedTexts, signed, stateChip } from "./wording.js";

const HINTS = [
  "Drag a corner, a side or a whole gate. Shared borders move together; hold Alt to move one alone.",
  "Double-click a polygon's side to add a corner, or a corner to remove it.",
];

export function details() {
  const sample = selected();
  const gates = gatesWith(view.gate);
  const row = (gate) => {
    const { value, low, high, count } = figureOf(sample, gate) ?? {};
    return html(
      "tr",
      { class: gate === view.gate ? "chosen" : "" },
      html("th", {}, study.gates[gate].name),
      html("td", {}, html("b", {}, percentText(value))),
      html("td", { class: "soft" }, low == null ? "" : `${percent(low)}–${percent(high)}`),
      html("td", {}, count == null ? "" : whole(count)),
      html("td", { class: "shift" }, shiftOf(sample, gate) ? signed(shiftOf(sample, gate)) : ""),
      html("td", {}, stateChip(sample, gate)),
    );
  };
  const headings = ["Gate", "Of parent", "95% interval", "Events", "", ""];
  const { rule } = sample.figures[view.gate] ?? {};
  const covariates = Object.entries(sample.covariates)
    .filter(([, value]) => value)
    .map(([name, value]) => `${name}: ${value}`);
  return [
    html("h2", {}, sample.name),
    html("p", { class: "soft" }, covariates.join(" · ")),
    html(
      "table",
      {},
      html(
        "thead",
        {},
        html(
          "tr",
          {},
          headings.map((text) => html("th", {}, text)),
        ),
      ),
      html("tbody", {}, gates.map(row)),
    ),
    html("p", {}, derivedTexts(figureOf(sample, view.gate) ?? {}).join(" · ")),
    study.gates[view.gate].formula && html("p", {}, study.gates[view.gate].formula),
    rule && sample.states[view.gate] === "proposed" && html("p", { class: "soft" }, `This gate follows ${rule}.`),
    sample.excluded && html("p", {}, `Excluded: ${sample.excluded}`),
    doubtsOf(sample, gates).map((doubt) => html("p", { class: "doubt" }, `◇ ${doubt}`)),
    sample.flags.length > 0 && html("h3", {}, "Flags of this sample"),
    html(
      "ul",
      {},
      sample.flags.map((flag) => html("li", {}, flag)),
    ),
    HINTS.map((hint) => html("p", { class: "hint" }, hint)),
  ];
}
