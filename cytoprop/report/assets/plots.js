// The plots on offer, alike for drawn gates and for labels. A plot is named by a list of numbers, for the address.

import { go, link, menu, state } from "./address.js";
import { opening } from "./controls.js";
import { DATA } from "./data.js";
import { BINS, EventPlots } from "./events.js";
import { gatePlot } from "./gate_plot.js";
import { DOUBT_KEY } from "./key.js";
import { html, percentText } from "./page.js";
import { bytes, density } from "./raster.js";
import {
  DRAWN,
  GATES,
  LAYOUT,
  POPULATIONS,
  SOURCES,
  SOURCE_NOTE,
  controlsOf,
  doubtOf,
  eventsIn,
  eventsText,
  frequency,
  nameOf,
} from "./study.js";

const MOST_CONTROLS = 4;

// A drawn plot is [its place in the layout].
class DrawnPlots {
  sequence() {
    return LAYOUT.plots
      .map((_, place) => [place])
      .sort(([a], [b]) => LAYOUT.plots[a].gates[0] - LAYOUT.plots[b].gates[0]);
  }

  exists([place]) {
    return place in LAYOUT.plots;
  }

  of(population) {
    return this.sequence().find((plot) => this.populations(plot).includes(population));
  }

  populations([place]) {
    return LAYOUT.plots[place].gates;
  }

  title([place]) {
    const { parent, axes } = LAYOUT.plots[place];
    return `${axes.map((axis) => axis.name).join(" × ")} in ${nameOf(parent)}`;
  }

  // The plots of a flag's populations, or else those on its markers.
  showing(populations, markers) {
    const on = ([place]) => LAYOUT.plots[place].axes.some((axis) => markers.includes(axis.marker));
    const own = this.sequence().filter((plot) => this.populations(plot).some((each) => populations.includes(each)));
    return (
      [
        own.filter(on),
        own,
        this.sequence().filter(on),
        this.sequence()
          .filter(([place]) => !LAYOUT.plots[place].time)
          .slice(0, 1),
      ].find((plots) => plots.length) ?? []
    );
  }

  // The other gates of the plot are faint beside `focus`.
  draw(sample, [place], heading, size, focus) {
    const layout = LAYOUT.plots[place];
    const labels = layout.gates.map((gate) => ({
      name: `${layout.outside.includes(gate) ? "outside: " : ""}${LAYOUT.gate_names[gate]}`,
      value: percentText(frequency(sample, gate).value),
      doubted: frequency(sample, gate).value != null && Boolean(doubtOf(sample, gate)),
      faint: focus != null && gate !== focus,
    }));
    const source = sample.isSource || layout.time || state().beneath === "no" ? null : SOURCES[0].preview.plots[place];
    const controls = controlsOf(sample, layout.gates).filter((each) => each !== sample);
    return gatePlot(layout, sample.preview.plots[place], {
      heading,
      aside: eventsText(eventsIn(sample, layout.parent)),
      size,
      labels,
      source,
      control: controls.slice(0, MOST_CONTROLS).map((each) => each.preview?.plots[place]),
      odd: "odd" in state(),
    });
  }
}

// A plot of labelled events is [marker, marker], and then a population if it shows that one alone.
class LabelledPlots extends EventPlots {
  constructor() {
    super(
      LAYOUT,
      POPULATIONS.map((population) => population.parent),
    );
  }

  sequence() {
    return this.pairs;
  }

  of(population) {
    return population in LAYOUT.own_pairs ? [...LAYOUT.own_pairs[population], population] : null;
  }

  populations(plot) {
    return plot.slice(2);
  }

  // A flag's markers come first. One that parts the flag's populations goes with the next that does, and any other
  // with its usual partner.
  showing(populations, markers, sample, aboutOdd) {
    const parting = aboutOdd ? this.oddMarkers(sample.preview) : this.parting(populations);
    const usual = LAYOUT.pairs.find((pair) => pair.includes(markers[0])) ?? [];
    const partners = !aboutOdd && parting.includes(markers[0]) ? parting : [...usual, ...parting];
    const [across, up = across] = new Set([...markers, ...partners, ...LAYOUT.pairs[0]]);
    return [[across, up]];
  }

