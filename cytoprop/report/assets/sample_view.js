// One sample: its gating sequence or its labelled events, its figures, and its acquisition.

import { link, menu, state } from "./address.js";
import { gateLink, reviewHint, statusBadge, table } from "./controls.js";
import { DATA } from "./data.js";
import { keyOf, keyed, legend } from "./key.js";
import { explanation, html, onScreen, percent, whole } from "./page.js";
import { PLOTS, PLOT_NOTE, flagList, oddBox, plotTile, zoomTo } from "./plots.js";
import { heatMap } from "./rows.js";
import { saveButtons } from "./saving.js";
import {
  COMBINATIONS,
  DRAWN,
  GATES,
  KEYS,
  LAYOUT,
  MEASURES,
  NESTED,
  POPULATIONS,
  RESPONDER,
  SAMPLES,
  SOURCES,
  SOURCE_NOTE,
  doubtOf,
  estimated,
  filtered,
  flaggedFirst,
  frequency,
  inSources,
  intervalText,
  lineage,
  nameOf,
  parentName,
  pathTo,
  percentOrDash,
  placing,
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
  const marks = { ok: "", check: "△ ", failed: "✕ ", excluded: "⊘ " };
  const plots = content.querySelector(".sequence");
  const title = DRAWN ? `gating sequence${path < 0 ? "" : ` to ${nameOf(path)}`}` : "events by population";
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
      plots && saveButtons(plots, [`${sample.name}: ${title}`, PLOT_NOTE], "Save figure"),
    ],
  };
}

// With `path`, only the plots that lead to that gate.
export function samplePage(sample, path = null) {
  const covariates = DATA.columns.map(
    (column, index) => sample.covariates[index] && `${column}: ${sample.covariates[index]}`,
  );
  const { preview } = sample;
  const control = sample.negative_for.length && `a control, negative for ${sample.negative_for.join(", ")}`;
  const content = [
    html("p", { class: "soft" }, [...sample.facts, ...covariates, control].filter(Boolean).join(" · ")),
    flagList(sample, "reasons notice"),
    sample.status === "check" ? html("div", { class: "on-screen" }, reviewHint()) : null,
    sample.notes.length
      ? html(
          "ul",
          { class: "notes" },
          sample.notes.map((note) => html("li", {}, note)),
        )
      : null,
    preview && (DRAWN ? gatingSequence(sample, path) : labelledEvents(sample)),
    preview && COMBINATIONS.length ? [html("h3", {}, "Combinations"), estimateTable(sample, COMBINATIONS)] : null,
    preview?.trace && part(sample, "Acquisition", html("div", { class: "panels trace" }, traceCharts(preview.trace))),
    sample.spillover && spilloverMatrix(sample),
  ];
  // A table's head is printed again on every page that the sample runs onto.
  const heading = html("h2", {}, html("bdi", {}, sample.name), " ", statusBadge(sample));
  return html(
    "table",
    { class: "sample" },
    html("thead", {}, html("tr", {}, html("td", {}, heading))),
    html("tbody", {}, html("tr", {}, html("td", {}, content))),
  );
}

const part = (sample, title, charts, note) =>
  html(
    "div",
    { class: "part" },
    html("h3", {}, title),
    keyed(charts, saveButtons(charts, [`${sample.name}: ${title.toLowerCase()}`, note])),
  );

function spilloverMatrix({ name, spillover: { channels: detectors, rows } }) {
  const cells = (row) => row.map((share) => ({ text: (100 * share).toFixed(1), level: share }));
  const note =
    "The detectors' gains had changed since the matrix was made, so it was rescaled by them. A row is a dye, and a column a detector.";
  return [
    html("h3", {}, "Spillover matrix, as rescaled"),
    explanation(note),
    heatMap(
      [`${name}: rescaled spillover matrix`, note],
      detectors,
      rows.map((row, at) => ({ name: detectors[at], cells: cells(row) })),
      "spillover, 0 to 100%",
    ),
  ];
}

