// Which plots and samples most need a look.

import { doubtsOf, gatesWith, isOpen, isUnder, pathOf, plotOf, shiftOf, study, view } from "./study.js";

// The part of an interval that comes from the gate's place. No correction can narrow that of counting few events.
function looseness(figure) {
  const { value, count, low, high } = figure ?? {};
  if (low == null) return 0;
  const counting = count ? (16 * value ** 2 * (1 - value)) / count : (high - low) ** 2;
  return Math.sqrt(Math.max(0, (high - low) ** 2 - counting));
}

// A doubt outweighs any interval. One that the parent has too is best mended there.
function need(sample, gates, parent) {
  if (!isOpen(sample, gates)) return sample.excluded || sample.error ? -2 : -1;
  const widths = gates.map((gate) => looseness(sample.figures[gate]));
  const above = parent == null ? "" : doubtsOf(sample, [parent]).join();
  const doubts = doubtsOf(sample, gates);
  // Nothing can be mended on a plot with too few events for a figure.
  const mendable =
    gates.some((gate) => sample.figures[gate]?.value != null) && doubts.some((each) => !above.includes(each));
  return Math.max(...widths) + (mendable ? 2 : doubts.length ? 0.1 : 0);
}

// The gate that most needs a look, or null if none is left. The plot that is `passed` over comes last.
export function neediestGate(passed = null) {
  const ranked = study.plots
    .filter((plot) => study.samples.some((sample) => isOpen(sample, plot.gates)))
    .map((plot) => {
      const total = (gates) =>
        study.samples.reduce((sum, sample) => sum + Math.max(0, need(sample, gates, plot.parent)), 0);
      const gate = plot.gates.reduce((best, each) => (total([each]) > total([best]) ? each : best));
      // A fault is passed on to every gate below it.
      const reach = study.gates.filter((each) => isUnder(each.path, pathOf(gate))).length;
      return { gate, score: plot === passed ? -1 : total(plot.gates) * Math.sqrt(reach) };
    });
  return ranked.sort((a, b) => b.score - a.score)[0]?.gate ?? null;
}

export const SORTS = {
  need: "Most doubtful first",
  change: "Most changed first",
  value: "Highest first",
  listed: "As listed",
};

// Places of the samples that match the search. The order is fixed when a gate is opened, so that tiles stay put.
export function ordered(gate) {
  const words = view.search.toLowerCase().split(/\s+/);
  const text = (sample) => [sample.name, ...Object.values(sample.covariates)].join(" ").toLowerCase();
  const found = study.samples.filter((sample) => words.every((word) => text(sample).includes(word)));
  const score = {
    need: (sample) => need(sample, gatesWith(gate), plotOf(gate).parent),
    change: (sample) => Math.abs(shiftOf(sample, gate)),
    value: (sample) => sample.figures[gate]?.value ?? -1,
  }[gate == null ? "listed" : view.sort];
  return (score ? found.sort((a, b) => score(b) - score(a)) : found).map((sample) => sample.place);
}

// Plots that are signed off, of all that are to be.
export function progress() {
  const counted = study.samples.filter((sample) => !sample.excluded && !sample.error);
  const left = counted.reduce((sum, each) => sum + study.plots.filter((plot) => isOpen(each, plot.gates)).length, 0);
  return { left, total: counted.length * study.plots.length };
}
