// The study's samples and populations, and their figures.

import { state } from "./address.js";
import { DATA, populationKeys } from "./data.js";
import { percent, whole } from "./page.js";

export const { layout: LAYOUT, populations: POPULATIONS, samples: SAMPLES, sources: SOURCES } = DATA;
export const DRAWN = "plots" in LAYOUT;
export const NESTED = POPULATIONS.some((population) => population.parent != null);
export const KEYS = populationKeys(POPULATIONS.map((population) => population.name));
// The combinations of gates come after these.
export const GATES = [...POPULATIONS.keys()].filter((population) => !POPULATIONS[population].gates);
export const COMBINATIONS = [...POPULATIONS.keys()].slice(GATES.length);
const URGENCY = ["failed", "check", "ok", "excluded"];
const WIDEST_INTERVAL = 0.4;
export const SOURCE_NOTE = `Source${SOURCES.length > 1 ? "s" : ""}: ${SOURCES.slice(0, 4)
  .map(({ name }) => name)
  .join(", ")}${SOURCES.length > 4 ? ` and ${SOURCES.length - 4} more` : ""}.`;

SOURCES.forEach((source, place) =>
  Object.assign(source, {
    isSource: true,
    place,
    label: SOURCES.length > 1 ? `Source ${place + 1}` : "Source",
    preview: DRAWN ? source.preview : place ? null : LAYOUT,
  }),
);

export const lineage = (population) =>
  population == null ? [] : [...lineage(POPULATIONS[population].parent), population];
export const nameOf = (population) => POPULATIONS[population]?.name ?? "all events";
export const parentName = (population) => nameOf(POPULATIONS[population].parent);
export const pathTo = (population) => lineage(population).map(nameOf).join(" › ") || "all events";
export const eventsIn = (sample, population) => (population == null ? sample.events : sample.count[population]);
export const eventsText = (count) => `${whole(count)} event${count === 1 ? "" : "s"}`;
const columns = (sample, population, ...fields) =>
  Object.fromEntries(fields.map((field, at) => [["value", "low", "high"][at], sample[field]?.[population]]));

// {value, low, high}, as fractions of the parent or of all events. Any of them may be missing.
export function frequency(sample, population, ofParent = true) {
  const parent = ofParent ? POPULATIONS[population].parent : null;
  if (sample.isSource) {
    const [count, all] = [sample.count[population], eventsIn(sample, parent)];
    return { value: all && count != null ? count / all : null };
  }
  return parent == null
    ? columns(sample, population, "proportion", "low", "high")
    : columns(sample, population, "of_parent", "of_parent_low", "of_parent_high");
}

// The frequency of parent under the source's gates, exactly as drawn.
export function unmoved(sample, population) {
  const { parent } = POPULATIONS[population];
  const [own, all] = [sample.unmoved?.[population], parent == null ? 1 : sample.unmoved?.[parent]];
  return all && own != null ? own / all : null;
}

// Why a figure is missing or in doubt, if it is.
export function doubtOf(sample, population) {
  if (sample.isSource) return "";
  const { value, low, high } = frequency(sample, population);
  const { parent } = POPULATIONS[population];
  if (value == null) return `no figure, since ${nameOf(parent)} has only ${eventsText(eventsIn(sample, parent))}`;
  const doubted = lineage(population).findLast((each) => sample.doubt?.[each]);
  if (doubted != null)
    return doubted === population ? sample.doubt[doubted] : `under ${nameOf(doubted)}, which is in doubt`;
  return high - low > WIDEST_INTERVAL ? "its interval is too wide to say much" : "";
}

// Who put a gate where it is, and what it follows.
export function placing(sample, population) {
  const [who, rule] = [sample.gate_state?.[population], sample.rule?.[population]];
  const [control, ...more] = controlsOf(sample, [population]);
  const others = more.length > 1 ? ` and ${more.length} more` : more.map(({ label }) => ` and ${label}`);
  return [who, control ? `set by ${control.label}${others}` : who === "proposed" && rule && `follows ${rule}`]
    .filter(Boolean)
    .join(": ");
}

