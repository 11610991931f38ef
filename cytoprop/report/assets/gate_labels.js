// The names and frequencies of gates. Each goes where it covers no border and next to no events. If there is no such
// place, it is listed beneath the plot, under a letter that marks the gate.

import { fitted, textWidth, wrapped } from "./chart.js";
import { COARSE, coarseCell } from "./density.js";
import { svg } from "./page.js";

const LABEL_SIZE = 9.5;
const LINE = 11;
const MOST_INK = 0.012;
const NEAR = 0.05; // How far outside its gate a label may stand, as a fraction of the axis.
const LETTERS = "abcdefghijklmnopqrstuvwxyz";

function encloses(corners, [x, y]) {
  return corners.reduce((inside, [x0, y0], at) => {
    const [x1, y1] = corners[(at + 1) % corners.length];
    return inside !== (y0 > y !== y1 > y && x < x0 + ((y - y0) * (x1 - x0)) / (y1 - y0));
  }, false);
}

// The cells that the outlines pass through.
function traced(outlines) {
  const cells = new Float32Array(COARSE * COARSE);
  for (const corners of outlines.filter(Boolean)) {
    corners.forEach(([x0, y0], at) => {
      const [x1, y1] = corners[(at + 1) % corners.length];
      const steps = Math.ceil(3 * COARSE * Math.hypot(x1 - x0, y1 - y0));
      for (let step = 0; step < steps; step++) {
        const [x, y] = [x0 + ((x1 - x0) * step) / steps, y0 + ((y1 - y0) * step) / steps];
        if (x >= 0 && x <= 1 && y >= 0 && y <= 1) cells[coarseCell(x, y)] = 1;
      }
    });
  }
  return cells;
}

// A function that sums the cells of any box at once.
function summed(cells) {
  const side = COARSE + 1;
  const sums = new Float32Array(side * side);
  for (let row = 0; row < COARSE; row++)
    for (let column = 0, sum = 0; column < COARSE; column++) {
      sum += Math.min(1, cells[row * COARSE + column]);
      sums[(row + 1) * side + column + 1] = sums[row * side + column + 1] + sum;
    }
  const at = (x, y) => sums[Math.max(0, Math.min(COARSE, y)) * side + Math.max(0, Math.min(COARSE, x))];
  return (x, y, width, height) => at(x + width, y + height) - at(x, y + height) - at(x + width, y) + at(x, y);
}

const bounds = (corners) =>
  [0, 1].map((axis) =>
    [Math.min, Math.max].map((end) => Math.max(0, Math.min(1, end(...corners.map((corner) => corner[axis]))))),
  );

// The best box of this size for a gate, in cells, or nothing. It is within the gate, or else beside it and in no other.
function clearBox({ gates, inked, taken, ranges }, gate, [width, height], mostInk) {
  const [own, outline] = [gates[gate], summed(traced([gates[gate]]))];
  const margin = Math.round(NEAR * COARSE);
  const extent = bounds(own);
  const [[left, right], [bottom, top]] = extent;
  const area = (corners) => bounds(corners).reduce((product, [low, high]) => product * (high - low), 1);
  const smaller = gates.filter((other) => other && area(other) < area(own));
  // Over a range's bar, in a quadrant's outer corner, and otherwise at the top of the gate.
  const edge = (low, high, usual) => (low > 0 === high < 1 ? usual : +(low > 0));
  const aim = ranges
    ? [(left + right) / 2, top + 0.1]
    : [edge(left, right, (left + right) / 2), edge(bottom, top, top)];
  let best = null;
  for (let y = 1; y + height < COARSE; y++)
    for (let x = 1; x + width < COARSE; x++) {
      const ink = inked(x, y, width, height) / (width * height);
      if (ink > mostInk || taken(x, y, width, height)) continue;
      const middle = [(x + width / 2) / COARSE, (y + height / 2) / COARSE];
      let cost = (mostInk < 1 ? 60 : 10) * ink + Math.hypot(middle[0] - aim[0], middle[1] - aim[1]);
      if (best && cost >= best.cost) continue;
      if (!encloses(own, middle)) {
        if (!outline(x - margin, y - margin, width + 2 * margin, height + 2 * margin)) continue;
        if (!extent.some(([low, high], axis) => low < middle[axis] && middle[axis] < high)) continue;
        if (gates.some((other) => other && encloses(other, middle))) continue;
        cost += ranges ? 0 : 0.25;
      }
      // It would seem to name that other gate.
      if (smaller.some((other) => encloses(other, middle))) cost += 1;
      if (!best || cost < best.cost) best = { x, y, width, height, cost };
    }
  return best;
}

// Labels go into `beneath`, which lies under the dots, and letters into `above`.
export function labelGates(chart, { gates, sources, ink, ranges }, labels, beneath, above) {
  const side = chart.right - chart.left;
  const [used, inked] = [traced([...gates, ...sources]), summed(ink)];
  // Returns the middle of the box's top.
  const claim = (gate, sizes, mostInk) => {
    const cells = sizes.map((size) => Math.ceil((size * COARSE) / side));
    const box = clearBox({ gates, inked, taken: summed(used), ranges }, gate, cells, mostInk);
    if (!box) return null;
    for (let row = box.y; row < box.y + box.height; row++)
      used.fill(1, row * COARSE + box.x, row * COARSE + box.x + box.width);
    return [chart.along((box.x + box.width / 2) / COARSE), chart.above((box.y + box.height) / COARSE)];
  };
  let listed = 0;
  labels.forEach(({ name, value, doubted, faint }, gate) => {
    if (!gates[gate] || (faint && labels.length > 6)) return;
    const [kind, figure] = [`gate-label${faint ? " faint" : ""}`, `${doubted ? "◇ " : ""}${value}`];
    const figureWidth = textWidth(figure, LABEL_SIZE, true);
    for (const room of [0.7 * side, 0.42 * side, 0.28 * side]) {
      const lines = wrapped(name, room, LABEL_SIZE);
      if (lines.length > 3 || lines.some((line) => line.includes("…"))) break;
      const width = 2 + Math.max(figureWidth, ...lines.map((line) => textWidth(line, LABEL_SIZE)));
      const place = claim(gate, [width, LINE * (lines.length + 1)], MOST_INK);
      if (!place) continue;
      const line = (text, row) =>
        svg("tspan", { x: place[0], y: place[1] + 9 + LINE * row, class: row < lines.length ? "" : "value" }, text);
      beneath.append(svg("text", { class: `${kind} middle` }, [...lines, figure].map(line)));
      return;
    }
    const tag = labels.length > 1 && claim(gate, [7, 9], 1);
    const letter = tag ? `${LETTERS[gate] ?? gate + 1}` : "";
    if (tag) above.append(svg("text", { class: "number", x: tag[0], y: tag[1] + 7.5 }, letter));
    const text = fitted(name, chart.width - 32 - figureWidth, LABEL_SIZE);
    beneath.append(
      svg(
        "text",
        {
          class: `${kind} middle`,
          x: chart.width / 2 + (textWidth(text) < 0.55 * side ? 17 : 0),
          y: chart.height + 8 + LINE * listed++,
        },
        tag ? svg("tspan", { class: "value" }, `${letter} `) : null,
        `${text} `,
        svg("tspan", { class: "value" }, figure),
      ),
    );
  });
  chart.extend(listed && LINE * listed + 2);
}
