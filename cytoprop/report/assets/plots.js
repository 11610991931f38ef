// The plots on offer, alike for drawn gates and for labels. A plot is named by a list of numbers, for the address.

import { EventPlots } from "./events.js";
import { gatePlot } from "./gate_plot.js";
import { html, percentText, whole } from "./page.js";
import { bytes } from "./raster.js";
import {
  DRAWN,
  LAYOUT,
  POPULATIONS,
  SOURCES,
  doubtOf,
  eventsIn,
  frequency,
  go,
  key,
  link,
  menu,
  nameOf,
  opening,
  percentOrDash,
  state,
} from "./study.js";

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
    return `${axes.map((axis) => axis.name).join(" × ")} in ${parent == null ? "all events" : nameOf(parent)}`;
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
      doubted: Boolean(doubtOf(sample, gate)),
      faint: focus != null && gate !== focus,
    }));
    const source = sample.isSource || layout.time || state().beneath === "no" ? null : SOURCES[0].preview.plots[place];
    const aside = `${whole(eventsIn(sample, layout.parent))} events`;
    return gatePlot(layout, sample.preview.plots[place], {
      heading,
      aside,
      size,
      labels,
      source,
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

  changed() {
    const pairs = String(this.pairs) === String(LAYOUT.pairs) ? null : String(this.pairs);
    go({ pairs, pick: String([...this.picked]) });
  }

  restore({ pairs, pick }) {
    const markers = numbers(pairs);
    this.pairs = LAYOUT.pairs.map((usual, place) => {
      const pair = markers.slice(2 * place, 2 * place + 2);
      return this.exists(pair) ? pair : [...usual];
    });
    this.picked = new Set(numbers(pick).filter((population) => population in POPULATIONS));
  }

  sequence() {
    return this.pairs;
  }

  exists([across, up, population = 0], markers = LAYOUT.offered) {
    return markers.includes(across) && markers.includes(up) && population in POPULATIONS;
  }

  of(population) {
    return [...LAYOUT.own_pairs[population], population];
  }

  populations(plot) {
    return plot.slice(2);
  }

  title([across, up, population]) {
    return `${LAYOUT.axes[across].name} × ${LAYOUT.axes[up].name}${population == null ? "" : `, ${nameOf(population)}`}`;
  }

  // A flag's markers, or else those of its populations, or else those on which the odd events stand out.
  showing(populations, markers, sample) {
    if (!markers.length && populations.length) return populations.map((population) => this.of(population));
    const partners = [
      ...(LAYOUT.pairs.find((pair) => pair.includes(markers[0])) ?? []),
      ...this.oddMarkers(sample.preview),
      ...LAYOUT.pairs[0],
    ];
    const [across, up = across] = new Set([...markers, ...partners]);
    return [[across, up]];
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
    const aside = only == null ? "" : `${percentOrDash(frequency(sample, only).value)}%`;
    return this.dotPlot(heading, sample.preview, [across, up], { size, aside, only, odd: "odd" in state() });
  }
}

export const numbers = (text) => (text ? text.split(",").map(Number) : []);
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
    const [, named = [], markers = []] = flags.find(([each]) => each === text) ?? [];
    const populations = named.length < POPULATIONS.length ? named : [];
    const open = (zoom, title) =>
      link(opening("sample", { sample: sample.name, zoom, odd: "marked" }), { class: "show" }, title);
    const inTime = trace?.left_out.length && markers.length && markers.every((marker) => traced.includes(marker));
    const links = inTime
      ? [open("time", "Against time")]
      : PLOTS.showing(populations, markers, sample).map((plot) => open(String(plot), PLOTS.title(plot)));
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

// What the lines and marks on these samples' plots mean.
export function plotKey(samples) {
  const legendOf = key("plot-key");
  const hasOdd = ({ preview }) => preview.odd || preview.plots?.some((plot) => plot.odd);
  const box = Object.assign(legendOf.querySelector(".for-odd input"), { checked: "odd" in state() });
  box.addEventListener("change", () => go({ odd: box.checked ? "marked" : null }));
  box.parentElement.classList.toggle("on-screen", !box.checked);
  if (!samples.some(hasOdd)) box.parentElement.remove();
  if (!DRAWN || !samples.some((sample) => sample.doubts.length > 1)) legendOf.querySelector(".for-doubt").remove();
  if (state().beneath === "no") legendOf.querySelector(".for-source")?.remove();
  return legendOf;
}
