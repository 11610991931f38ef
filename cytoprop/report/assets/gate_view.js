// One gate across the samples, as a batch is reviewed.

import { go, link, menu, numbers, paged, state } from "./address.js";
import { groupMenu, opening } from "./controls.js";
import { swatch } from "./data.js";
import { keyOf, keyed, legend } from "./key.js";
import { explanation, html, percent, percentText } from "./page.js";
import { PLOTS, PLOT_NOTE, beneathMenu, oddBox, plotTile } from "./plots.js";
import { populationPanel } from "./populations.js";
import { saveButtons } from "./saving.js";
import {
  DRAWN,
  GATES,
  KEYS,
  LAYOUT,
  MEASURES,
  POPULATIONS,
  SOURCES,
  doubtOf,
  estimated,
  filtered,
  frequency,
  groupColumn,
  grouped,
  intervalText,
  lineage,
  nameOf,
  pathTo,
  placing,
  unmoved,
} from "./study.js";

const PLOTS_PER_PAGE = 40;

function chosenGate() {
  const place = POPULATIONS.findIndex((population) => population.name === state().gate);
  return place >= 0
    ? place
    : Math.max(
        0,
        POPULATIONS.findIndex((_, population) => PLOTS.of(population) && !LAYOUT.plots?.[PLOTS.of(population)].time),
      );
}

// A doubt about a few gates outranks one about the whole tube. Then the width of the interval and the effect of the move decide.
function doubtfulness(sample, population) {
  const doubt = doubtOf(sample, population);
  const { value, low, high } = frequency(sample, population);
  const rank = doubt ? (sample.doubt?.every((each) => each === doubt) ? 2 : 3) : +(sample.status !== "ok");
  return 3 * rank + (value == null ? 0 : high - low + Math.abs(value - (unmoved(sample, population) ?? value)));
}

function inGateOrder(samples, population) {
  const { order } = state();
  if (order === "given") return grouped(samples).flatMap((group) => group.samples);
  const rank = (sample) =>
    order === "frequency" ? frequency(sample, population).value : doubtfulness(sample, population);
  return [...samples].sort((a, b) => rank(b) - rank(a));
}

export function gateView() {
  const population = chosenGate();
  const samples = estimated(filtered());
  const ordered = inGateOrder(samples, population);
  const chosen = [...numbers(state().axes), population];
  const plot = !DRAWN && PLOTS.exists(chosen) ? chosen : PLOTS.of(population);
  const [shown, pager] = paged(ordered, PLOTS_PER_PAGE);
  const tile = (sample) => {
    const [found, column] = [frequency(sample, population), groupColumn()];
    const before = sample.isSource ? null : unmoved(sample, population);
    const details = sample.isSource
      ? [sample.name]
      : [
          before != null && `unmoved ${percent(before)}% of parent`,
          sample.covariates[column],
          placing(sample, population),
        ];
    const doubt =
      doubtOf(sample, population) ||
      (sample.status === "check" ? "△ the sample has a flag, but not about this figure" : "");
    return plotTile(
      sample,
      plot,
      sample.label,
      [
        html("b", {}, percentText(found.value)),
        " ",
        intervalText(found),
        html("p", { class: "soft" }, details.filter(Boolean).join(" · ")),
        doubt ? html("p", { class: doubtOf(sample, population) ? "doubt" : "soft" }, doubt) : null,
      ],
      population,
    );
  };
  const tiles = plot && html("div", { class: "tiles" }, [...estimated(SOURCES).slice(0, 4), ...shown].map(tile));
  const unit = `% of ${pathTo(POPULATIONS[population].parent)}`;
  const choice = (other) => other in POPULATIONS && { gate: nameOf(other), page: null, axes: null };
  const across = samples.length ? populationPanel(population, grouped(samples), MEASURES[0], 960, 140) : null;
  return {
    samples: ordered,
    steps: [choice(population - 1), choice(population + 1)],
    controls: [
      menu(
        DRAWN ? "Gate" : "Population",
        "gate",
        POPULATIONS.map(({ name }) => [name, name]),
        nameOf(population),
        { axes: null },
      ),
      menu("Order", "order", [
        ["", "most doubtful first"],
        ["given", "as given"],
        ["frequency", "highest first"],
      ]),
      groupMenu(),
      DRAWN ? beneathMenu() : plot && PLOTS.pairChooser(plot.slice(0, 2), "", (pair) => go({ axes: String(pair) })),
      tiles &&
        saveButtons(
          tiles,
          [`${nameOf(population)} in each sample`, `Figures are ${unit}. ${PLOT_NOTE}`],
          "Save figure",
        ),
    ],
    content: [
      html(
        "div",
        { class: "review" },
        gateTree(samples, population),
        html(
          "div",
          {},
          html("h2", {}, html("bdi", {}, nameOf(population)), " ", html("small", { class: "soft" }, unit)),
          across && [across, legend(keyOf(across))],
          plot
            ? [pager, keyed(tiles, oddBox(shown))]
            : explanation("This population is made from other gates, and has no plot of its own."),
        ),
      ),
    ],
  };
}

// Every gate, with the number of samples in which it is in doubt.
function gateTree(samples, chosen) {
  return html(
    "div",
    { class: "tree on-screen", role: "navigation" },
    GATES.map((population) => {
      const name = nameOf(population);
      const doubts = samples.filter((sample) => doubtOf(sample, population)).length;
      const attributes = {
        style: `padding-left:${6 + 9 * Math.min(lineage(population).length - 1, 10)}px`,
        "aria-current": population === chosen,
        title: name,
      };
      return link(
        opening("gate", { gate: name }),
        attributes,
        DRAWN ? null : swatch(KEYS[population]),
        html("bdi", {}, LAYOUT.gate_names?.[population] ?? name),
        doubts
          ? html("span", { class: "status doubt", title: `In doubt in ${doubts} of ${samples.length} samples` }, doubts)
          : null,
      );
    }),
  );
}
