// Each population across the samples, and the combinations of gates.

import { go } from "./address.js";
import { Chart, axisAround, fitted, textWidth } from "./chart.js";
import { gateLink, groupMenu, measureMenu, opening, section } from "./controls.js";
import { DATA, colourOf, swatch } from "./data.js";
import { keyed, markKey, pathKey } from "./key.js";
import { explanation, html, median, whole } from "./page.js";
import { PLOTS, zoomTo } from "./plots.js";
import { rowCharts, stripe } from "./rows.js";
import { chartPanel, saveButtons } from "./saving.js";
import {
  DRAWN,
  GATES,
  KEYS,
  POPULATIONS,
  SOURCES,
  SOURCE_NOTE,
  described,
  doubtOf,
  estimated,
  filtered,
  groupColumn,
  grouped,
  lineage,
  measure,
  nameOf,
  parentName,
  pathTo,
} from "./study.js";

const NAMED_SAMPLE_WIDTH = 15;
const MOST_NAME = 120;
const SIGN_WIDTH = 16;
const RESPONDER_COLOUR = "#d55e00";

export function populationsView() {
  return { controls: [groupMenu(), measureMenu()], content: populationSections() };
}

export function populationSections() {
  const samples = estimated(filtered());
  if (!samples.length) return [];
  const [groups, wide] = [grouped(samples), samples.length > 40];
  const panels = GATES.map((population) => populationPanel(population, groups, measure(), wide ? 520 : 290, 176));
  const holder = html("div", { class: `panels${wide ? " wide" : ""}` }, panels);
  return [
    ...combinationSections(groups, measure()),
    section("populations", "Populations across samples", keyed(holder)),
  ];
}

// The samples that have a figure, in the chart's units.
function pointsOf(samples, population, shown) {
  return samples.flatMap((sample, place) => {
    const { value, low, high, responder } = shown.of(sample, population);
    const [own, least, most] = [value, low, high].map((each) => (each == null ? null : shown.factor * each));
    const shape = doubtOf(sample, population) ? "doubt" : undefined;
    return value == null ? [] : [{ sample, population, place, value: own, low: least, high: most, responder, shape }];
  });
}

function openPoint({ sample, population }) {
  go(PLOTS.of(population) ? zoomTo(sample, PLOTS.of(population)) : opening("sample", { sample: sample.name }));
}

export function populationPanel(population, groups, shown, width, height) {
  const byGroup = groups.map(({ samples, start }) =>
    pointsOf(samples, population, shown).map((point) => ({ ...point, x: start + point.place + 0.5, y: point.value })),
  );
  const points = byGroup.flat();
  const inSource = pointsOf(SOURCES, population, shown).map((point) => point.value);
  const count = groups.reduce((sum, group) => sum + group.samples.length, 0);
  const ungrouped = groups[0].name == null;
  const named = ungrouped && count * NAMED_SAMPLE_WIDTH <= width - 50;
  const labels = named
    ? groups[0].samples.map(({ label }, start) => ({ text: label, start, size: 1 }))
    : groups
        .map(({ name, samples, start }, at) => ({
          text: name,
          start,
          size: samples.length,
          n: `n = ${byGroup[at].length}`,
        }))
        .filter(() => !ungrouped);
  const slanted = labels.some(
    ({ text, size, n = "" }) => Math.max(textWidth(text), textWidth(n)) + 4 > (size / count) * (width - 50),
  );
  const slantedText = ({ text, n }) => fitted(text, MOST_NAME, 10) + (n ? ` (${n})` : "");
  const longest = Math.max(0, ...labels.map((label) => textWidth(slantedText(label))));
  const foot = slanted ? 16 + 0.91 * longest : 32;
  const name = nameOf(population);
  const title = labels.length ? "" : `${whole(count)} samples, in the order given (n = ${whole(points.length)})`;
  const values = [0, ...inSource, ...points.flatMap(({ y, low, high }) => [y, low ?? y, high ?? y])];
  const chart = new Chart(
    `${name} in each sample`,
    width,
    height - 32 + foot,
    [6, 6, foot, 48],
    { low: 0, high: count, ticks: [], title },
    axisAround(values, shown.unit(population)),
  );

  let last = -Infinity;
  labels.forEach((label, at) => {
    const [left, right] = [chart.x(label.start), chart.x(label.start + label.size)];
    if (!named && at % 2)
      chart.add("rect", {
        class: "band",
        x: left,
        y: chart.top,
        width: right - left,
        height: chart.bottom - chart.top,
      });
    if ((left + right) / 2 - last < 12) return;
    last = (left + right) / 2;
    if (slanted)
      chart.add(
        "text",
        { class: "end below", transform: `translate(${last + 3} ${chart.bottom + 7}) rotate(-65)` },
        slantedText(label),
      );
    else
      [label.text, label.n].forEach(
        (text, row) =>
          text && chart.add("text", { class: "middle below", x: last, y: chart.bottom + 14 + 12 * row }, text),
      );
  });
  if (shown.id === "net") chart.level(0, "zero");
  for (const value of inSource) chart.level(value, "dashed", "source");
  const crowded = count > width / 6;
  if (points.length) chart.key.push(markKey(DATA.palette[0], "a sample"));
  else chart.excuse(`No sample has a figure: ${shown.lacking ?? `${parentName(population)} has too few events`}.`);
  chart.intervals(points, crowded ? 0.35 : 1);
  chart.marks(
    points.filter((point) => !point.responder),
    DATA.palette[0],
    crowded ? 1.7 : 3.2,
  );
  chart.marks(
    points.filter((point) => point.responder),
    RESPONDER_COLOUR,
    crowded ? 1.7 : 3.2,
  );
  if (points.some((point) => point.responder)) chart.key.push(markKey(RESPONDER_COLOUR, "responder"));
  groups.forEach(({ samples, start }, at) => {
    if (ungrouped || byGroup[at].length < 2) return;
    const level = chart.y(median(byGroup[at].map((point) => point.y)));
    chart.add("path", {
      class: "centre",
      d: `M${chart.x(start + 0.2)} ${level}H${chart.x(start + samples.length - 0.2)}`,
    });
    chart.key.push(pathKey("centre", "group median"));
  });
  chart.explain(points, ({ sample }) => described(sample, population, shown), openPoint);
  const titles = [
    `${name}${ungrouped ? "" : `, by ${DATA.columns[groupColumn()]}`}`,
    `${lineage(population).length > 1 ? `${pathTo(population)}. ` : ""}${SOURCE_NOTE}`,
  ];
  return chartPanel([DRAWN ? null : swatch(KEYS[population]), gateLink(population)], titles, chart);
}

