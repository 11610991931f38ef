// The whole study: its flagged samples, every figure, and each sample's composition.

import { go, link, paged } from "./address.js";
import { linearAxis, wrapped } from "./chart.js";
import { groupMenu, measureMenu, opening, reviewHint, sampleLink, section, statusBadge, table } from "./controls.js";
import { swatchKey } from "./data.js";
import { keyed } from "./key.js";
import { addTooltip, explanation, html, inParts, median, nameText, onScreen, percentText } from "./page.js";
import { PLOTS, flagList, zoomTo } from "./plots.js";
import { PAGE_WIDTH, rowCharts } from "./rows.js";
import { saveButtons } from "./saving.js";
import {
  COMBINATIONS,
  GATES,
  KEYS,
  MEASURES,
  NESTED,
  POPULATIONS,
  RESPONDER,
  SAMPLES,
  SOURCES,
  SOURCE_NOTE,
  described,
  doubtOf,
  estimated,
  filtered,
  flaggedFirst,
  grouped,
  measure,
  nameOf,
} from "./study.js";

const ROWS_PER_PAGE = 100;

// Broken here, since browsers misjudge the width of upright text that wraps by itself.
const headingLines = (population) => wrapped(nameOf(population), 130, 10);

// As many columns as fit across a printed page, beside the names.
function printedParts(populations) {
  const widest = Math.max(48, ...populations.map((population) => 6 + 11 * headingLines(population).length));
  return inParts(populations, Math.max(1, Math.floor((PAGE_WIDTH - 190) / widest)));
}

export function overview() {
  return { controls: [groupMenu(), measureMenu()], content: overviewSections(false) };
}

export function overviewSections(printing) {
  const groups = grouped(filtered());
  const ordered = groups.flatMap((group) => flaggedFirst(group.samples));
  const [rows, pager] = printing ? [ordered] : paged(ordered, ROWS_PER_PAGE);
  const flagged = flaggedFirst(rows.filter((sample) => sample.status !== "ok"));
  // A group's median is of all its samples, though some may be on another page.
  const shown = groups
    .map(({ name, samples }) => ({
      name,
      all: estimated(samples),
      samples: estimated(rows).filter((each) => samples.includes(each)),
    }))
    .filter((group) => group.samples.length);
  const measures = printing ? MEASURES.filter((each) => each === measure() || each.id !== "all") : [measure()];
  return [
    pager,
    flagged.length ? flaggedSection(flagged) : null,
    ...(shown.length ? [...measures.map((each) => figuresSection(shown, each, printing)), composition(shown)] : []),
  ];
}

const nameCell = (sample) =>
  html(
    "div",
    { class: "name" },
    sample.isSource ? html("span", { class: "soft", title: sample.name }, sample.label) : sampleLink(sample),
  );

function flaggedSection(samples) {
  const columns = [
    ["Status", statusBadge, ""],
    ["Reason", (sample) => flagList(sample, "reasons"), ""],
  ];
  return section(
    "flagged",
    "Flagged samples",
    explanation(
      "A failed or excluded sample has no estimate. One to check has an estimate, but look at its plots before you use it.",
    ),
    html("div", { class: "scroll" }, table("ruled", samples, ["Sample", nameCell], columns)),
    samples.some((sample) => sample.status === "check") ? reviewHint() : null,
  );
}

function figuresSection(groups, shown, printing) {
  const tables = [GATES, COMBINATIONS].filter((each) => each.length);
  const printed = () => tables.flatMap(printedParts).map((part) => figuresTable(groups, part, shown));
  return section(
    `figures${shown.id}`,
    shown.name,
    explanation(
      shown.id === "net"
        ? `Each is less its background tube's. ${RESPONDER} `
        : "A red figure's whole interval is above the median of all samples, and a blue one's below it. ",
      `◇ marks a figure in doubt. A dash is a sample ${shown.lacking ? `with no figure: ${shown.lacking}` : "whose parent gate has too few events"}. `,
      onScreen("Point at a figure for its interval, and click it for its plot."),
    ),
    printing
      ? printed()
      : [
          tables.map((each) => html("div", { class: "scroll on-screen" }, figuresTable(groups, each, shown))),
          html("div", { class: "in-print", beforeprint: ({ target }) => target.replaceChildren(...printed()) }),
        ],
  );
}

