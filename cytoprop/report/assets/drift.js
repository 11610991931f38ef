// Levey-Jennings charts of each detector's gain.

import { go } from "./address.js";
import { Chart, axisAround } from "./chart.js";
import { opening, section } from "./controls.js";
import { DATA } from "./data.js";
import { keyed, markKey } from "./key.js";
import { explanation, html, whole } from "./page.js";
import { chartPanel } from "./saving.js";
import { SAMPLES, SOURCES, SOURCE_NOTE, filtered } from "./study.js";

export const DETECTORS = [...new Set(SAMPLES.flatMap((sample) => sample.gains.map(([marker]) => marker)))];
const DAY = 86_400_000;
// The control limits come from the earliest half of the samples, but from no fewer and no more than these.
const BASELINE = [5, 20];
const GAIN_CAUTION =
  "Gains are read from the cells, not from beads, so a marker that changed in every cell, by staining or by biology, looks just like a change of gain.";

function dateAxis(days) {
  const [first, last] = [Math.min(...days), Math.max(...days)];
  const marked = new Set([0.1, 0.5, 0.9].map((part) => Math.round(first + part * (last - first))));
  const ticks = [...marked].map((at) => ({ at, label: new Date(at * DAY).toISOString().slice(0, 10) }));
  return { ...axisAround(days, "Acquisition date", 2), ticks };
}

export function driftSection() {
  const all = SAMPLES.filter((sample) => sample.gains.length);
  const dayOf = ({ acquired }) => Date.parse(acquired?.slice(0, 10)) / DAY;
  const dated = all.filter((sample) => !Number.isNaN(dayOf(sample)));
  const byDate = new Set(dated.map(dayOf)).size > 1;
  const samples = byDate ? dated.sort((a, b) => dayOf(a) - dayOf(b)) : all;
  const places = samples.map((sample, at) => (byDate ? dayOf(sample) : at + 1));
  const across = byDate ? dateAxis(places) : axisAround(places, "Sample, in the order given", 6);
  const wanted = new Set(filtered());
  const panels = DETECTORS.map((detector) => {
    const points = samples.flatMap((sample, at) =>
      sample.gains
        .filter(([marker]) => marker === detector)
        .map(([, y, low, high]) => ({
          sample,
          x: places[at],
          y,
          low,
          high,
          shape: sample.status === "ok" ? undefined : "flag",
        })),
    );
    const chart = leveyJennings(detector, across, points, wanted);
    return chartPanel(html("bdi", {}, detector), [`Gain of ${detector}`, `${GAIN_CAUTION} ${SOURCE_NOTE}`], chart);
  });
  const undated = byDate ? all.length - dated.length : 0;
  return section(
    "drift",
    "Each detector's gain",
    explanation(
      `A gain of 1 is the ${SOURCES.length > 1 ? "first " : ""}source's. `,
      html("b", {}, GAIN_CAUTION),
      byDate ? "" : " The files have no dates that set them apart.",
      undated ? ` Not shown, for want of a date: ${whole(undated)} of ${whole(all.length)} samples.` : "",
    ),
    keyed(html("div", { class: "panels" }, panels)),
  );
}

// The limits are those of the whole study, though only the `wanted` samples are marked.
function leveyJennings(detector, across, all, wanted) {
  const size = Math.max(BASELINE[0], Math.min(BASELINE[1], Math.ceil(all.length / 2)));
  const logs = all.slice(0, size).map(({ y }) => Math.log(y));
  const mean = logs.reduce((sum, each) => sum + each, 0) / size;
  const deviation = Math.sqrt(logs.reduce((sum, each) => sum + (each - mean) ** 2, 0) / (size - 1));
  const limits =
    all.length < size ? [] : [0, -2, 2, -3, 3].map((count) => [Math.abs(count), Math.exp(mean + count * deviation)]);
  const points = all.filter(({ sample }) => wanted.has(sample));
  const values = [1, ...limits.map(([, level]) => level), ...points.map(({ y }) => y)];
  const up = axisAround(values, "Gain, times the source's", 0.4);
  const chart = new Chart(`Gain of ${detector}`, 290, 176, [6, 10, 34, 46], across, up);
  chart.level(1, "zero", "source");
  const lines = { 0: ["centre", `mean of the first ${size} samples`], 2: ["dashed", "2 SD"], 3: ["limit", "3 SD"] };
  for (const [count, level] of limits) chart.level(level, ...lines[count]);
  chart.key.push(markKey(DATA.palette[0], "a sample"));
  chart.intervals(
    points.map((point) => ({ ...point, low: Math.max(point.low, up.low), high: Math.min(point.high, up.high) })),
    0.5,
  );
  chart.marks(points, DATA.palette[0], points.length > 40 ? 1.7 : 2.8);
  chart.explain(
    points,
    ({ sample, y, low, high }) =>
      [sample.name, sample.acquired, `gain ${y.toFixed(2)} (${low.toFixed(2)}–${high.toFixed(2)})`].filter(Boolean),
    ({ sample }) => go(opening("sample", { sample: sample.name })),
  );
  return chart;
}
