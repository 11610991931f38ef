// The whole study: its flagged samples, every frequency, and each sample's composition.

import { legend } from "./data.js";
import { addTooltip, html, median, percent, svg, whole } from "./page.js";
import { PLOTS, flagList, zoomTo } from "./plots.js";
import {
  KEYS,
  NESTED,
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
  go,
  groupColumn,
  groupMenu,
  grouped,
  intervalText,
  nameOf,
  numberCells,
  onScreen,
  paged,
  percentOrDash,
  sampleLink,
  statusBadge,
  table,
} from "./study.js";

const ROWS_PER_PAGE = 100;
// More columns than these would run off a printed page.
const MOST_PRINTED_COLUMNS = 14;

export function overview() {
  return { controls: [groupMenu()], content: overviewSections(false) };
}

export function overviewSections(printing) {
  const samples = flaggedFirst(grouped(filtered()).flatMap((group) => group.samples));
  const [rows, pager] = printing ? [samples] : paged(samples, ROWS_PER_PAGE);
  const flagged = rows.filter((sample) => sample.status !== "ok");
  const section = (id, title, ...children) => html("section", { id }, html("h2", {}, title), ...children);
  return [
    pager,
    flagged.length
      ? section(
          "flagged",
          "Flagged samples",
          explanation(
            "A failed sample has no estimate. One to check has an estimate, but look at its plots before you use it.",
          ),
          html(
            "div",
            { class: "scroll" },
            html(
              "table",
              { class: "ruled" },
              html(
                "tbody",
                {},
                flagged.map((sample) =>
                  html(
                    "tr",
                    {},
                    nameCell(sample),
                    html("td", {}, statusBadge(sample)),
                    html("td", {}, flagList(sample, "reasons")),
                  ),
                ),
              ),
            ),
          ),
        )
      : null,
    ...(estimated(rows).length
      ? [
          section(
            "frequencies",
            `Frequency of ${NESTED ? "parent" : "each population"}, %`,
            explanation(
              "Red is above the median of all samples, and blue below it. ◇ marks a figure in doubt. ",
              onScreen("Click one for its plot."),
            ),
            printing
              ? null
              : html("div", { class: "scroll on-screen" }, frequencyTable(estimated(rows), [...POPULATIONS.keys()])),
            printing
              ? printedFrequencies(estimated(rows))
              : html("div", {
                  class: "in-print",
                  beforeprint: ({ target }) => target.replaceChildren(...printedFrequencies(estimated(rows))),
                }),
          ),
          section(
            "composition",
            "Composition",
            explanation(
              "Each bar is all the events of one sample.",
              NESTED ? " An event counts towards its deepest gate, or the first of them where gates overlap." : "",
            ),
            composition(estimated(rows)),
          ),
        ]
      : []),
  ];
}

const nameCell = (sample) =>
  html(
    "th",
    { scope: "row" },
    html(
      "div",
      { class: "name" },
      sample.isSource ? html("span", { class: "soft", title: sample.name }, sample.label) : sampleLink(sample),
    ),
  );

function printedFrequencies(samples) {
  const parts = Math.ceil(POPULATIONS.length / MOST_PRINTED_COLUMNS);
  const size = Math.ceil(POPULATIONS.length / parts);
  return Array.from({ length: parts }, (_, part) =>
    frequencyTable(samples, [...POPULATIONS.keys()].slice(part * size, (part + 1) * size)),
  );
}

function frequencyTable(samples, populations) {
  // On this scale a rare population that doubles stands out as much as a common one that moves by a sixth.
  const logit = (fraction) => Math.log((fraction + 0.002) / (1.002 - fraction));
  const middles = POPULATIONS.map(
    (_, population) =>
      populations.includes(population) &&
      logit(
        median(
          estimated(SAMPLES)
            .map((sample) => frequency(sample, population).value)
            .filter((value) => value != null),
        ),
      ),
  );
  const cell = (sample, population) => {
    const { value } = frequency(sample, population);
    const change = value == null || sample.isSource ? 0 : logit(value) - middles[population];
    const style = `background:rgb(${change > 0 ? "222 96 60" : "56 132 200"}/${Math.min(0.6, 0.28 * Math.abs(change)).toFixed(2)})`;
    return html("td", { style }, `${doubtOf(sample, population) ? "◇" : ""}${percentOrDash(value)}`);
  };
  const [rows, column] = [[...SOURCES, ...samples], groupColumn()];
  const body = html(
    "tbody",
    {},
    rows.map((sample) =>
      html(
        "tr",
        {},
        nameCell(sample),
        html("th", { class: "soft" }, html("div", { class: "name" }, sample.covariates?.[column])),
        populations.map((population) => cell(sample, population)),
      ),
    ),
  );
  // One listener serves the thousands of cells.
  const under = ({ target }) =>
    target.matches("td") ? [rows[target.parentElement.sectionRowIndex], populations[target.cellIndex - 2]] : [];
  addTooltip(body, (event) => {
    const [sample, population] = under(event);
    const found = sample && frequency(sample, population);
    return (
      sample && [
        sample.name,
        nameOf(population),
        `${percentOrDash(found.value)}% ${intervalText(found)}`,
        doubtOf(sample, population),
      ]
    );
  });
  body.addEventListener("click", (event) => {
    const [sample, population] = under(event);
    if (sample?.preview && PLOTS.of(population)) go(zoomTo(sample, PLOTS.of(population)));
  });
  return html(
    "table",
    { class: "frequencies" },
    html(
      "thead",
      {},
      html(
        "tr",
        {},
        html("th"),
        html("th"),
        populations.map((population) => html("th", {}, html("div", {}, gateLink(population)))),
      ),
    ),
    body,
  );
}

function composition(samples) {
  const parents = new Set(POPULATIONS.map((population) => population.parent));
  const keys = KEYS.map((each, population) =>
    parents.has(population) ? { ...each, name: `rest of ${each.name}` } : each,
  );
  const column = groupColumn();
  const row = (sample) =>
    html(
      "tr",
      {},
      nameCell(sample),
      html("td", { class: "soft" }, html("div", { class: "name" }, sample.covariates?.[column])),
      numberCells(whole(sample.events)),
      html("td", { class: "bar" }, stackedBar(sample.preview.shares, keys)),
    );
  const rows = [...estimated(SOURCES), ...samples];
  const seen = keys.filter((_, population) => rows.some((sample) => sample.preview.shares[population]));
  return [legend(seen), table("", ["Sample", " ", "Events", " "], rows.map(row))];
}

function stackedBar(shares, keys) {
  const bar = svg("svg", { role: "img", "aria-label": "Share of each population" });
  let start = 0;
  shares.forEach((share, label) => {
    const { colour, ink, number } = keys[label];
    if (share > 0) {
      bar.append(
        svg("rect", {
          x: `${100 * start}%`,
          width: `${100 * share}%`,
          height: "100%",
          fill: colour,
          "data-label": label,
        }),
      );
    }
    if (share > 0.03)
      bar.append(svg("text", { x: `${100 * (start + share / 2)}%`, y: "50%", dy: 4, fill: ink }, number));
    start += share;
  });
  addTooltip(
    bar,
    ({ target: { dataset } }) => dataset.label && [keys[dataset.label].name, `${percent(shares[dataset.label])}%`],
  );
  return bar;
}
