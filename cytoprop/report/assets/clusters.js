// The heat maps, dot plots and spectrum of a clustered sample or study.

import { address, follow, go, link, numbers, paged, state } from "./address.js";
import { Chart, axisAround, linearAxis } from "./chart.js";
import { DATA } from "./data.js";
import { enlarge } from "./dialog.js";
import { EventPlots } from "./events.js";
import { keyOf, legend, markKey, pathKey } from "./key.js";
import { byId, html, percent, percentText, whole } from "./page.js";
import { heatMap } from "./rows.js";
import { chartPanel, saveButtons } from "./saving.js";

const CLUSTERS = new EventPlots(DATA.source);
const POOL = { name: DATA.samples.length ? "All samples, pooled" : DATA.name, preview: DATA.source };
const PLOTTED = [POOL, ...DATA.samples.filter((sample) => sample.preview)];
const DOTS_NOTE = "Rare clusters get more than their share of the dots.";
const SAMPLES_PER_PAGE = 40;

function brief(value) {
  const text = Math.abs(value) >= 1e4 ? `${Math.round(value / 1e3)}K` : value.toFixed(Math.abs(value) >= 100 ? 0 : 1);
  return text.replace(/^-(0\.0)$/, "$1").replace("-", "−");
}

// Shaded along the marker's whole axis: scaling each column to its medians would make noise look like a difference.
function markerMap() {
  const { names, axes } = DATA.source;
  const cell = (value, { low, high }) => ({
    text: high - low < 2 ? value.toPrecision(2) : brief(value),
    level: ((value - low) / (high - low) - 0.15) / 0.7,
  });
  const rows = DATA.populations.map(({ proportion, count, medians }, cluster) => ({
    name: `${cluster + 1}. ${names[cluster]} (${percentText(proportion)},\u00a0n\u00a0=\u00a0${whole(count)})`,
    cells: medians.map((value, marker) => cell(value, axes[marker])),
  }));
  return heatMap(
    [`Marker medians of the clusters of ${DATA.name}`, DATA.scales],
    axes.map((axis) => axis.name),
    rows,
    "median, from the low to the high end of that marker's axis",
  );
}

function sampleMap() {
  const { names } = DATA.source;
  const highest = names.map(
    (_, cluster) => Math.max(...DATA.samples.map((sample) => sample.proportions[cluster])) || 1,
  );
  const rows = DATA.samples.map(({ name, covariates, events, proportions }) => ({
    name: `${name} (${[...Object.values(covariates).filter(Boolean), `n\u00a0=\u00a0${whole(events)}`].join(", ")})`,
    cells: proportions.map((share, cluster) => ({ level: share / highest[cluster], text: percent(share) })),
  }));
  return heatMap(
    ["Clusters in each sample, % of its events"],
    names.map((name, cluster) => `${cluster + 1}. ${name}`),
    rows,
    "% of the sample's events, from 0 to that cluster's highest",
  );
}

function spectrumChart() {
  const points = DATA.eigenvalues.map((y, index) => ({ x: index + 1, y }));
  const across = linearAxis(0, points.length + 1, "Rank", Math.min(8, points.length));
  const title = "Eigenvalues of the transport plan";
  const chart = new Chart(title, 520, 260, [10, 12, 36, 52], across, axisAround(DATA.eigenvalues, "Eigenvalue", 0.01));
  chart.add("path", { class: "dashed", d: `M${chart.x(DATA.parts + 0.5)} ${chart.top}V${chart.bottom}` });
  chart.marks(points.slice(0, DATA.parts), "#005a94", 3.4);
  chart.marks(points.slice(DATA.parts), "#d9dde3", 3);
  chart.key.push(markKey("#005a94", "one for each part"), markKey("#d9dde3", "the rest"), pathKey("dashed", "the cut"));
  chart.explain(points, ({ x, y }) => [`Eigenvalue ${x}`, y.toFixed(4)]);
  return chartPanel(title, [`${title}: ${DATA.name}`], chart);
}

// A plot is named by its two markers and its place in `PLOTTED`.
function clusterTiles(plots, title, note) {
  const tile = ([across, up, at]) =>
    html(
      "figure",
      { class: "tile" },
      link(
        { zoom: String([across, up, at]) },
        { title: "Enlarge" },
        CLUSTERS.dotPlot(PLOTTED[at].name, PLOTTED[at].preview, [across, up]).element,
      ),
    );
  const holder = html("div", { class: "tiles" }, plots.map(tile));
  return [html("div", { class: "controls" }, saveButtons(holder, [title, note], "Save figure")), holder];
}

function enlargedClusters([across, up, at]) {
  const pair = [across, up];
  if (!CLUSTERS.exists(pair) || !PLOTTED[at]) return null;
  const neighbours = at
    ? PLOTTED.map((_, each) => [...pair, each]).slice(1)
    : CLUSTERS.pairs.map((each) => [...each, 0]);
  const place = neighbours.map(String).indexOf(String([...pair, at]));
  const title = `${PLOTTED[at].name}: ${CLUSTERS.title(pair)}`;
  return {
    heading: title,
    titles: [title, DOTS_NOTE],
    charts: [...new Set([POOL, PLOTTED[at]])].map(
      ({ name, preview }) => CLUSTERS.dotPlot(name, preview, pair, { size: 360 }).element,
    ),
    steps: [place - 1, place + 1].map((each) => neighbours[each] && { zoom: String(neighbours[each]) }),
    beside: [
      html(
        "div",
        { class: "controls" },
        CLUSTERS.pairChooser(pair, " of the enlarged plot", (chosen) => go({ zoom: String([...chosen, at]) })),
      ),
    ],
  };
}

function drawPlots() {
  const { axes, zoom } = state();
  CLUSTERS.restore(state());
  if (byId("plots").drawn !== address({ zoom: null })) {
    byId("plots").drawn = address({ zoom: null });
    const pooled = clusterTiles(
      CLUSTERS.pairs.map((pair) => [...pair, 0]),
      `Clusters of ${DATA.name}`,
      DOTS_NOTE,
    );
    pooled[0].prepend(...CLUSTERS.axisChoosers().childNodes);
    byId("plots").replaceChildren(CLUSTERS.legend(), ...pooled);
    const pair = CLUSTERS.exists(numbers(axes)) ? numbers(axes) : CLUSTERS.pairs[0];
    const [shown, pager] = paged([...PLOTTED.keys()].slice(1), SAMPLES_PER_PAGE);
    const each = clusterTiles(
      shown.map((at) => [...pair, at]),
      `Clusters in each sample: ${CLUSTERS.title(pair)}`,
      `Events stand where they were measured. ${DOTS_NOTE}`,
    );
    each[0].prepend(
      "Axes",
      CLUSTERS.pairChooser(pair, " of each sample", (chosen) => go({ axes: String(chosen) })),
    );
    byId("sample-plots")?.replaceChildren(CLUSTERS.legend(), pager ?? "", ...each);
  }
  return enlarge(zoom && enlargedClusters(numbers(zoom)));
}

byId("heat-map").append(...markerMap());
byId("sample-map")?.append(...sampleMap());
byId("eigenvalues").append(spectrumChart());
byId("eigenvalues").before(legend(keyOf(byId("eigenvalues"))));
// The address holds the picks, so a link to a section only scrolls.
for (const each of document.querySelectorAll("nav a"))
  each.addEventListener("click", (event) => {
    event.preventDefault();
    byId(each.hash.slice(1)).scrollIntoView();
  });
follow(drawPlots);
