// Dot plots and histograms of labelled events, from the previews that preview.py describes.

import { go, numbers } from "./address.js";
import { Chart, markerAxis } from "./chart.js";
import { populationKeys, swatch, swatchKey } from "./data.js";
import { areaKey, channels, markKey, pathKey } from "./key.js";
import { chooser, html, median, nameText } from "./page.js";
import {
  LEVELS,
  addCurve,
  addDots,
  bytes,
  density,
  eventChart,
  markOdd,
  pixel,
  scatterer,
  smoothed,
} from "./raster.js";

export const BINS = 64;
const MOST_NUMBERS = 14;
const FEW_DOTS = 70;
// Single dots of the bars' grey would be lost on white.
const UNGATED_DOTS = "#a6a6a6";
const FAINT_DOTS = "#cfd2d6";

export class EventPlots {
  // `parents` has each population's parent, if populations are nested.
  constructor(source, parents = []) {
    Object.assign(this, { source, parents });
    this.keys = populationKeys(source.names);
    this.axes = source.axes.map(markerAxis);
    this.sourceHistograms = bytes(source.histograms);
  }

  // The picked populations and the axes are kept in the address.
  restore({ pairs, pick }) {
    const markers = numbers(pairs);
    this.pairs = this.source.pairs.map((usual, place) => {
      const pair = markers.slice(2 * place, 2 * place + 2);
      return this.exists(pair) ? pair : [...usual];
    });
    this.picked = new Set(numbers(pick).filter((population) => population in this.keys));
  }

  changed() {
    const pairs = String(this.pairs) === String(this.source.pairs) ? null : String(this.pairs);
    go({ pairs, pick: String([...this.picked]) });
  }

  exists([across, up, population = 0], markers = this.source.offered) {
    return markers.includes(across) && markers.includes(up) && population in this.keys;
  }

  title([across, up, population]) {
    const { axes, names } = this.source;
    return `${axes[across].name} × ${axes[up].name}${population == null ? "" : `, ${names[population]}`}`;
  }

  // A button that picks out a population in every plot, or lets it go again.
  populationButton(name) {
    const population = this.source.names.indexOf(name);
    const click = () => {
      if (!this.picked.delete(population)) this.picked.add(population);
      this.changed();
    };
    return html(
      "button",
      { class: "population", value: population, "aria-pressed": this.picked.has(population), click },
      swatch(this.keys[population]),
      nameText(name),
    );
  }

  legend() {
    return html(
      "div",
      { class: "legend" },
      this.keys.map((key) => this.populationButton(key.name)),
    );
  }

  axisChoosers() {
    return html(
      "div",
      { class: "controls" },
      "Axes",
      this.pairs.map((pair, place) =>
        this.pairChooser(pair, ` of plot ${place + 1}`, (chosen) => {
          pair.splice(0, 2, ...chosen);
          this.changed();
        }),
      ),
    );
  }

  pairChooser(pair, which, choose, plotted = this.source.offered) {
    const { axes } = this.source;
    const axisChooser = (side) =>
      chooser(
        `${side ? "Vertical" : "Horizontal"} axis${which}`,
        plotted.map((marker) => axes[marker].name),
        plotted.indexOf(pair[side]),
        (chosen) => choose(pair.map((marker, at) => (at === side ? plotted[chosen] : marker))),
      );
    return html("span", { class: "axes" }, axisChooser(0), "×", axisChooser(1));
  }

  holds(outer, inner) {
    return inner != null && (outer === inner || this.holds(outer, this.parents[inner]));
  }

  // With `only`, a population is shown in its own colour among the rest of its parent's events.
  dotPlot(title, preview, pair, { size = 240, aside = "", only = null, odd = false } = {}) {
    const chart = eventChart(title, aside, size, ...pair.map((marker) => this.axes[marker]));
    const { plotted } = preview;
    const [first, second] = pair.map((marker) => plotted.indexOf(marker));
    const scatter = scatterer();
    // Spread within its level, a dot does not fall into a visible grid.
    const places = (text) => {
      const levels = bytes(text ?? "");
      return Array.from({ length: levels.length / plotted.length }, (_, row) =>
        [first, second].map((column) => (levels[row * plotted.length + column] + scatter()) / LEVELS),
      );
    };
    const picked = only == null ? [...this.picked] : [only];
    const clouds = new Map();
    const cloudOf = preview.classes.map((holders) => {
      const inside = (outer) => holders.some((holder) => this.holds(outer, holder));
      if (this.parents[only] != null && !inside(this.parents[only])) return null;
      const key = this.keys[picked.length ? picked.find(inside) : holders[0]];
      if (!clouds.has(key)) clouds.set(key, { key, dots: [] });
      return clouds.get(key);
    });
    const labels = bytes(preview.labels);
    places(preview.dots).forEach((dot, row) => cloudOf[labels[2 * row] + 256 * labels[2 * row + 1]]?.dots.push(dot));
    const ordered = [...clouds.values()].sort((a, b) => b.dots.length - a.dots.length);
    paintClouds(chart, ordered, picked.length > 0);
    chart.key.push(...this.keys.filter((key) => clouds.get(key)?.dots.length).map(swatchKey));
    if (clouds.has(undefined))
      chart.key.push(markKey(FAINT_DOTS, only == null ? "events that are not picked" : "other events"));
    if (odd) markOdd(chart, places(preview.odd));
    if (only == null)
      numberClouds(
        chart,
        ordered.filter((cloud) => cloud.key),
      );
    return chart;
  }

