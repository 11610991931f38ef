// The study as the server last described it, and what this tab shows of it.

export const study = { tick: -1, revision: 0, gates: [], plots: [], samples: [], channels: [], pending: 0 };

// The selection is one sample and one gate, by their places. `live` has the figures of a gate that is being dragged.
export const view = {
  mode: "gate",
  sample: 0,
  gate: null,
  enlarged: false,
  order: [],
  sort: "need",
  search: "",
  scope: "sample",
  overlay: "",
  backgate: null,
  live: null,
  draft: null,
  touched: false,
};

// Tells the page to draw itself again.
export function changed(changes = {}) {
  Object.assign(view, changes);
  document.dispatchEvent(new Event("changed"));
}

export const keyOf = (path) => JSON.stringify(path);
export const pathOf = (gate) => study.gates[gate]?.path ?? [];
export const selected = () => study.samples[view.sample];

export const isUnder = (path, top) => keyOf(path.slice(0, top.length)) === keyOf(top);

// The backgated population shows on the plots of those above it.
export const backgateOn = (parent) => (isUnder(pathOf(view.backgate).slice(0, -1), parent) ? view.backgate : null);

export function placeOf(path) {
  const place = study.gates.findIndex((gate) => keyOf(gate.path) === keyOf(path));
  return place < 0 ? null : place;
}

// Takes in an answer, which has only the samples that changed. Gates are found again by their paths.
export function absorb({ samples, ...rest }) {
  if (rest.tick <= study.tick) return;
  const [gate, backgate] = [view.gate, view.backgate].map(pathOf);
  Object.assign(study, rest);
  study.samples.length = rest.sampleCount;
  for (const sample of samples) study.samples[sample.place] = sample;
  abbreviate(study.samples);
  view.gate = placeOf(gate) ?? placeOf(gate.slice(0, -1)) ?? (study.gates.length ? 0 : null);
  view.backgate = placeOf(backgate);
  view.sample = Math.min(view.sample, study.samples.length - 1);
}

// A long beginning that all the names share, such as a date, would leave no room for what sets them apart.
function abbreviate(samples) {
  let shared = samples.length > 1 ? samples[0].name : "";
  while (!samples.every(({ name }) => name.startsWith(shared) && name !== shared) && shared)
    shared = shared.slice(0, -1);
  shared = shared.replace(/[^_ /-]*$/, "");
  for (const each of samples)
    each.short = shared.length > 6 && each.name.length > 20 ? `…${each.name.slice(shared.length)}` : each.name;
}

export function figureOf(sample, gate) {
  const live = view.live?.sample === sample.place && view.live.figures[gate];
  return live || sample.figures[gate];
}

// The gates that are signed off together. A Boolean gate is alone.
export const gatesWith = (gate) => (study.gates[gate].kind === "boolean" ? [gate] : plotOf(gate).gates);

// A Boolean gate is shown on the plot of a gate that it combines.
export const plotOf = (gate) => study.plots[study.gates[gate].plot];

export const isOpen = (sample, gates) =>
  !sample.excluded && !sample.error && gates.some((gate) => sample.states[gate] === "proposed");

export const doubtsOf = (sample, gates) => [
  ...new Set(gates.map((gate) => isOpen(sample, [gate]) && sample.figures[gate]?.doubt).filter(Boolean)),
];

// How far the last change moved a figure, if that shows at the figure's own precision.
export function shiftOf(sample, gate) {
  const { value, before } = sample.figures[gate] ?? {};
  if (value == null || before == null) return 0;
  return Math.abs(value - before) >= Math.min(0.001, Math.max(0.0001, 0.05 * before)) ? value - before : 0;
}
