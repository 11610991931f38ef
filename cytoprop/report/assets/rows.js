// Charts with a named row for each sample or population. Long ones come in parts that fit a printed page.

import { Chart, fitted, textWidth, wrapped } from "./chart.js";
import { inkOn } from "./data.js";
import { blend, keyOf, legend, rampKey } from "./key.js";
import { html, inParts } from "./page.js";
import { saveButtons } from "./saving.js";

export const PAGE_WIDTH = 700;
const PART_HEIGHT = 720;
const MOST_NAME_WIDTH = 230;
const HEAT_COLOURS = ["#f7fbff", "#08306b"];

// `rows` are {name, bold, open}. `draw` is given each part's chart and its rows, whose middles are at y = 0, 1, ...
export function rowCharts(
  description,
  rows,
  across,
  draw,
  { width = PAGE_WIDTH, height = 16, top = 4, right = 14, left = 10 + nameWidth(rows) } = {},
) {
  const lines = new Map(rows.map((row) => [row, wrapped(row.name, MOST_NAME_WIDTH, 10, row.bold)]));
  const each = Math.max(height, ...[...lines.values()].map((own) => 4 + 11 * own.length));
  return inParts(rows, Math.max(1, Math.floor(PART_HEIGHT / each))).map((part) => {
    const foot = across.title ? 34 : 4;
    const up = { low: part.length - 0.5, high: -0.5, ticks: [] };
    const chart = new Chart(description, width, top + each * part.length + foot, [top, right, foot, left], across, up);
    chart.element.style.maxWidth = `${1.3 * width}px`;
    chart.rowHeight = each;
    part.forEach((row, at) =>
      lines.get(row).forEach((line, number, own) => {
        const y = chart.y(at) + 3.5 + 11 * (number - (own.length - 1) / 2);
        const kind = `end row${row.bold ? " bold" : ""}${row.open ? " link" : ""}`;
        chart.add("text", { class: kind, x: left - 6, y, click: () => row.open?.() }, line);
      }),
    );
    draw(chart, part);
    return chart;
  });
}

const nameWidth = (rows) =>
  Math.min(MOST_NAME_WIDTH, Math.max(...rows.map(({ name, bold }) => textWidth(name, 10, bold))));

// Every other row is shaded, to lead the eye from a name to its marks.
export function stripe(chart, rows) {
  for (let at = 1; at < rows.length; at += 2)
    chart.add("rect", {
      class: "band",
      x: chart.left,
      y: chart.y(at - 0.5),
      width: chart.right - chart.left,
      height: chart.rowHeight,
    });
}

// Each row has `cells`, which are {text, level}, and a level is from 0 to 1 on the colour scale that `scale` explains.
// Paper is narrower than the screen, so it has its own copy, with the columns in more parts.
export function heatMap(titles, columns, rows, scale) {
  const charts = (room) => {
    const left = 10 + nameWidth(rows);
    const least = 5 + Math.max(22, ...rows.map(({ cells }) => Math.max(...cells.map(({ text }) => textWidth(text)))));
    return inParts([...columns.keys()], Math.floor((room - left) / least)).flatMap((places) => {
      const cell = Math.min(46, (room - left - 2) / places.length);
      const names = places.map((at) => wrapped(columns[at], 150, 10));
      const top = 8 + Math.max(...names.flat().map((line) => textWidth(line)));
      const draw = (chart, part) => {
        names.forEach((lines, at) =>
          (lines.length > 2 ? [lines[0], fitted(lines.slice(1).join(" "), 150, 10)] : lines).forEach(
            (line, number, own) => {
              const x = chart.x(at) + 3.5 + 11 * (number - (own.length - 1) / 2);
              chart.add("text", { class: "column", transform: `translate(${x} ${top - 4}) rotate(-90)` }, line);
            },
          ),
        );
        part.forEach(({ cells }, row) =>
          places.forEach((column, at) => {
            const { text, level } = cells[column];
            const colour = blend(HEAT_COLOURS, level);
            chart.add("rect", {
              class: "cell",
              x: chart.x(at - 0.5),
              y: chart.y(row - 0.5),
              width: cell,
              height: chart.rowHeight,
              fill: `rgb(${colour})`,
            });
            chart.add(
              "text",
              { class: "on-colour", x: chart.x(at), y: chart.y(row) + 3.5, style: `fill:${inkOn(colour)}` },
              text,
            );
          }),
        );
        chart.key.push(rampKey(HEAT_COLOURS, scale));
      };
      const across = { low: -0.5, high: places.length - 0.5, ticks: [] };
      return rowCharts(titles[0], rows, across, draw, { width: left + cell * places.length + 2, top, right: 2 });
    });
  };
  const [screen, paper] = [
    ["on-screen", 1200],
    ["in-print", PAGE_WIDTH],
  ].map(([kind, room]) =>
    html(
      "div",
      { class: `heat-map ${kind}` },
      charts(room).map((chart) => chart.element),
    ),
  );
  return [legend(keyOf(screen), saveButtons(screen, titles)), screen, paper];
}
