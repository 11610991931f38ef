// One plot of a gating strategy: the parent's events in pseudocolour, or as a histogram, under its gates.

const PSEUDOCOLOUR = (() => {
  const stops = ["#2a2fb5", "#1f78e0", "#14b8d4", "#2fc460", "#b9dc22", "#fdb515", "#f2651a", "#cf1717"].map(channels);
  return Array.from({ length: 64 }, (_, shade) => {
    const at = (shade / 64) * (stops.length - 1);
    const [from, to] = stops.slice(Math.floor(at));
    return pixel(...from.map((each, channel) => each + (at % 1) * (to[channel] - each)));
  });
})();
const COARSE = 16;

// `layout` is the plot as the source fixes it, `own` this sample's part of it, and `source` the source's, to draw beneath.
// `labels` has for each gate {name, value, doubted, faint}. With `withOdd`, odd events are marked.
function gatePlot(heading, aside, size, layout, own, source, labels, withOdd) {
  const [across, up] = layout.axes.map((axis, side) => {
    const [low, high] = own.ends?.[side] ?? [axis.low, axis.high];
    return markerAxis({ ...axis, low, high });
  });
  const chart = eventChart(
    heading,
    aside,
    size,
    across,
    up ?? { ...linearAxis(0, 125, "% of peak", 5), ticks: linearAxis(0, 100, "", 5).ticks },
  );
  const crowding = own.grid ? addDensity(chart, own) : addHistogram(chart, own, source);
  if (!own.events) chart.add("text", { class: "middle aside", x: chart.along(0.5), y: chart.above(0.5) }, "no events");
  const odd = [];
  if (own.odd && withOdd)
    eachCell(own.odd, (x, y) =>
      odd.push([((x + 0.5) * own.odd.step) / LEVELS, up ? ((y + 0.5) * own.odd.step) / LEVELS : 0.012]),
    );
  markOdd(chart, odd);

  const shapes = (plot) =>
    plot.outlines.map((outline, gate) => {
      const corners = outline?.flatMap((at, index) => (index % 2 ? [] : [[at / 1000, outline[index + 1] / 1000]]));
      return corners && (up ? corners : rangeBar(corners, gate, plot.outlines));
    });
  // An inner viewport cuts off a gate that runs past the axes.
  const [x, y, side] = [chart.left - 1, chart.top - 1, chart.right - chart.left + 2];
  const within = chart.add("svg", { x, y, width: side, height: side, viewBox: `${x} ${y} ${side} ${side}` });
  const gates = shapes(own);
  const lines = {
    "source-gate": source ? shapes(source) : [],
    "gate faint": gates.filter((_, gate) => labels[gate].faint),
    gate: gates.filter((_, gate) => !labels[gate].faint),
  };
  for (const [kind, outlines] of Object.entries(lines))
    within.append(svg("path", { class: kind, d: borders(chart, outlines.filter(Boolean)) }));
  labelGates(chart, gates, labels, crowding, !up);
  return chart;
}

// Without the sides that lie on the frame, which are open, and with a side that two gates share drawn once.
function borders(chart, outlines) {
  const drawn = new Set();
  let [path, pen] = ["", null];
  for (const corners of outlines) {
    corners.forEach((corner, at) => {
      const next = corners[(at + 1) % corners.length];
      const [from, to] = [corner, next].map(([x, y]) => `${chart.along(x)} ${chart.above(y)}`);
      const open = [0, 1].some((axis) => corner[axis] === next[axis] && [0, 1].includes(corner[axis]));
      if (open || drawn.has(`${to} ${from}`) || drawn.has(`${from} ${to}`)) return;
      drawn.add(`${from} ${to}`);
      path += `${pen === from ? "" : `M${from}`}L${to}`;
      pen = to;
    });
  }
  return path;
}

// Returns how crowded each cell of a coarse grid is, from 0 to 1, for labels to keep clear of.
function addDensity(chart, { grid, events }) {
  const side = Math.ceil(LEVELS / grid.step);
  const reach = Math.max(1, Math.round((events > 5000 ? 3 : events > 500 ? 5 : 8) / grid.step));
  const crowding = new Float32Array(COARSE * COARSE);
  let heights = new Float32Array(side * side);
  eachCell(grid, (x, y, count) => {
    // Events piled on an edge would otherwise take all the warm colours.
    heights[y * side + x] = x && y && x < side - 1 && y < side - 1 ? count : Math.sqrt(count);
    crowding[Math.floor((y * COARSE) / side) * COARSE + Math.floor((x * COARSE) / side)] += (COARSE / side) ** 2;
  });
  for (let pass = 0; pass < 4; pass++) heights = blurredAndTurned(heights, side, reach);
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
          PSEUDOCOLOUR[shade],
        );
      }
    });
  });
  return crowding;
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

function addHistogram(chart, own, source) {
  const curve = ({ histogram, events }) => {
    let heights = density(bytes(histogram));
    for (let pass = events > 5000 ? 4 : events > 500 ? 12 : 30; pass > 0; pass--) heights = smoothed(heights);
    const peak = Math.max(...heights) || 1;
    return heights.map((height) => (100 * height) / peak);
  };
  const heights = curve(own);
  addCurve(chart, "histogram", heights, true);
  // A rug shows the events that are too few to lift the curve.
  const rug = [...bytes(own.histogram)].map((root, bin) =>
    root && heights[bin] < 2 ? `M${chart.along((bin + 0.5) / LEVELS)} ${chart.bottom}v-5` : "",
  );
  chart.add("path", { class: "rug", d: rug.join("") });
  if (source) addCurve(chart, "source-histogram", curve(source));
  return Float32Array.from(
    { length: COARSE * COARSE },
    (_, cell) =>
      0.5 * (heights[((cell % COARSE) + 0.5) * (LEVELS / COARSE)] / 125 > Math.floor(cell / COARSE) / COARSE),
  );
}

// A range is a bar whose ends reach down to the axis. The ranges of one plot stand at different heights.
function rangeBar([[left], [right]], gate, all) {
  const height = 0.84 - (0.6 * gate) / Math.max(all.length, 4);
  return [
    [left, 0],
    [left, height],
    [right, height],
    [right, 0],
  ];
}