  // A marker in a target before and after alignment, over the source with its populations in the target's shares.
  histogram(target, marker, width = 210) {
    const curve = (roots, index) => density(roots.subarray(index * BINS, (index + 1) * BINS));
    const mixed = new Array(BINS).fill(0);
    target.shares.forEach((share, label) => {
      curve(this.sourceHistograms, label * this.axes.length + marker).forEach(
        (each, bin) => (mixed[bin] += share * each),
      );
    });
    const curves = Object.entries({
      expected: mixed,
      after: curve(bytes(target.after), marker),
      before: curve(bytes(target.before), marker),
    }).map(([kind, heights]) => [kind, smoothed(heights)]);
    const up = {
      low: 0,
      high: 1.06 * Math.max(...curves.flatMap(([, heights]) => heights)),
      title: "Density",
      ticks: [],
    };
    const axis = this.axes[marker];
    const chart = new Chart(`${axis.title} before and after alignment`, width, 0.54 * width, [3, 8, 33, 16], axis, up);
    for (const [kind, heights] of curves) addCurve(chart, kind, heights, kind === "expected");
    chart.key.push(
      areaKey("expected", "the source, mixed in this sample's proportions"),
      pathKey("before", "as measured"),
      pathKey("after", "after drift correction"),
    );
    return chart;
  }
}

function paintClouds(chart, clouds, picking) {
  const rounds = 24;
  const strokes = clouds.flatMap(({ key, dots }) => {
    const layer = !key ? 0 : key.name === "Ungated" && !picking ? 1 : dots.length < FEW_DOTS ? 3 : 2;
    const colour = pixel(
      ...channels(layer === 0 ? FAINT_DOTS : key.name !== "Ungated" ? key.colour : picking ? "#444444" : UNGATED_DOTS),
    );
    const width = (layer === 3 ? 0.011 : 0.0078) * (chart.width > 300 ? 0.7 : 1);
    return Array.from({ length: rounds }, (_, round) => ({ layer, round, colour, dots, width }));
  });
  // Within a layer the populations take turns, or the last one painted would seem to own every shared region.
  strokes.sort((a, b) => a.layer - b.layer || a.round - b.round);
  addDots(chart, (dot) => {
    for (const { round, colour, dots, width } of strokes) {
      for (let at = round; at < dots.length; at += rounds) dot(dots[at][0], dots[at][1], width, colour);
    }
  });
}

// Numbers a population where most of the dots around its middle are its own, so that colour is not the only cue.
function numberClouds(chart, clouds) {
  const placed = [];
  for (const cloud of clouds) {
    if (placed.length === MOST_NUMBERS) break;
    if (cloud.key.name === "Ungated" || cloud.dots.length < 5) continue;
    const [x, y] = [0, 1].map((side) => median(cloud.dots.map((dot) => dot[side])));
    const near = ({ dots }) => dots.filter((dot) => (dot[0] - x) ** 2 + (dot[1] - y) ** 2 < 0.06 ** 2).length;
    const around = clouds.reduce((sum, other) => sum + near(other), 0);
    if (near(cloud) <= 0.55 * around || placed.some((other) => Math.hypot(other.x - x, other.y - y) < 0.09)) continue;
    placed.push({ x, y });
    // A number would hide a small cloud, so it stands beside it.
    const aside = cloud.dots.length < FEW_DOTS ? (x < 0.85 ? 11 : -11) : 0;
    chart.add("text", { class: "number", x: chart.along(x) + aside, y: chart.above(y) + 3.5 }, cloud.key.number);
  }
}
