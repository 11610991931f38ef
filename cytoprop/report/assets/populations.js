// Each population across the samples.

import { Chart, linearAxis } from "./chart.js";
import { DATA, swatch } from "./data.js";
import { html, median, percent, shorten, whole } from "./page.js";
import { PLOTS, zoomTo } from "./plots.js";
import { chartPanel } from "./saving.js";
import {
  DRAWN,
  KEYS,
  NESTED,
  POPULATIONS,
  SOURCES,
  doubtOf,
  estimated,
  filtered,
  frequency,
  gateLink,
  go,
  groupMenu,
  grouped,
  intervalText,
  key,
  menu,
  nameOf,
  opening,
  state,
} from "./study.js";

const NAMED_SAMPLE_WIDTH = 15;
const MOST_LETTERS = 18;

export function populationsView() {
  return {
    controls: [
      groupMenu(),
      NESTED
        ? menu("Percent of", "of", [
            ["", "parent"],
            ["all", "all events"],
          ])
        : null,
    ],
    content: [populationsSection()],
  };
}

export function populationsSection() {
  const samples = estimated(filtered());
  if (!samples.length) return null;
  const [groups, wide] = [grouped(samples), samples.length > 40];
  const panels = POPULATIONS.map((_, population) =>
    populationPanel(population, groups, state().of !== "all", wide ? 520 : 290, 176),
  );
  const legendOf = key("population-key");
  if (groups[0].name == null) legendOf.querySelector(".for-groups").remove();
  return html(
    "section",
    { id: "populations" },
    html("h2", {}, "Populations across samples"),
    legendOf,
    html("div", { class: `panels${wide ? " wide" : ""}` }, panels),
  );
}

export function populationPanel(population, groups, ofParent, width, height) {
  const pointsOf = ({ samples, start }) =>
    samples
      .map((sample, offset) => {
        const found = frequency(sample, population, ofParent);
        return { ...found, sample, x: start + offset + 0.5, y: 100 * found.value, flagged: sample.status !== "ok" };
      })
      .filter((point) => point.value != null);
  const byGroup = groups.map(pointsOf);
  const points = byGroup.flat();
  const inSource = SOURCES.map((source) => frequency(source, population, ofParent).value).filter(
    (value) => value != null,
  );

  const count = groups.reduce((sum, group) => sum + group.samples.length, 0);
  const named = groups[0].name == null && count * NAMED_SAMPLE_WIDTH <= width - 50;
  const overflows = (text, samples) => text.length * 6 + 4 > (samples / count) * (width - 50);
  const labels = named
    ? groups[0].samples.map(({ label }) => [label, 1])
    : groups.map(({ name, samples }) => [name ?? "", samples.length]);
  const slanted = labels.some(([text, samples]) => text && overflows(text, samples));
  const foot = slanted ? 14 + 5.2 * Math.min(MOST_LETTERS, Math.max(...labels.map(([text]) => text.length))) : 32;
  const highest =
    100 * points.reduce((most, point) => Math.max(most, point.value, point.high ?? 0), Math.max(0, ...inSource)) || 1;
  const [name, parent] = [nameOf(population), ofParent ? POPULATIONS[population].parent : null];
  const chart = new Chart(
    `${name} in each sample`,
    width,
    height - 32 + foot,
    [6, 6, foot, 44],
    {
      low: 0,
      high: count,
      ticks: [],
      title: groups[0].name == null && !named ? `${whole(count)} samples, in the order given` : "",
    },
    linearAxis(-0.04 * highest, 1.08 * highest, `% of ${parent == null ? "events" : nameOf(parent)}`, 6),
  );

  if (named) groups[0].samples.forEach((sample, place) => labelBelow(chart, place + 0.5, sample.label, slanted));
  else if (groups[0].name != null) markGroups(chart, groups, slanted);
  for (const value of inSource) chart.level(100 * value, "dashed");
  const crowded = count > width / 6;
  const bar = ({ x, low, high }) => (low == null ? "" : `M${chart.x(x)} ${chart.y(100 * low)}V${chart.y(100 * high)}`);
  chart.add("path", { class: "interval", "stroke-width": crowded ? 0.35 : 1, d: points.map(bar).join("") });
  chart.marks(points, DRAWN ? DATA.palette[0] : KEYS[population].colour, crowded ? 1.7 : 3.2);
  groups.forEach((group, place) => {
    if (group.name == null || byGroup[place].length < 2) return;
    const level = chart.y(median(byGroup[place].map((point) => point.y)));
    chart.add("path", {
      class: "centre",
      d: `M${chart.x(group.start + 0.2)} ${level}H${chart.x(group.start + group.samples.length - 0.2)}`,
    });
  });
  const plot = PLOTS.of(population);
  chart.explain(
    points,
    (point) => [
      point.sample.name,
      `${percent(point.value)}% ${intervalText(point)}`,
      doubtOf(point.sample, population),
    ],
    ({ sample }) => go(plot ? zoomTo(sample, plot) : opening("sample", { sample: sample.name })),
  );
  return chartPanel([DRAWN ? null : swatch(KEYS[population]), gateLink(population)], name, chart);
}

function markGroups(chart, groups, slanted) {
  let lastLabel = -Infinity;
  groups.forEach(({ name, samples, start }, index) => {
    const [left, right] = [chart.x(start), chart.x(start + samples.length)];
    if (index % 2)
      chart.add("rect", {
        class: "band",
        x: left,
        y: chart.top,
        width: right - left,
        height: chart.bottom - chart.top,
      });
    if ((left + right) / 2 - lastLabel < 13) return;
    lastLabel = (left + right) / 2;
    labelBelow(chart, start + samples.length / 2, name, slanted);
    if (!slanted) chart.add("text", { class: "middle", x: lastLabel, y: chart.bottom + 26 }, `n = ${samples.length}`);
  });
}

function labelBelow(chart, at, text, slanted) {
  const place = `translate(${chart.x(at) + (slanted ? 3 : 0)} ${chart.bottom + (slanted ? 9 : 14)})`;
  chart.add(
    "text",
    { class: slanted ? "end" : "middle", transform: slanted ? `${place} rotate(-55)` : place },
    slanted ? shorten(text, MOST_LETTERS) : text,
  );
}
