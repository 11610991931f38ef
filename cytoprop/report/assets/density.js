// A picture of events from gate_plots.py, in pseudocolour or as a histogram, with others overlaid.
// Each returns its ink: the share of each cell of a coarse grid that is covered, for labels to keep clear of.

import { blend, channels, markKey, pathKey, rampKey } from "./key.js";
import { LEVELS, addCurve, addDots, bytes, density, eachCell, pixel, scatterer, smoothed } from "./raster.js";

export const COARSE = 64;
const DENSITY_COLOURS = ["#2a2fb5", "#1f78e0", "#14b8d4", "#2fc460", "#b9dc22", "#fdb515", "#f2651a", "#cf1717"];
const BACKGATED = "#d7191c";
const CONTOURS = [0.5, 0.9, 0.99];

const shades = (colours) => Array.from({ length: 64 }, (_, shade) => pixel(...blend(colours, shade / 63)));
const [PSEUDOCOLOUR, GREYS] = [DENSITY_COLOURS, ["#d0d3d8", "#7c828c"]].map(shades);
export const coarseCell = (x, y) =>
  [y, x]
    .map((at) => Math.max(0, Math.min(COARSE - 1, Math.floor(at * COARSE))))
    .reduce((row, column) => row * COARSE + column);

// The middle of each cell that has events, in fractions of the axes.
export function placesOf(grid) {
  const places = [];
  eachCell(grid, (...cell) => places.push(cell.slice(0, 2).map((at) => ((at + 0.5) * grid.step) / LEVELS)));
  return places;
}

function smoothGrid({ grid, events }, widening = 1) {
  const side = Math.ceil(LEVELS / grid.step);
  const reach = Math.max(1, Math.round((widening * (events > 5000 ? 3 : events > 500 ? 5 : 8)) / grid.step));
  let heights = new Float32Array(side * side);
  eachCell(grid, (x, y, count) => {
    // Events piled on an edge would otherwise take all the warm colours.
    heights[y * side + x] = x && y && x < side - 1 && y < side - 1 ? count : Math.sqrt(count);
  });
  for (let pass = 0; pass < 4; pass++) heights = blurredAndTurned(heights, side, reach);
  return { heights, side, reach };
}

// Sums along each row, written as a column, so that two passes blur both ways.
function blurredAndTurned(heights, side, reach) {
  const sums = new Float32Array(heights.length);
  for (let row = 0; row < side; row++) {
    for (let at = -reach, sum = 0; at < side; at++) {
      if (at + reach < side) sum += heights[row * side + at + reach];
      if (at > reach) sum -= heights[row * side + at - reach - 1];
      if (at >= 0) sums[at * side + row] = Math.max(sum, 0);
    }
  }
  return sums;
}

export function addDensity(chart, own, { control, backgate }) {
  const { grid, events } = own;
  const { heights, side, reach } = smoothGrid(own);
  // A handful of events stays blue, however they huddle.
  const peak = heights.reduce((most, height) => Math.max(most, height), 12 * (2 * reach + 1) ** 2);
  // Lone events are drawn larger, or a rare population would fade away.
  const [width, lone] = [events < 300 ? 0.0115 : events < 3000 ? 0.0078 : 0.0052, 0.0078].map(
    (size) => size * (chart.width > 300 ? 0.7 : 1),
  );
  const filling = Math.ceil(3 * (grid.step / LEVELS / width) ** 2) + 1;
  const heightAt = (x, y) => {
    const [left, low] = [x, y].map((at) => Math.max(0, Math.min(side - 1.001, at - 0.5)));
    const [at, right, high] = [Math.floor(low) * side + Math.floor(left), left % 1, low % 1];
    const along = (start) => heights[start] + right * (heights[start + 1] - heights[start]);
    return along(at) + high * (along(at + side) - along(at));
  };
  const colours = backgate ? GREYS : PSEUDOCOLOUR;
  addDots(chart, (dot) => {
    const scatter = scatterer();
    eachCell(grid, (column, row, count) => {
      for (let left = Math.min(count, filling); left > 0; left--) {
        const [x, y] = [column + scatter(), row + scatter()];
        const shade = Math.floor(
          63.9 * ((grid.step > 2 ? heightAt(x, y) : heights[row * side + column]) / peak) ** 0.6,
        );
        dot(
          (x * grid.step) / LEVELS,
          (y * grid.step) / LEVELS,
          shade < 4 ? Math.max(width, lone) : width,
          colours[shade],
        );
      }
    });
    const red = pixel(...channels(BACKGATED));
    for (const [x, y] of backgate ? placesOf(backgate.grid) : [])
      dot(x, y, backgate.events < 300 ? 1.5 * lone : lone, red);
  });
  chart.key.push(
    backgate ? markKey(BACKGATED, "backgated events") : rampKey(DENSITY_COLOURS, "events, sparse to dense"),
  );
  const ink = new Float32Array(COARSE * COARSE);
  // A coarse grid's cell spans several of the ink's.
  const scatter = scatterer();
  eachCell(grid, (x, y, count) => {
    for (let left = Math.min(count, filling); left > 0; left--)
      ink[coarseCell((x + scatter()) / side, (y + scatter()) / side)] += (lone * COARSE) ** 2;
  });
  for (const each of [control].flat()) if (each?.events) addContours(chart, each, ink);
  return ink;
}