  // The markers that these populations' borders lie on: each parts one of them from another that is otherwise like it.
  parting(populations) {
    const shape = (population, marker) =>
      density(this.sourceHistograms.subarray((population * this.axes.length + marker) * BINS).subarray(0, BINS));
    const overlaps = (one, other) =>
      LAYOUT.offered.map((marker) => {
        const theirs = shape(other, marker);
        return shape(one, marker).reduce((sum, share, bin) => sum + Math.sqrt(share * theirs[bin]), 0);
      });
    const [{ shares }, scores] = [LAYOUT, LAYOUT.offered.map(() => 0)];
    for (const population of populations.slice(0, 6))
      for (const other of GATES.filter((each) => each !== population)) {
        const each = overlaps(population, other);
        const best = each.indexOf(Math.min(...each));
        const alike = each.reduce((product, overlap, at) => product * (at === best ? 1 - overlap : overlap), 1);
        scores[best] += alike * Math.min(shares[population], shares[other]);
      }
    return [...scores.keys()]
      .filter((at) => scores[at])
      .sort((a, b) => scores[b] - scores[a])
      .map((at) => LAYOUT.offered[at]);
  }

  oddMarkers({ odd, dots, plotted }) {
    if (!odd) return [];
    const count = plotted.length;
    const shares = (text, column) => {
      const [levels, found] = [bytes(text), new Array(16).fill(0)];
      for (let at = column; at < levels.length; at += count) found[levels[at] >> 4] += count / levels.length;
      return found;
    };
    const overlaps = plotted.map((marker, column) => {
      const usual = shares(dots, column);
      return [marker, shares(odd, column).reduce((sum, share, bin) => sum + Math.sqrt(share * usual[bin]), 0)];
    });
    return overlaps.sort((a, b) => a[1] - b[1]).map(([marker]) => marker);
  }

  draw(sample, [across, up, only], heading, size) {
    const aside =
      only == null ? "" : `${doubtOf(sample, only) ? "◇ " : ""}${percentText(frequency(sample, only).value)}`;
    const chart = this.dotPlot(heading, sample.preview, [across, up], { size, aside, only, odd: "odd" in state() });
    if (only != null && doubtOf(sample, only)) chart.key.push(DOUBT_KEY);
    return chart;
  }
}

export const PLOTS = DRAWN ? new DrawnPlots() : new LabelledPlots();
export const zoomTo = (sample, plot) => ({
  zoom: String(plot),
  ...(sample.isSource ? { source: sample.place } : { sample: sample.name, source: null }),
});

// A plot that enlarges on a click, over its caption.
export function plotTile(sample, plot, heading, caption, focus) {
  const doubted = (focus == null ? PLOTS.populations(plot) : [focus]).some((population) => doubtOf(sample, population));
  return html(
    "figure",
    { class: `tile${doubted ? " doubted" : ""}${sample.isSource ? " of-source" : ""}` },
    link(
      zoomTo(sample, plot),
      { title: `Enlarge: ${sample.name}` },
      PLOTS.draw(sample, plot, heading, 240, focus).element,
    ),
    caption && html("figcaption", {}, caption),
  );
}

// Each of a sample's flags, with links to the plots that show it.
export function flagList(sample, kind) {
  const item = (text) => {
    if (!sample.preview) return html("li", {}, text);
    const { flags, trace, traced } = sample.preview;
    const [, named = [], markers = [], aboutOdd] = flags.find(([each]) => each === text) ?? [];
    const populations = named.length < GATES.length ? named : [];
    const open = (zoom, title) =>
      link(opening("sample", { sample: sample.name, zoom, odd: aboutOdd ? "marked" : null }), { class: "show" }, title);
    const inTime = trace?.left_out.length && markers.length && markers.every((marker) => traced.includes(marker));
    const links = inTime
      ? [open("time", "Against time")]
      : PLOTS.showing(populations, markers, sample, aboutOdd).map((plot) => open(String(plot), PLOTS.title(plot)));
    return html("li", {}, text, " ", links.slice(0, 4));
  };
  return sample.flags.length ? html("ul", { class: kind }, sample.flags.map(item)) : null;
}

export const beneathMenu = () =>
  DRAWN
    ? menu("Source's gate", "beneath", [
        ["", "shown"],
        ["no", "hidden"],
      ])
    : null;

// A tick box, if any of these samples has odd events to mark.
export function oddBox(samples) {
  if (!samples.some(({ preview }) => preview.odd || preview.plots?.some((plot) => plot.odd))) return null;
  const box = html("input", { type: "checkbox", change: () => go({ odd: box.checked ? "marked" : null }) });
  box.checked = "odd" in state();
  return html("label", { class: "on-screen" }, box, "Mark events unlike the source's");
}

// What a saved plot of events must say besides its title.
export const PLOT_NOTE = [
  SOURCE_NOTE,
  DRAWN ? "" : "Rare populations get more than their share of the dots.",
  DATA.byLoss ? "The figures are the named loss's estimates, not counts of these events." : "",
]
  .filter(Boolean)
  .join(" ");
