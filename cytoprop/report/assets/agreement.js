// Estimates against manual gating.

import { Chart, linearAxis } from "./chart.js";
import { DATA, legend, populationKeys, swatch } from "./data.js";
import { byId, html, percent } from "./page.js";
import { chartPanel } from "./saving.js";

function drawAgreement() {
  const keys = populationKeys(DATA.populations.map((population) => population.name));
  const series = keys.map((key) => ({
    key,
    comparisons: DATA.samples.flatMap((sample) =>
      sample.populations.filter((each) => each.name === key.name).map((each) => ({ ...each, sample })),
    ),
  }));
  const panel = (title, chart) => chartPanel(title, title, chart);
  byId("overall-panels").before(legend(keys));
  byId("overall-panels").append(
    panel("Estimate against manual gating", identityPlot(series)),
    panel("Bland-Altman plot", blandAltman(series, 520, 330)),
  );
  DATA.populations.forEach((agreement, index) => {
    const caption = [swatch(keys[index]), html("bdi", {}, agreement.name)];
    byId("agreement-panels").append(
      chartPanel(caption, agreement.name, blandAltman([series[index]], 290, 200, agreement)),
    );
  });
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
        flagged: series.length === 1 && comparison.sample.status !== "ok",
      };
    }),
  );
}

function markComparisons(chart, points) {
  for (const key of new Set(points.map((point) => point.key))) {
    chart.marks(
      points.filter((point) => point.key === key),
      key.colour,
      points.length > 300 ? 1.8 : 3.2,
    );
  }
  chart.explain(points, ({ sample, name, manual, estimate, low, high }) => [
    sample.sample,
    name,
    `manual ${percent(manual)}%`,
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
  markComparisons(chart, points);
  return chart;
}

// `agreement` holds the bias and limits, which belong to a single population.
function blandAltman(series, width, height, agreement) {
  const points = comparisonPoints(series, ({ manual, estimate }) => [(manual + estimate) / 2, estimate - manual]);
  const limits = agreement ? [100 * agreement.lower_limit, 100 * agreement.upper_limit] : [];
  const reach = 1.12 * largest([...limits, ...points.map((point) => point.y)].map(Math.abs)) || 0.1;
  const [least, most] = [-largest(points.map((point) => -point.x)), largest(points.map((point) => point.x))];
  const margin = 0.06 * (most - least) || 0.1;
  const chart = new Chart(
    `Bland-Altman plot of ${agreement?.name ?? "all populations"}`,
    width,
    height,
    [6, 10, 34, 46],
    linearAxis(least - margin, most + margin, "Mean of estimate and manual, %", 6),
    linearAxis(-reach, reach, "Estimate − manual, points", 7),
  );
  chart.level(0, "zero");
  for (const limit of limits) chart.level(limit, "dashed");
  if (agreement) chart.level(100 * agreement.bias, "centre");
  markComparisons(chart, points);
  return chart;
}

drawAgreement();