// Lines around the densest half, nine tenths and 99% of the events, by marching squares.
function addContours(chart, picture, ink) {
  const { heights, side } = smoothGrid(picture, 1.4);
  const ordered = heights.slice().sort().reverse();
  const total = ordered.reduce((sum, height) => sum + height);
  const square = [
    [0, 0],
    [1, 0],
    [1, 1],
    [0, 1],
  ];
  let path = "";
  for (const share of CONTOURS) {
    let [rank, held] = [0, 0];
    while (held < share * total) held += ordered[rank++];
    const level = ordered[rank - 1];
    for (let cell = 0; cell < side * (side - 1); cell++) {
      const above = [cell, cell + 1, cell + side + 1, cell + side].map((at) => heights[at] - level);
      if (cell % side === side - 1 || above.every((each) => each < 0 === above[0] < 0)) continue;
      let crossings = 0;
      square.forEach((from, at) => {
        const [next, start] = [(at + 1) % 4, [cell % side, Math.floor(cell / side)]];
        if (above[at] < 0 === above[next] < 0) return;
        const part = above[at] / (above[at] - above[next]);
        const [x, y] = start.map(
          (low, axis) => (low + 0.5 + from[axis] + part * (square[next][axis] - from[axis])) / side,
        );
        path += `${crossings++ % 2 ? "L" : "M"}${chart.along(x)} ${chart.above(y)}`;
        ink[coarseCell(x, y)] = 1;
      });
    }
  }
  chart.add("path", { class: "control", d: path });
  chart.key.push(pathKey("control", "control, around some 50, 90 and 99% of its events"));
}

export function addHistogram(chart, own, { source, control, backgate }) {
  const ink = new Float32Array(COARSE * COARSE);
  const draw = (kind, { histogram, events }) => {
    let heights = density(bytes(histogram));
    for (let pass = events > 5000 ? 4 : events > 500 ? 12 : 30; pass > 0; pass--) heights = smoothed(heights);
    const peak = Math.max(...heights) || 1;
    heights = heights.map((height) => (100 * height) / peak);
    addCurve(chart, kind, heights, kind === "histogram");
    heights.forEach((height, bin) => {
      for (let y = 0; y <= height / chart.up.high + 0.01; y += 1 / COARSE) ink[coarseCell(bin / LEVELS, y)] = 1;
    });
    return heights;
  };
  const heights = draw("histogram", own);
  // A rug shows the events that are too few to lift the curve.
  const rug = [...bytes(own.histogram)].map((root, bin) =>
    root && heights[bin] < 2 ? `M${chart.along((bin + 0.5) / LEVELS)} ${chart.bottom}v-5` : "",
  );
  chart.add("path", { class: "rug", d: rug.join("") });
  for (const [kind, picture, text] of [
    ["source-histogram", source, "the source's events"],
    ...[control].flat().map((each) => ["control-histogram", each, "control"]),
    ["backgated", backgate, "backgated events"],
  ]) {
    if (!picture?.histogram) continue;
    draw(kind, picture);
    chart.key.push(pathKey(kind, text));
  }
  return ink;
}
