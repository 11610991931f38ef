// One plot of a gating strategy, for the report and the editor: the parent's events under its gates.

import { linearAxis, markerAxis } from "./chart.js";
import { addDensity, addHistogram, placesOf } from "./density.js";
import { labelGates } from "./gate_labels.js";
import { DOUBT_KEY, pathKey } from "./key.js";
import { svg } from "./page.js";
import { eventChart, markOdd } from "./raster.js";

// `layout` and `own` are what gate_plots.py makes of the plot and of one sample on it. `labels` has for each gate
// {name, value, doubted, faint}. `source` is another sample's `own`; `backgate` is a picture of events, and
// `control` one or several.
// The chart also has `setGates(outlines, labels)`, `corners(gate)`, and an `overlay` for an editor's handles.
export function gatePlot(
  layout,
  own,
  { size = 240, heading = "", aside = "", labels = [], source, control, backgate, odd } = {},
) {
  const [across, up] = layout.axes.map((axis, side) => {
    const [low, high] = own.ends?.[side] ?? [axis.low, axis.high];
    return markerAxis({ ...axis, low, high });
  });
  const peak = { ...linearAxis(0, 100, "Events, % of peak", 5), high: 125 };
  const chart = eventChart(heading, aside, size, across, up ?? peak);
  // Labels lie beneath the dots, so that not even a stray event is hidden.
  const beneath = svg("g");
  const ink = (up ? addDensity : addHistogram)(chart, own, { source, control, backgate });
  chart.element.prepend(beneath);
  if (!own.events) chart.excuse("no events to show");
  if (own.odd && odd)
    markOdd(
      chart,
      placesOf(own.odd).map(([x, y]) => [x, up ? y : 0.012]),
    );

  const shapes = (outlines = []) =>
    outlines.map((outline, gate) => {
      const corners = outline?.flatMap((at, index) => (index % 2 ? [] : [[at / 1000, outline[index + 1] / 1000]]));
      return corners ? (up ? corners : rangeBar(corners, gate, outlines)) : null;
    });
  // An inner viewport cuts off a gate that runs past the axes.
  const [x, y, side] = [chart.left - 1, chart.top - 1, chart.right - chart.left + 2];
  const within = chart.add("svg", { x, y, width: side, height: side, viewBox: `${x} ${y} ${side} ${side}` });
  const tags = chart.add("g");
  const sources = shapes(source?.outlines);
  let [gates, faint] = [[], []];
  chart.overlay = chart.add("g", { class: "overlay" });
  chart.corners = (gate) => gates[gate];
  chart.setGates = (outlines, named) => {
    gates = shapes(outlines);
    faint = named?.map((label) => label.faint) ?? faint;
    const lines = {
      "source-gate": sources,
      "gate faint": gates.filter((_, gate) => faint[gate]),
      gate: gates.filter((_, gate) => !faint[gate]),
    };
    within.replaceChildren(
      ...Object.entries(lines).map(([kind, each]) =>
        svg("path", { class: kind, d: borders(chart, each.filter(Boolean)) }),
      ),
    );
    for (const layer of [beneath, tags]) layer.replaceChildren();
    if (named) labelGates(chart, { gates, sources, ink, ranges: !up }, named, beneath, tags);
  };
  chart.setGates(own.outlines, labels);
  if (gates.length) chart.key.push(pathKey("gate", "gate, with its % of the plot's events"));
  if (sources.length) chart.key.push(pathKey("source-gate", "the source's gate"));
  if (labels.some((label) => label.doubted)) chart.key.push(DOUBT_KEY);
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