function figuresTable(groups, populations, shown) {
  const middleOf = (samples, population) => {
    const values = samples.map((sample) => shown.of(sample, population).value).filter((value) => value != null);
    return values.length ? median(values) : null;
  };
  // On this scale a rare population that doubles stands out as much as a common one that moves by a sixth.
  const scaled = (value) => (shown.factor === 1 ? Math.log1p(value) : Math.log((value + 0.002) / (1.002 - value)));
  const middles = populations.map((population) => middleOf(estimated(SAMPLES), population));
  const cell = (sample, population, middle) => {
    const { value, low, high, responder } = shown.of(sample, population);
    if (value == null) return html("td", {}, "–");
    const nearest = Math.max(low ?? value, Math.min(high ?? value, middle));
    const change = sample.isSource ? 0 : shown.id === "net" ? +Boolean(responder) : scaled(nearest) - scaled(middle);
    const style = `background:rgb(${change > 0 ? "222 96 60" : "56 132 200"}/${Math.min(0.6, 0.3 * Math.abs(change)).toFixed(2)})`;
    return html(
      "td",
      { style },
      `${doubtOf(sample, population) ? "◇" : ""}${shown.text(value)}${responder ? "*" : ""}`,
    );
  };
  const row = (sample) =>
    Object.assign(
      html(
        "tr",
        {},
        html("th", { scope: "row" }, nameCell(sample)),
        populations.map((population, at) => cell(sample, population, middles[at])),
      ),
      { sample },
    );
  const medians = ({ name, all }) =>
    html(
      "tr",
      { class: "median" },
      html("th", {}, html("div", { class: "name" }, nameText(name), ", median")),
      populations.map((population) => html("td", {}, shown.text(middleOf(all, population)))),
    );
  const body = html(
    "tbody",
    {},
    shown.lacking || !GATES.includes(populations[0]) ? null : SOURCES.map(row),
    groups.map((group) => [group.name == null ? null : medians(group), group.samples.map(row)]),
  );
  // One listener serves the thousands of cells.
  const under = ({ target }) =>
    target.matches("td") ? [target.parentElement.sample, populations[target.cellIndex - 1]] : [];
  addTooltip(body, (event) => under(event)[0] && described(...under(event), shown));
  body.addEventListener("click", (event) => {
    const [sample, population] = under(event);
    if (sample?.preview && PLOTS.of(population)) go(zoomTo(sample, PLOTS.of(population)));
  });
  const headings = populations.map((population) =>
    html(
      "th",
      {},
      html("div", {}, link(opening("gate", { gate: nameOf(population) }), {}, headingLines(population).join("\n"))),
    ),
  );
  return html(
    "table",
    { class: `frequencies${body.rows.length < 25 ? " part" : ""}` },
    html("thead", {}, html("tr", {}, html("th", {}, shown.name), headings)),
    body,
  );
}

function composition(groups) {
  const parents = new Set(GATES.map((population) => POPULATIONS[population].parent));
  const keys = GATES.map((at) => (parents.has(at) ? { ...KEYS[at], name: `rest of ${nameOf(at)}` } : KEYS[at]));
  const row = (sample) => ({
    name: sample.label,
    shares: sample.preview.shares,
    open: sample.isSource ? null : () => go(opening("sample", { sample: sample.name })),
  });
  const rows = [
    ...estimated(SOURCES).map(row),
    ...groups.flatMap(({ name, samples }) => [
      ...(name == null ? [] : [{ name, bold: true, shares: [] }]),
      ...samples.map(row),
    ]),
  ];
  const seen = keys.filter((_, population) => rows.some(({ shares }) => shares[population]));
  const charts = rowCharts("Share of each population", rows, linearAxis(0, 100, "% of all events"), (chart, part) => {
    part.forEach(({ shares }, at) => stackedBar(chart, at, shares, keys));
    chart.key.push(...seen.map(swatchKey));
    addTooltip(chart.element, ({ target }) => target.lines);
  });
  const note = NESTED ? "An event counts towards its deepest gate, or the first of them where gates overlap." : "";
  const holder = html(
    "div",
    {},
    charts.map((chart) => chart.element),
  );
  return section(
    "composition",
    "Composition",
    explanation(`Each bar is all the events of one sample. ${note}`),
    keyed(holder, saveButtons(holder, ["Composition of each sample", `${note} ${SOURCE_NOTE}`])),
  );
}

function stackedBar(chart, row, shares, keys) {
  let start = 0;
  shares.forEach((share, label) => {
    const { name, colour, ink, number } = keys[label];
    const [x, width] = [chart.along(start), share * (chart.right - chart.left)];
    start += share;
    if (!share) return;
    const part = chart.add("rect", {
      class: "cell",
      x,
      width,
      y: chart.y(row - 0.44),
      height: 0.88 * chart.rowHeight,
      fill: colour,
    });
    part.lines = [name, percentText(share)];
    if (width > 14)
      chart.add("text", { class: "on-colour", x: x + width / 2, y: chart.y(row) + 3.5, style: `fill:${ink}` }, number);
  });
}
