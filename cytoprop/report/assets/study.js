// The study's samples and populations, and what the address asks to see of them.

import { DATA, populationKeys } from "./data.js";
import { byId, chooser, html, percent, whole } from "./page.js";
import { render } from "./views.js";

export const { layout: LAYOUT, populations: POPULATIONS, samples: SAMPLES, sources: SOURCES } = DATA;
export const DRAWN = "plots" in LAYOUT;
export const NESTED = POPULATIONS.some((population) => population.parent != null);
export const KEYS = populationKeys(POPULATIONS.map((population) => population.name));
const URGENCY = ["failed", "check", "ok"];
export const OF = NESTED ? "parent" : "events";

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
export const nameOf = (population) => POPULATIONS[population]?.name ?? "All events";
export const doubtOf = (sample, population) => sample.doubts?.[sample.doubt[population]] ?? "";
export const eventsIn = (sample, population) => (population == null ? sample.events : sample.count[population]);

// {value, low, high}, as fractions of the parent or of all events. Any of them may be null.
export function frequency(sample, population, ofParent = true) {
  const parent = ofParent ? POPULATIONS[population].parent : null;
  if (sample.isSource)
    return { value: eventsIn(sample, parent) ? sample.count[population] / eventsIn(sample, parent) : null };
  const columns =
    parent == null
      ? [sample.proportion, sample.low, sample.high]
      : [sample.of_parent, sample.of_parent_low, sample.of_parent_high];
  const [value, low, high] = columns.map((column) => column[population]);
  return { value, low, high };
}

// The frequency of parent under the source's gates, exactly as drawn.
export function unmoved(sample, population) {
  const { parent } = POPULATIONS[population];
  const whole = parent == null ? 1 : sample.unmoved[parent];
  return whole && sample.unmoved[population] != null ? sample.unmoved[population] / whole : null;
}

export const percentOrDash = (fraction) => (fraction == null ? "–" : percent(fraction));
export const intervalText = ({ low, high }) => (low == null ? "" : `${percent(low)}–${percent(high)}`);

// With several sources, their range.
export function inSources(population) {
  const values = SOURCES.map((source) => frequency(source, population).value).filter((value) => value != null);
  return values.length ? [...new Set([Math.min(...values), Math.max(...values)].map(percent))].join("–") : "–";
}

// All state is in the address, so that Back, Forward, reload and bookmarks keep it.
export const state = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export function address(changes) {
  const entries = Object.entries({ ...state(), ...changes }).filter(([, value]) => value != null && value !== "");
  return `#${new URLSearchParams(entries)}`;
}

export function go(changes, replace = false) {
  history[replace ? "replaceState" : "pushState"](null, "", address(changes));
  render(true);
}

// The changes that open a view afresh. The filter and the choices of menus stay.
export const opening = (view, changes) => ({
  view,
  page: null,
  zoom: null,
  source: null,
  axes: null,
  path: null,
  odd: null,
  ...changes,
});

export function link(changes, attributes, ...children) {
  const click = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(changes);
  };
  return html("a", { href: address(changes), click, ...attributes }, ...children);
}

export const sampleLink = (sample) =>
  link(opening("sample", { sample: sample.name }), { title: sample.name }, html("bdi", {}, sample.label));
export const gateLink = (population) =>
  link(opening("gate", { gate: nameOf(population) }), {}, html("bdi", {}, nameOf(population)));
export const statusBadge = ({ status }) => html("span", { class: `status ${status}` }, status);

// A menu whose choice is kept in the address under `name`. `options` are pairs of a value and its text.
export function menu(label, name, options, chosen = state()[name], others = {}) {
  const place = Math.max(
    0,
    options.findIndex(([value]) => value === chosen),
  );
  return html(
    "label",
    {},
    `${label} `,
    chooser(
      label,
      options.map(([, text]) => text),
      place,
      (choice) => go({ [name]: options[choice][0], page: null, ...others }),
    ),
  );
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

export function groupMenu() {
  const options = [["-", "nothing"], ...DATA.columns.map((column) => [column, column])];
  return DATA.columns.length ? menu("Group by", "group", options, DATA.columns[groupColumn()]) : null;
}

// Groups in the sheet's order. Without a column there is one, with no name.
export function grouped(samples) {
  const [groups, column] = [new Map(), groupColumn()];
  for (const sample of samples) {
    const name = column < 0 ? null : sample.covariates[column] || "(blank)";
    if (!groups.has(name)) groups.set(name, []);
    groups.get(name).push(sample);
  }
  let next = 0;
  return [...groups].map(([name, members]) => ({
    name,
    samples: members,
    start: (next += members.length) - members.length,
  }));
}

// One page of `items`, and a pager that also says in print what is left out.
export function paged(items, size) {
  const pages = Math.ceil(items.length / size);
  if (pages < 2 || state().page === "all") return [items, null];
  const page = Math.max(1, Math.min(pages, Math.floor(state().page) || 1));
  const shown = items.slice((page - 1) * size, page * size);
  return [
    shown,
    html(
      "p",
      { class: "pager" },
      `Samples ${(page - 1) * size + 1} to ${(page - 1) * size + shown.length} of ${whole(items.length)}`,
      html(
        "span",
        { class: "controls" },
        stepButton("← Previous", page > 1 && { page: page - 1 }),
        stepButton("Next →", page < pages && { page: page + 1 }),
        stepButton("All", { page: "all" }),
      ),
    ),
  ];
}

export const stepButton = (text, changes, label = text) =>
  Object.assign(html("button", { click: () => go(changes), "aria-label": label }, text), { disabled: !changes });

export const explanation = (...children) => html("p", { class: "explanation" }, ...children);
export const onScreen = (text) => html("span", { class: "on-screen" }, text);
export const key = (id) => byId(id).content.cloneNode(true);

export function table(kind, headings, rows) {
  const heading = (text, column) => html("th", column && text !== "Doubt" ? { class: "number" } : {}, text);
  return html(
    "table",
    { class: kind },
    html("thead", {}, html("tr", {}, headings.filter(Boolean).map(heading))),
    html("tbody", {}, rows),
  );
}

export const numberCells = (...texts) =>
  texts.filter((text) => text !== false).map((text) => html("td", { class: "number" }, text));
