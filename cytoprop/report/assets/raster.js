// Events as a picture within a chart, and the decoding of what packing.py wrote.

import { Chart, fitted, textWidth } from "./chart.js";
import { pathKey } from "./key.js";
import { svg } from "./page.js";

export const LEVELS = 256;
const CELL_COUNTS = [0, 1, 2, 3, 4, 6, 9, 14, 22, 36, 60, 110, 220, 500, 1400, 5000];

export function bytes(text) {
  const letters = atob(text);
  const found = new Uint8Array(letters.length);
  for (let at = 0; at < letters.length; at++) found[at] = letters.charCodeAt(at);
  return found;
}

// Calls `visit` with the column, row and count of each cell that has events.
export function eachCell({ step, cells }, visit) {
  const side = Math.ceil(LEVELS / step);
  let cell = -1;
  for (const byte of bytes(cells)) {
    cell += ((byte >> 4) + 1) * (byte & 15 ? 1 : 16);
    if (byte & 15) visit(cell % side, Math.floor(cell / side), CELL_COUNTS[byte & 15]);
  }
}

// The same numbers from 0 to 1 at every drawing, so that a saved plot is the one on the screen.
export function scatterer() {
  let seed = 1;
  return () => (seed = (seed * 48271) % 2147483647) / 2147483647;
}

export const pixel = (red, green, blue) => new Uint32Array(Uint8Array.of(red, green, blue, 255).buffer)[0];

// A square plot, with a heading at its top left and an aside at its top right.
export function eventChart(heading, aside, size, across, up) {
  const chart = new Chart(
    `${heading}: ${up.title} against ${across.title}`,
    size,
    size + 1,
    [20, 9, 34, 44],
    across,
    up,
  );
  const room = chart.right - 8 - textWidth(aside, 9.5);
  const x = textWidth(heading, 11, true) > room - chart.left ? 2 : chart.left;
  chart.add("text", { class: "heading", x, y: 13 }, fitted(heading, room, 11, true));
  chart.add("text", { class: "end aside", x: chart.right, y: 13 }, aside);
  return chart;
}

// `paint` is given dot(x, y, width, pixel), in fractions of the axes. The picture can be painted again at any size.
export function addDots(chart, paint) {
  const image = svg("image", {
    x: chart.left,
    y: chart.top,
    width: chart.right - chart.left,
    height: chart.bottom - chart.top,
  });
  image.picture = (side) => {
    const picture = new ImageData(side, side);
    const pixels = new Uint32Array(picture.data.buffer);
    paint((x, y, width, colour) => {
      const size = Math.max(1, Math.round(width * side));
      const corner = (at) => Math.max(0, Math.min(side - size, Math.round(at * side - size / 2)));
      const [left, top] = [corner(x), corner(1 - y)];
      for (let row = top; row < top + size; row++)
        for (let at = row * side + left, end = at + size; at < end; at++) pixels[at] = colour;
    });
    const canvas = Object.assign(document.createElement("canvas"), { width: side, height: side });
    canvas.getContext("2d", { willReadFrequently: true }).putImageData(picture, 0, 0);
    return canvas.toDataURL();
  };
  image.setAttribute("href", image.picture(chart.width > 300 ? 768 : 384));
  chart.element.prepend(image);
}

// Odd events are crosses, which tell in black and white too. They keep apart, so that the cloud shows between them.
export function markOdd(chart, places) {
  const marked = [];
  for (const [x, y] of places)
    if (marked.every((other) => Math.hypot(other[0] - x, other[1] - y) > 0.04)) marked.push([x, y]);
  if (!marked.length) return;
  const cross = ([x, y]) => `M${chart.along(x) - 2} ${chart.above(y) - 2}l4 4m0 -4l-4 4`;
  chart.add("path", { class: "odd", d: marked.map(cross).join("") });
  chart.key.push(pathKey("odd", "where events are unlike the source's", "M9 4l6 6m0-6l-6 6"));
}

// `heights` are evenly spread along the axis.
export function addCurve(chart, kind, heights, filled) {
  const line = heights
    .map((height, bin) => `${chart.along((bin + 0.5) / heights.length)} ${chart.y(height)}`)
    .join("L");
  const foot = (at) => `${chart.along(at / heights.length)} ${chart.bottom}`;
  chart.add("path", { class: kind, d: filled ? `M${foot(0.5)}L${line}L${foot(heights.length - 0.5)}Z` : `M${line}` });
}

// The share of events in each bin, from the square roots that a histogram is kept as.
export function density(roots) {
  const counts = Array.from(roots, (root) => root * root);
  const total = counts.reduce((sum, count) => sum + count) || 1;
  return counts.map((count) => count / total);
}

export const smoothed = (curve) =>
  curve.map((height, bin) => ((curve[bin - 1] ?? height) + 2 * height + (curve[bin + 1] ?? height)) / 4);
