// Keys to charts. An entry is {text, symbol}, and its symbol is SVG in a box of 24 by 14.

import { html, svg } from "./page.js";

export const channels = (colour) => [1, 3, 5].map((at) => Number.parseInt(colour.slice(at, at + 2), 16));

// Red, green and blue at a place from 0 to 1 along a list of colours.
export function blend(colours, place) {
  const at = Math.max(0, Math.min(0.9999, place)) * (colours.length - 1);
  const [from, to] = colours.slice(Math.floor(at)).map(channels);
  return from.map((each, channel) => Math.round(each + (at % 1) * (to[channel] - each)));
}

// A diamond is always a figure in doubt, and a triangle a flagged sample.
export function markPath(x, y, radius, shape) {
  const reach = 1.35 * radius;
  if (shape === "doubt") return `M${x - reach} ${y}l${reach} ${-reach} ${reach} ${reach} ${-reach} ${reach}Z`;
  if (shape === "flag") return `M${x} ${y - 1.1 * reach}l${reach} ${1.8 * reach}h${-2 * reach}Z`;
  return `M${x - radius} ${y}a${radius} ${radius} 0 1 0 ${2 * radius} 0a${radius} ${radius} 0 1 0 ${-2 * radius} 0`;
}

export const markStyle = (colour, shape) =>
  shape === "doubt" ? { class: "doubted-mark", stroke: colour } : { class: "mark", fill: colour };

export const pathKey = (kind, text, d = "M0 7H24") => ({ text, symbol: [svg("path", { class: kind, d })] });
export const areaKey = (kind, text) => pathKey(kind, text, "M0 0H24V14H0Z");
export const markKey = (colour, text, shape) => ({
  text,
  symbol: [svg("path", { ...markStyle(colour, shape), d: markPath(15, 7, 3.5, shape) })],
});
export const rampKey = (colours, text) => ({
  text,
  symbol: Array.from({ length: 12 }, (_, at) =>
    svg("rect", { x: 2 * at, y: 2, width: 2.3, height: 10, fill: `rgb(${blend(colours, at / 11)})` }),
  ),
});
export const DOUBT_KEY = markKey("#1c2430", "figure in doubt", "doubt");

// The entries of all the charts within `holder`, each once.
export const keyOf = (holder) => [
  ...new Map(
    [...holder.querySelectorAll("svg.chart")].flatMap((chart) => chart.key ?? []).map((entry) => [entry.text, entry]),
  ).values(),
];
export const symbolOf = ({ symbol = [] }) => symbol.map((part) => part.cloneNode(true));

export const legend = (entries, ...more) =>
  html(
    "div",
    { class: "legend" },
    entries.map((entry) =>
      html("span", {}, svg("svg", { viewBox: "0 0 24 14" }, symbolOf(entry)), html("bdi", {}, entry.text)),
    ),
    more,
  );

// The charts under their key.
export const keyed = (holder, ...more) => [legend(keyOf(holder), ...more), holder];
