// One plot enlarged over the view, beside the source's.

import { go, numbers, state } from "./address.js";
import { sampleLink } from "./controls.js";
import { enlarge } from "./dialog.js";
import { html } from "./page.js";
import { PLOTS, PLOT_NOTE, flagList, oddBox, zoomTo } from "./plots.js";
import { briefFigures } from "./sample_view.js";
import { DRAWN, LAYOUT, POPULATIONS, SAMPLES, SOURCES, SOURCE_NOTE, pathTo } from "./study.js";
import { traceCharts } from "./trace.js";

// Returns the changes that step to the previous and the next plot, or nothing if no plot is enlarged.
export function showZoom(view) {
  const { zoom, source, sample: name } = state();
  const sample = SOURCES[source] ?? view.sample ?? SAMPLES.find((each) => each.name === name);
  const shown = zoom && sample?.preview && enlarged(sample, zoom, view);
  return enlarge(
    shown && {
      ...shown,
      heading: [sample.isSource ? sample.name : sampleLink(sample), " ", html("span", { class: "soft" }, shown.title)],
      titles: [`${sample.name}: ${shown.title}`, shown.note],
      beside: [shown.beside, sample.isSource ? null : flagList(sample, "reasons notice")],
    },
  );
}

function enlarged(sample, zoom, view) {
  const { preview } = sample;
  if (zoom === "time")
    return preview.trace && { title: "acquisition against time", charts: traceCharts(preview.trace) };
  const marker = zoom.match(/^marker(\d+)$/)?.[1];
  if (preview.before && LAYOUT.axes[marker])
    return {
      title: `alignment of ${LAYOUT.axes[marker].name}`,
      note: SOURCE_NOTE,
      charts: [PLOTS.histogram(preview, +marker, 520).element],
    };
  const plot = numbers(zoom);
  if (!PLOTS.exists(plot, preview.plotted)) return null;
  const populations = PLOTS.populations(plot);
  const subjects = [...new Set([...(state().beneath === "no" ? [] : [SOURCES[0]]), sample])];
  const neighbours = view.samples
    ? view.samples.map((each) => zoomTo(each, plot))
    : PLOTS.sequence().map((each) => zoomTo(sample, each));
  const place = view.samples ? view.samples.indexOf(sample) : PLOTS.sequence().map(String).indexOf(zoom);
  const chooseAxes = (pair) => go({ zoom: String([...pair, ...populations]) });
  return {
    title: PLOTS.title(plot),
    note: `${populations.length ? `Figures are % of ${pathTo(POPULATIONS[populations[0]].parent)}. ` : ""}${PLOT_NOTE}`,
    charts: subjects.map((each) => PLOTS.draw(each, plot, each.label, 360).element),
    steps: [neighbours[place - 1], neighbours[place + 1]],
    beside: [
      populations.length && !sample.isSource ? briefFigures(sample, populations, true) : null,
      DRAWN
        ? null
        : html(
            "div",
            { class: "controls" },
            PLOTS.pairChooser(plot.slice(0, 2), " of the enlarged plot", chooseAxes, preview.plotted),
          ),
      oddBox([sample]),
    ],
  };
}
