// Estimates against manual gating.

import { Chart, axisAround, linearAxis } from "./chart.js";
import { DATA, populationKeys } from "./data.js";
import { keyOf, legend, markKey, pathKey } from "./key.js";
import { byId, html, nameText, percent, whole } from "./page.js";
import { chartPanel } from "./saving.js";

function drawAgreement() {
  const keys = populationKeys(DATA.populations.map((population) => population.name));
  const series = keys.map((key) => ({
    key,
    comparisons: DATA.samples.flatMap((sample) =>
      sample.populations.filter((each) => each.name === key.name).map((each) => ({ ...each, sample })),
    ),
  }));
  const note = `${DATA.samples.length} samples, each estimated without its own gates. Points are percentage points of all events.`;
  const panel = (title, chart) => chartPanel(title, [title, note], chart);
  byId("overall-panels").append(
    panel("Estimate against manual gating", identityPlot(series)),
    panel("Bland-Altman plot of all populations", blandAltman(series, 520, 330)),
  );
  DATA.populations.forEach((agreement, index) => {
    const caption = [nameText(agreement.name), html("small", { class: "soft" }, `${agreement.events} events`)];
    const titles = [
      `${agreement.name}: agreement with manual gating`,
      note,
      `The manual gate has ${agreement.events} events.`,
    ];
    byId("agreement-panels").append(chartPanel(caption, titles, blandAltman([series[index]], 290, 200, agreement)));
  });
  for (const holder of [byId("overall-panels"), byId("agreement-panels")]) holder.before(legend(keyOf(holder)));
}

// `place` gives a comparison's x and y as fractions.
function comparisonPoints(series, place) {
  return series.flatMap(({ key, comparisons }) =>
    comparisons.map((comparison) => {
      const [x, y] = place(comparison);
      return {
        ...comparison,
        key,
        x: 100 * x,
        y: 100 * y,
        shape: comparison.sample.status === "ok" ? undefined : "flag",
      };
    }),
  );
}

// The colours need a key only where there are several.
function markComparisons(chart, points) {
  const keys = new Set(points.map((point) => point.key));
  chart.key.push(
    ...(keys.size > 1 ? [...keys].map(({ colour, name }) => markKey(colour, name)) : [markKey("#8a93a0", "a sample")]),
  );
  for (const key of keys) {
    chart.marks(
      points.filter((point) => point.key === key),
      keys.size > 1 ? key.colour : "#8a93a0",
      points.length > 300 ? 1.8 : 3.2,
    );
  }
  chart.explain(points, ({ sample, name, manual, manual_events: events, estimate, low, high }) => [
    sample.sample,
    name,
    `manual ${percent(manual)}%${events == null ? "" : `, ${whole(events)} events`}`,
    `estimate ${percent(estimate)}% (${percent(low)} to ${percent(high)})`,
  ]);
}

const largest = (values) => values.reduce((most, value) => Math.max(most, value), -Infinity);

function identityPlot(series) {
  const points = comparisonPoints(series, ({ manual, estimate }) => [manual, estimate]);
  const end = largest(points.flatMap(({ x, y }) => [x, y])) || 1;
  const axis = (title) => linearAxis(-0.03 * end, 1.05 * end, title, 7);
  const chart = new Chart(
    "Estimate against manual gating",
    520,
    330,
    [6, 10, 34, 46],
    axis("Manual, % of events"),
    axis("Estimate, % of events"),
  );
  chart.add("path", { class: "zero", d: `M${chart.left} ${chart.bottom}L${chart.right} ${chart.top}` });
  chart.key.push(pathKey("zero", "no difference"));
  markComparisons(chart, points);
  return chart;
}

// `agreement` holds the bias and limits, which belong to a single population.
function blandAltman(series, width, height, agreement) {
  const points = comparisonPoints(series, ({ manual, estimate }) => [(manual + estimate) / 2, estimate - manual]);
  const limits = agreement ? [100 * agreement.lower_limit, 100 * agreement.upper_limit] : [];
  const reach = 1.12 * largest([...limits, ...points.map((point) => point.y)].map(Math.abs)) || 0.1;
  const chart = new Chart(
    `Bland-Altman plot of ${agreement?.name ?? "all populations"}`,
    width,
    height,
    [6, 10, 34, 46],
    axisAround(
      points.map((point) => point.x),
      "Mean of estimate and manual, % of events",
    ),
    linearAxis(-reach, reach, "Estimate − manual, points", 7),
  );
  chart.level(0, "zero", "no difference");
  for (const limit of limits) chart.level(limit, "dashed", "limits of agreement");
  if (agreement) chart.level(100 * agreement.bias, "centre", "bias");
  markComparisons(chart, points);
  return chart;
}

drawAgreement();
