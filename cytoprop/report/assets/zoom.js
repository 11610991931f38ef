// One plot enlarged over the view, beside the source's.

import { legend } from "./data.js";
import { byId, html } from "./page.js";
import { PLOTS, flagList, numbers, plotKey, zoomTo } from "./plots.js";
import { estimateTable } from "./sample_view.js";
import { saveButtons } from "./saving.js";
import { DRAWN, KEYS, LAYOUT, SAMPLES, SOURCES, go, key, sampleLink, state, stepButton } from "./study.js";
import { traceCharts } from "./trace.js";

// Returns the changes that step to the previous and the next plot, or nothing if no plot is enlarged.
export function showZoom(view) {
  const dialog = byId("zoom");
  const { zoom, source, sample: name } = state();
  const sample = SOURCES[source] ?? view.sample ?? SAMPLES.find((each) => each.name === name);
  const shown = zoom && sample?.preview && enlarged(sample, zoom, view);
  if (!shown) return dialog.close();
  const { title, charts, below = [], steps = [] } = shown;
  const holder = html("div", { class: "enlarged" }, charts);
  dialog.replaceChildren(
    html(
      "div",
      { tabindex: -1, autofocus: "" },
      html(
        "div",
        { class: "controls" },
        html("h2", {}, sample.isSource ? sample.name : sampleLink(sample), " ", html("span", { class: "soft" }, title)),
        steps.length ? [stepButton("←", steps[0], "Previous plot"), stepButton("→", steps[1], "Next plot")] : null,
        saveButtons(holder, `${sample.name} ${title}`),
        html("button", { click: closeZoom, "aria-label": "Close" }, "✕"),
      ),
      holder,
      below.flat(),
    ),
  );
  if (!dialog.open) dialog.showModal();
  return steps;
}

export const closeZoom = () => go({ zoom: null, source: null });

function enlarged(sample, zoom, view) {
  const { preview } = sample;
  const flags = sample.isSource ? null : flagList(sample, "reasons notice");
  if (zoom === "time")
    return (
      preview.trace && {
        title: "Against time",
        charts: traceCharts(preview.trace),
        below: [key("cut-trace-key"), flags],
      }
    );
  const marker = zoom.match(/^marker(\d+)$/)?.[1];
  if (preview.before && LAYOUT.axes[marker]) {
    return {
      title: LAYOUT.axes[marker].name,
      charts: [PLOTS.histogram(preview, +marker, 520).element],
      below: [key("histogram-key"), flags],
    };
  }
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
    charts: subjects.map((each) => PLOTS.draw(each, plot, each.label, 360).element),
    steps: [neighbours[place - 1], neighbours[place + 1]],
    below: [
      DRAWN
        ? null
        : html(
            "div",
            { class: "controls" },
            "Axes",
            PLOTS.pairChooser(plot.slice(0, 2), " of the enlarged plot", chooseAxes, preview.plotted),
          ),
      sample.isSource ? null : plotKey([sample]),
      flags,
      populations.length ? (sample.isSource ? null : estimateTable(sample, populations, true)) : legend(KEYS),
    ],
  };
}
