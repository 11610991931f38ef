// One sample: its gating sequence or its labelled events, its figures, and its acquisition.

import { DATA } from "./data.js";
import { html, percent, whole } from "./page.js";
import { PLOTS, flagList, plotKey, plotTile, zoomTo } from "./plots.js";
import { saveButtons } from "./saving.js";
import {
  DRAWN,
  LAYOUT,
  NESTED,
  OF,
  POPULATIONS,
  SAMPLES,
  SOURCES,
  doubtOf,
  estimated,
  explanation,
  filtered,
  flaggedFirst,
  frequency,
  gateLink,
  inSources,
  intervalText,
  key,
  lineage,
  link,
  menu,
  nameOf,
  numberCells,
  onScreen,
  percentOrDash,
  state,
  statusBadge,
  table,
  unmoved,
} from "./study.js";
import { traceCharts } from "./trace.js";

export function sampleView() {
  const samples = flaggedFirst(filtered());
  const sample = SAMPLES.find((each) => each.name === state().sample) ?? estimated(samples)[0] ?? samples[0];
  if (!sample) return {};
  if (!samples.includes(sample)) samples.unshift(sample);
  const choice = (other) => other && { sample: other.name };
  const place = samples.indexOf(sample);
  const path = POPULATIONS.findIndex((population) => population.name === state().path);
  const content = samplePage(sample, path < 0 ? null : path);
  const marks = { ok: "", check: "◇ ", failed: "✕ " };
  const plots = content.querySelector(".sequence");
  return {
    sample,
    content: [content],
    steps: [choice(samples[place - 1]), choice(samples[place + 1])],
    controls: [
      menu(
        "Sample",
        "sample",
        samples.map((each) => [each.name, marks[each.status] + each.label]),
        sample.name,
      ),
      DRAWN && NESTED
        ? menu("Path to", "path", [
            ["", "every gate"],
            ...POPULATIONS.filter((_, at) => PLOTS.of(at)).map(({ name }) => [name, name]),
          ])
        : null,
      DRAWN
        ? menu("Source", "beneath", [
            ["", "its gate, beneath"],
            ["beside", "its plot, beside"],
            ["no", "hidden"],
          ])
        : PLOTS.axisChoosers(),
      plots && saveButtons(plots, sample.name, "Save figure"),
    ],
  };
}

// With `path`, only the plots that lead to that gate.
export function samplePage(sample, path = null) {
  const covariates = DATA.columns.map(
    (column, index) => sample.covariates[index] && `${column}: ${sample.covariates[index]}`,
  );
  const { preview } = sample;
  return html(
    "article",
    { class: "sample" },
    html("h2", {}, html("bdi", {}, sample.name), " ", statusBadge(sample)),
    html(
      "p",
      { class: "soft" },
      [...sample.facts, ...covariates].filter(Boolean).join(" · "),
      " ",
      preview?.trace?.left_out.length
        ? link({ sample: sample.name, zoom: "time" }, { class: "show" }, "Against time")
        : null,
    ),
    flagList(sample, "reasons notice"),
    sample.notes.length
      ? html(
          "ul",
          { class: "notes" },
          sample.notes.map((note) => html("li", {}, note)),
        )
      : null,
    preview && (DRAWN ? gatingSequence(sample, path) : labelledEvents(sample)),
    preview?.trace && [
      html("h3", {}, "Acquisition"),
      key(preview.trace.left_out.length ? "cut-trace-key" : "trace-key"),
      html("div", { class: "panels trace" }, traceCharts(preview.trace)),
    ],
  );
}