// A chart for each set of combined gates. The events in none of them would dwarf the rest, and are left to the tables.
function combinationSections(groups, shown) {
  const sets = new Set(POPULATIONS.filter(({ gates }) => gates).map(({ gates }) => gates.join(", ")));
  return [...sets].map((set, number) => {
    const names = POPULATIONS.find(({ gates }) => gates?.join(", ") === set).gates.map((name) => fitted(name, 140, 10));
    const positives = (population) => POPULATIONS[population].inside.filter(Boolean).length;
    const populations = [...POPULATIONS.keys()]
      .filter((at) => POPULATIONS[at].gates?.join(", ") === set && (positives(at) || !POPULATIONS[at].inside.length))
      .sort((a, b) => positives(b) - positives(a));
    const rows = populations.map((population) => ({
      name: "",
      inside: POPULATIONS[population].inside,
      byGroup: groups.map(({ samples }) => pointsOf(samples, population, shown)),
    }));
    const values = rows.flatMap(({ byGroup }) => byGroup.flat().map((point) => point.value));
    const draw = (chart, part) => {
      stripe(chart, part);
      addSigns(chart, names, part);
      const points = groups.flatMap(({ name, samples }, at) => {
        const [lane, reach] = [(at + 0.5) / groups.length - 0.5, 0.4 / groups.length];
        const own = part.flatMap(({ byGroup }, row) => {
          if (byGroup[at].length > 1) {
            const x = chart.x(median(byGroup[at].map((point) => point.value)));
            chart.add("path", {
              class: "centre",
              d: `M${x} ${chart.y(row + lane - reach)}V${chart.y(row + lane + reach)}`,
            });
          }
          return byGroup[at].map((point) => ({
            ...point,
            x: point.value,
            y: row + lane + reach * ((point.place + 0.5) / samples.length - 0.5),
          }));
        });
        if (own.length) chart.key.push(markKey(colourOf(at), name ?? "a sample"));
        chart.marks(own, colourOf(at), samples.length > 40 ? 1.7 : 2.8);
        return own;
      });
      chart.key.push(pathKey("centre", "median", "M15 0V14"));
      chart.explain(points, ({ sample, population }) => described(sample, population, shown), openPoint);
    };
    const title = `Combinations of ${set}`;
    const charts = rowCharts(title, rows, axisAround([0, ...values], shown.unit(populations[0])), draw, {
      height: 8 + 13 * groups.length,
      left: Math.max(80, 34 + SIGN_WIDTH * names.length),
      top: 10 + Math.max(...names.map((name) => textWidth(name))),
    });
    const holder = html(
      "div",
      {},
      charts.map((chart) => chart.element),
    );
    const note = `Within ${pathTo(POPULATIONS[populations[0]].parent)}. Events in none of these gates are not shown.`;
    return section(
      `combinations${number}`,
      title,
      explanation(note),
      keyed(holder, saveButtons(holder, [title, note])),
    );
  });
}

// A column for each gate, which says whether the row's events are in it.
function addSigns(chart, names, rows) {
  const x = (column) => chart.left - SIGN_WIDTH * (names.length - column);
  names.forEach((name, column) =>
    chart.add("text", { transform: `translate(${x(column) + 3.5} ${chart.top - 4}) rotate(-90)` }, name),
  );
  rows.forEach(({ inside }, row) => {
    const y = chart.y(row) + 3.5;
    if (!inside.length) chart.add("text", { class: "end row", x: chart.left - 10, y }, "any of them");
    inside.forEach((each, column) =>
      chart.add("text", { class: `middle sign${each ? " bold" : ""}`, x: x(column), y }, each ? "+" : "−"),
    );
  });
}
