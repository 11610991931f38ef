// The heat map, dot plots and spectrum of a clustered sample or study.

import { Chart, linearAxis } from "./chart.js";
import { DATA } from "./data.js";
import { EventPlots } from "./events.js";
import { byId, html, percent, whole } from "./page.js";

const MOST_WITH_DIGITS = 30;

function brief(value) {
  const text = Math.abs(value) >= 1e4 ? `${Math.round(value / 1e3)}K` : value.toFixed(Math.abs(value) >= 100 ? 0 : 1);
  return text.replace(/^-(0\.0)$/, "$1").replace("-", "−");
}

function heatCell(level, text, title) {
  const clipped = Math.min(Math.max(level, 0), 1);
  const colour = [
    [247, 8],
    [251, 48],
    [255, 107],
  ].map(([pale, dark]) => Math.round(pale + clipped * (dark - pale)));
  return html(
    "td",
    { class: "marker", title, style: `background:rgb(${colour});color:${clipped > 0.55 ? "#fff" : "#000"}` },
    text,
  );
}

function heatTable(label, figures, columns, rows) {
  return html(
    "table",
    { class: columns.length > MOST_WITH_DIGITS ? "wide" : "", style: `--columns:${columns.length}` },
    html(
      "thead",
      {},
      html(
        "tr",
        {},
        html("th", { class: "label" }, label),
        figures.map((name) => html("th", { class: "number" }, name)),
        columns.map((name) => html("th", { class: "marker", title: name }, html("span", {}, name))),
      ),
    ),
    html(
      "tbody",
      {},
      rows.map(([heading, numbers, cells]) =>
        html(
          "tr",
          {},
          html("th", { scope: "row" }, heading),
          numbers.map((text) => html("td", { class: "number" }, text)),
          cells,
        ),
      ),
    ),
  );
}

// Shaded along the marker's whole axis: scaling each column to its medians would make noise look like a difference.
function medianCell(value, { name, low, high }) {
  const text = high - low < 2 ? value.toPrecision(2) : brief(value);
  return heatCell(((value - low) / (high - low) - 0.15) / 0.7, text, `${name}: ${value.toPrecision(3)}`);
}

function markerMap(plots) {
  const { names, axes } = DATA.source;
  return heatTable(
    "Cluster",
    ["%", "Events"],
    axes.map((axis) => axis.name),
    DATA.populations.map(({ proportion, count, medians }, cluster) => [
      plots.populationButton(names[cluster]),
      [percent(proportion), whole(count)],
      medians.map((median, marker) => medianCell(median, axes[marker])),
    ]),
  );
}

function sampleMap() {
  const { names } = DATA.source;
  const highest = names.map(
    (_, cluster) => Math.max(...DATA.samples.map((sample) => sample.proportions[cluster])) || 1,
  );
  return heatTable(
    "Sample",
    ["Events"],
    names.map((name, cluster) => `${cluster + 1}. ${name}`),
    DATA.samples.map(({ name, covariates, events, proportions }) => [
      html("span", {}, name, " ", html("span", { class: "soft" }, Object.values(covariates).join(" · "))),
      [whole(events)],
      proportions.map((share, cluster) =>
        heatCell(share / highest[cluster], percent(share), `${name}: ${names[cluster]}`),
      ),
    ]),
  );
}

function spectrumChart() {
  const points = DATA.eigenvalues.map((y, index) => ({ x: index + 1, y }));
  const span = Math.max(1 - points.at(-1).y, 0.01);
  const chart = new Chart(
    "Eigenvalues of the transport plan",
    520,
    260,
    [10, 12, 36, 52],
    linearAxis(0, points.length + 1, "Rank", Math.min(8, points.length)),
    linearAxis(1 - 1.06 * span, 1 + 0.06 * span, "Eigenvalue"),
  );
  chart.add("path", { class: "dashed", d: `M${chart.x(DATA.parts + 0.5)} ${chart.top}V${chart.bottom}` });
  chart.marks(points.slice(0, DATA.parts), "#005a94", 3.4);
  chart.marks(points.slice(DATA.parts), "#d9dde3", 3);
  chart.explain(points, ({ x, y }) => [`Eigenvalue ${x}`, y.toFixed(4)]);
  return html("figure", {}, chart.element);
}

function drawClusters() {
  const plots = new EventPlots(DATA.source);
  byId("heat-map").append(markerMap(plots));
  byId("sample-map")?.append(sampleMap());
  byId("plots").append(
    plots.legend(),
    plots.axisChoosers(),
    plots.dotPlots([{ title: "Clusters", preview: DATA.source }]),
  );
  byId("eigenvalues").append(spectrumChart());
}

drawClusters();