function gatingSequence(sample, path) {
  const wanted = lineage(path);
  const plots = PLOTS.sequence().filter(
    (plot) => path == null || PLOTS.populations(plot).some((gate) => wanted.includes(gate)),
  );
  const beside = state().beneath === "beside";
  const tiles = plots.map((plot) => {
    const gates = PLOTS.populations(plot);
    const [parent, focus] = [nameOf(POPULATIONS[gates[0]].parent), gates.find((gate) => wanted.includes(gate))];
    const rows = gates.map((gate) => {
      const found = frequency(sample, gate);
      return html(
        "tr",
        {},
        html("th", { scope: "row" }, gateLink(gate)),
        numberCells(html("b", {}, percentOrDash(found.value)), intervalText(found), inSources(gate)),
      );
    });
    const doubts = [...new Set(gates.map((gate) => doubtOf(sample, gate)))].filter(Boolean);
    const caption = [
      table("brief", [" ", "%", "95% interval", "source"], rows),
      doubts.map((doubt) => html("p", { class: "doubt" }, doubt)),
    ];
    const tile = plotTile(sample, plot, parent, caption.flat(), focus);
    return beside
      ? html("div", { class: "pair" }, plotTile(SOURCES[0], plot, `Source: ${parent}`, null, focus), tile)
      : tile;
  });
  return [
    plotKey([sample]),
    path == null ? null : html("p", {}, wanted.map(nameOf).join(" › ")),
    html("div", { class: `sequence tiles${beside ? " paired" : ""}` }, tiles),
    html("h3", {}, "Every population"),
    estimateTable(sample),
  ];
}

function labelledEvents(sample) {
  const { preview } = sample;
  const pairs = PLOTS.sequence().map((plot) =>
    html(
      "div",
      { class: "pair" },
      [SOURCES[0], sample].map((each) => plotTile(each, plot, each.label)),
    ),
  );
  const histograms = LAYOUT.axes
    .map((_, marker) => marker)
    .filter((marker) => !preview.absent.includes(marker))
    .map((marker) =>
      link({ sample: sample.name, zoom: `marker${marker}` }, {}, PLOTS.histogram(preview, marker).element),
    );
  return [
    explanation(
      "Events stand where they were measured, in the colour of their population. Rare populations get more than their share of the dots. ",
      onScreen("Click a population to pick it out, or a plot to enlarge it."),
    ),
    plotKey([sample]),
    html(
      "div",
      { class: "evidence" },
      html("div", {}, estimateTable(sample)),
      html("div", { class: "sequence pairs" }, pairs),
    ),
    html("h3", {}, "Alignment"),
    key("histogram-key"),
    html("div", { class: "histograms" }, histograms),
  ];
}

export function estimateTable(sample, populations = [...POPULATIONS.keys()], brief = false) {
  const hasUnmoved = sample.unmoved.some((value) => value != null);
  const hasDoubt = (DRAWN || brief) && populations.some((population) => doubtOf(sample, population));
  const rows = populations.map((population) => {
    const [found, overall, plot] = [
      frequency(sample, population),
      frequency(sample, population, false),
      PLOTS.of(population),
    ];
    const value = html("b", {}, percentOrDash(found.value));
    return html(
      "tr",
      {},
      html(
        "th",
        { scope: "row", style: `padding-left:${brief ? 0 : 2 + 10 * Math.min(lineage(population).length - 1, 12)}px` },
        DRAWN || brief
          ? gateLink(population)
          : [
              PLOTS.populationButton(nameOf(population)),
              doubtOf(sample, population) ? html("p", { class: "doubt" }, doubtOf(sample, population)) : null,
            ],
      ),
      numberCells(
        plot && !brief ? link(zoomTo(sample, plot), { title: "Show its plot" }, value) : value,
        intervalText(found),
        inSources(population),
        hasUnmoved && percentOrDash(unmoved(sample, population)),
        NESTED && percent(overall.value),
        NESTED && DRAWN && intervalText(overall),
        whole(sample.count[population]),
      ),
      hasDoubt ? html("td", { class: "doubt" }, doubtOf(sample, population)) : null,
    );
  });
  return table(
    "ruled estimates",
    [
      "Population",
      `% of ${OF}`,
      "95% interval",
      SOURCES.length > 1 ? "In the sources" : "In the source",
      hasUnmoved && "Gates unmoved",
      NESTED && "% of events",
      NESTED && DRAWN && "95% interval",
      "Events",
      hasDoubt && "Doubt",
    ],
    rows,
  );
}