// The samples that set the thresholds of these gates.
export function controlsOf(sample, gates) {
  const setting = sample.controlled?.filter((each) => gates.some((gate) => each.gates.includes(nameOf(gate)))) ?? [];
  return [...new Set(setting.map((each) => each.control))].map(
    (name) => SAMPLES.find((each) => each.name === name) ?? { label: name },
  );
}

export const RESPONDER =
  "* marks a responder call: more than in the background tube, after correction for the number of gates.";
const percentages = { factor: 100, sign: "%", text: (value) => (value == null ? "–" : percent(value)) };
const has = (field) => SAMPLES.some((sample) => sample[field]);

// What a table or a chart can show of a population.
export const MEASURES = [
  {
    ...percentages,
    id: "",
    name: NESTED ? "% of parent" : "% of all events",
    unit: (population) => `% of ${parentName(population)}`,
    of: frequency,
  },
  NESTED && {
    ...percentages,
    id: "all",
    name: "% of all events",
    unit: () => "% of all events",
    of: (sample, population) => frequency(sample, population, false),
  },
  has("net_of_parent") && {
    ...percentages,
    id: "net",
    name: "Net % of parent",
    unit: (population) => `Net % of ${parentName(population)}`,
    of: (sample, population) => ({
      ...columns(sample, population, "net_of_parent", "net_low", "net_high"),
      responder: sample.responder?.[population],
    }),
    lacking: "it is a background tube, or has none",
  },
  has("per_ul") && {
    id: "per_ul",
    name: "Cells per µL",
    factor: 1,
    sign: " per µL",
    text: (value) => (value == null ? "–" : value && value < 100 ? value.toPrecision(3) : whole(Math.round(value))),
    unit: () => "Cells per µL",
    of: (sample, population) => columns(sample, population, "per_ul"),
    lacking: "its volume is not known",
  },
].filter(Boolean);

export const measure = () => MEASURES.find(({ id }) => id === state().of) ?? MEASURES[0];
export const percentOrDash = percentages.text;
export const intervalText = ({ low, high }) =>
  low == null ? "" : [low, high].map(percent).join(low < 0 ? " to " : "–");

// The lines of a tooltip.
export function described(sample, population, shown) {
  const found = shown.of(sample, population);
  const figure = found.value == null ? null : `${shown.text(found.value)}${shown.sign} ${intervalText(found)}`;
  const lacking = !figure && !sample.isSource && shown.lacking && `no figure: ${shown.lacking}`;
  return [
    sample.name,
    nameOf(population),
    figure,
    found.responder && "responder",
    doubtOf(sample, population) || lacking,
  ].filter(Boolean);
}

// With several sources, their range.
export function inSources(population) {
  const values = SOURCES.map((source) => frequency(source, population).value).filter((value) => value != null);
  return values.length ? [...new Set([Math.min(...values), Math.max(...values)].map(percent))].join("–") : "–";
}

// The samples that pass the filter, in the order given.
export function filtered() {
  const { find = "", only } = state();
  const words = find.toLowerCase().split(/\s+/);
  return SAMPLES.filter((sample) => {
    const text = [sample.name, ...sample.covariates].join(" ").toLowerCase();
    return words.every((word) => text.includes(word)) && !(only && sample.status === "ok");
  });
}

export const estimated = (samples) => samples.filter((sample) => sample.preview);
export const flaggedFirst = (samples) =>
  [...samples].sort((a, b) => URGENCY.indexOf(a.status) - URGENCY.indexOf(b.status));
export const groupColumn = () => DATA.columns.indexOf(state().group ?? DATA.groupBy);

// Groups in the order of their dates, or else in the sheet's. Without a column there is one, with no name.
export function grouped(samples) {
  const column = groupColumn();
  if (column < 0) return [{ name: null, samples, start: 0 }];
  let next = 0;
  return DATA.groups[column]
    .map((value) => ({
      name: value || "(blank)",
      samples: samples.filter((sample) => sample.covariates[column] === value),
    }))
    .filter((group) => group.samples.length)
    .map((group) => ({ ...group, start: (next += group.samples.length) - group.samples.length }));
}