function gatingSequence(sample, path) {
  const wanted = lineage(path);
  const plots = PLOTS.sequence().filter(
    (plot) => path == null || PLOTS.populations(plot).some((gate) => wanted.includes(gate)),
  );
  const beside = state().beneath === "beside";
  const tiles = plots.map((plot) => {
    const gates = PLOTS.populations(plot);
    const [parent, focus] = [parentName(gates[0]), gates.find((gate) => wanted.includes(gate))];
    const tile = plotTile(
      sample,
      plot,
      `In ${parent}`,
      html("div", { class: "on-screen" }, briefFigures(sample, gates)),
      focus,
    );
    return beside
      ? html("div", { class: "pair" }, plotTile(SOURCES[0], plot, `Source: ${parent}`, null, focus), tile)
      : tile;
  });
  return [
    path == null ? null : html("p", {}, pathTo(path)),
    keyed(html("div", { class: `sequence tiles${beside ? " paired" : ""}` }, tiles), oddBox([sample])),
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
  const histograms = [...LAYOUT.axes.keys()]
    .filter((marker) => !preview.absent.includes(marker))
    .map((marker) =>
      link({ sample: sample.name, zoom: `marker${marker}` }, {}, PLOTS.histogram(preview, marker).element),
    );
  const plots = html("div", { class: "sequence pairs" }, pairs);
  // The table is the key to the populations.
  const others = keyOf(plots).filter(({ text }) => !KEYS.some(({ name }) => name === text));
  return [
    explanation(
      "Events stand where they were measured, in the colour of their population. Rare populations get more than their share of the dots. ",
      onScreen("Click a population to pick it out, or a plot to enlarge it."),
    ),
    legend(others, oddBox([sample])),
    html("div", { class: "evidence" }, html("div", {}, estimateTable(sample)), plots),
    part(sample, "Alignment", html("div", { class: "histograms" }, histograms), SOURCE_NOTE),
  ];
}

const marked = (sample, population) => {
  const { value } = frequency(sample, population);
  return html("b", {}, value != null && doubtOf(sample, population) ? "◇ " : "", percentOrDash(value));
};

// The figures of one plot's gates, and their doubts.
export function briefFigures(sample, gates, fuller) {
  const lines = (kind, texts) => [...new Set(texts)].filter(Boolean).map((text) => html("p", { class: kind }, text));
  return [
    table(
      "brief",
      gates,
      [fuller ? `% of ${parentName(gates[0])}` : "", gateLink],
      [
        ["%", (gate) => marked(sample, gate)],
        ["95% interval", (gate) => intervalText(frequency(sample, gate))],
        ["source", inSources],
        fuller && ["unmoved", (gate) => unmoved(sample, gate) != null && percent(unmoved(sample, gate))],
        fuller && ["events", (gate) => whole(sample.count[gate])],
      ],
    ),
    lines(
      "soft",
      gates.map((gate) => placing(sample, gate)),
    ),
    lines(
      "doubt",
      gates.map((gate) => doubtOf(sample, gate)),
    ),
  ];
}

function estimateTable(sample, populations = GATES) {
  const name = (population) =>
    html(
      "div",
      { style: `padding-left:${2 + 8 * Math.min(populations === GATES && lineage(population).length - 1, 10)}px` },
      DRAWN || !GATES.includes(population) ? gateLink(population) : PLOTS.populationButton(nameOf(population)),
      !DRAWN && doubtOf(sample, population) ? html("p", { class: "doubt" }, doubtOf(sample, population)) : null,
    );
  const value = (population) =>
    PLOTS.of(population)
      ? link(zoomTo(sample, PLOTS.of(population)), { title: "Show its plot" }, marked(sample, population))
      : marked(sample, population);
  const figure = (shown, found) =>
    found.value != null && [
      `${shown.text(found.value)}${found.responder ? "*" : ""}`,
      shown.id === "net" ? html("small", { class: "soft" }, ` ${intervalText(found)}`) : null,
    ];
  const remarks = (population) => {
    const [placed, doubt] = [placing(sample, population), doubtOf(sample, population)];
    return (placed || doubt) && [html("span", { class: "soft" }, placed), html("div", { class: "doubt" }, doubt)];
  };
  return [
    table(
      "ruled estimates",
      populations,
      ["Population", name],
      [
        [MEASURES[0].name, value],
        ["95% interval", (population) => intervalText(frequency(sample, population))],
        populations === GATES && [SOURCES.length > 1 ? "In the sources" : "In the source", inSources],
        [
          `Unmoved, ${MEASURES[0].name}`,
          (population) => unmoved(sample, population) != null && percent(unmoved(sample, population)),
        ],
        ...MEASURES.slice(1).map((shown) => [shown.name, (population) => figure(shown, shown.of(sample, population))]),
        ["Events", (population) => whole(sample.count[population])],
        DRAWN && ["Gate, and any doubt", remarks, "remarks"],
      ],
    ),
    populations.some((population) => sample.responder?.[population]) ? explanation(RESPONDER) : null,
  ];
}
