// The heat map, dot plots and spectrum of a clustered sample.

function brief(value) {
  const text = Math.abs(value) >= 1e4 ? `${Math.round(value / 1e3)}K` : value.toFixed(Math.abs(value) >= 100 ? 0 : 1);
  return text.replace(/^-(0\.0)$/, "$1").replace("-", "−");
}

// Shaded along the marker's whole axis: scaling each column to its medians would make noise look like a difference.
function heatCell(value, { low, high }) {
  const level = Math.min(Math.max(((value - low) / (high - low) - 0.15) / 0.7, 0), 1);
  const colour = [[247, 8], [251, 48], [255, 107]].map(([pale, dark]) => Math.round(pale + level * (dark - pale)));
  return html("td", { class: "marker", style: `background:rgb(${colour});color:${level > 0.55 ? "#fff" : "#000"}` },
    high - low < 2 ? value.toPrecision(2) : brief(value));
}

function heatMap(plots) {
  const { names, axes } = DATA.source;
  return html("table", {},
    html("thead", {}, html("tr", {}, html("th", {}, "Cluster"), html("th", { class: "number" }, "%"),
      html("th", { class: "number" }, "Events"), axes.map((axis) => html("th", { class: "marker" }, axis.name)))),
    html("tbody", {}, DATA.populations.map(({ proportion, count, medians }, cluster) =>
      html("tr", {}, html("th", { scope: "row" }, plots.populationButton(names[cluster])),
        html("td", { class: "number" }, percent(proportion)), html("td", { class: "number" }, whole(count)),
        medians.map((median, marker) => heatCell(median, axes[marker]))))));
}

function spectrumChart() {
  const points = DATA.eigenvalues.map((y, index) => ({ x: index + 1, y }));
  const span = Math.max(1 - points.at(-1).y, 0.01);
  const chart = new Chart("Eigenvalues of the transport plan", 520, 260, [10, 12, 36, 52],
    linearAxis(0, points.length + 1, "Rank", Math.min(8, points.length)),
    linearAxis(1 - 1.06 * span, 1 + 0.06 * span, "Eigenvalue"));
  chart.add("path", { class: "dashed", d: `M${chart.x(DATA.parts + 0.5)} ${chart.top}V${chart.bottom}` });
  chart.marks(points.slice(0, DATA.parts), "#005a94", 3.4);
  chart.marks(points.slice(DATA.parts), "#d9dde3", 3);
  chart.explain(points, ({ x, y }) => [`Eigenvalue ${x}`, y.toFixed(4)]);
  return html("figure", {}, chart.element);
}

function drawClusters() {
  const plots = new EventPlots(DATA.source);
  byId("heat-map").append(heatMap(plots));
  byId("plots").append(plots.legend(), plots.axisChoosers(), plots.dotPlots([{ title: "Clusters", preview: DATA.source }]));
  byId("eigenvalues").append(spectrumChart());
}
