// The links, menus and tables that the estimate's tabs share.

import { link, menu } from "./address.js";
import { DATA } from "./data.js";
import { byId, html, nameText } from "./page.js";
import { MEASURES, groupColumn, nameOf } from "./study.js";

// The changes that open a view afresh. The filter and the choices of menus stay.
export const opening = (view, changes) => ({
  view,
  page: null,
  zoom: null,
  source: null,
  axes: null,
  path: null,
  odd: null,
  pick: null,
  ...changes,
});

export const sampleLink = (sample) =>
  link(opening("sample", { sample: sample.name }), { title: sample.name }, nameText(sample.label));
export const gateLink = (population) =>
  link(opening("gate", { gate: nameOf(population) }), {}, nameText(nameOf(population)));
export const statusBadge = ({ status }) => html("span", { class: `status ${status}` }, status);
export const section = (id, title, ...children) => html("section", { id }, html("h2", {}, title), ...children);

export function groupMenu() {
  const options = [["-", "nothing"], ...DATA.columns.map((column) => [column, column])];
  return DATA.columns.length ? menu("Group by", "group", options, DATA.columns[groupColumn()]) : null;
}

export const measureMenu = () =>
  MEASURES.length > 1
    ? menu(
        "Show",
        "of",
        MEASURES.map(({ id, name }) => [id, name]),
      )
    : null;

// A column is [heading, a function from a row to its cell's content, class]. Those that are empty are left out.
export function table(kind, rows, heading, columns) {
  const filled = columns.filter(Boolean).filter(([, cell]) => rows.some(cell));
  const cells = (row) => filled.map(([, cell, kind = "number"]) => html("td", { class: kind }, cell(row) || null));
  return html(
    "table",
    { class: kind },
    html(
      "thead",
      {},
      html(
        "tr",
        {},
        html("th", {}, heading[0]),
        filled.map(([text, , kind = "number"]) => html("th", { class: kind }, text)),
      ),
    ),
    html(
      "tbody",
      {},
      rows.map((row) => html("tr", {}, html("th", { scope: "row" }, heading[1](row)), cells(row))),
    ),
  );
}

export const reviewHint = () => byId("review-hint").content.cloneNode(true);
