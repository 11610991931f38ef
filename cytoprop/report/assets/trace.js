// An acquisition against time: its event rate and the markers that moved most, with the stretches left out.

import { Chart, linearAxis } from "./chart.js";
import { areaKey, pathKey } from "./key.js";
import { median } from "./page.js";

export function traceCharts({ times, rates, levels, left_out: leftOut }) {
  const across = linearAxis(times[0], times.at(-1), "Time (s)", 6);
  const draw = (title, values, low, high) => {
    const chart = new Chart(
      `${title} against time`,
      290,
      150,
      [6, 10, 34, 48],
      across,
      linearAxis(low, high, title, 4),
    );
    for (const [start, stop] of leftOut) {
      const x = chart.x(start);
      chart.add("rect", {
        class: "left-out",
        x,
        y: chart.top,
        width: Math.max(1, chart.x(stop) - x),
        height: chart.bottom - chart.top,
      });
    }
    chart.key.push(
      pathKey("after", "the event rate, or the mean of one of the markers that changed most, on its transformed scale"),
    );
    if (leftOut.length) chart.key.push(areaKey("left-out", "left out as unstable"));
    const steps = values.map(
      (value, bin) => `${bin ? "V" : `M${chart.left} `}${chart.y(value)}H${chart.x(times[bin + 1])}`,
    );
    chart.add("path", { class: "after", d: steps.join("") });
    return chart.element;
  };
  return [
    draw("Events a second", rates, 0, 1.15 * Math.max(...rates) || 1),
    ...Object.entries(levels).map(([marker, values]) => {
      // An axis that is never very narrow, so that a steady signal looks steady.
      const [least, most] = [Math.min(...values), Math.max(...values)];
      const margin = Math.max(0.1 * (most - least), 0.2 * Math.abs(median(values)), 0.2);
      return draw(`Mean ${marker}`, values, least - margin, most + margin);
    }),
  ];
}
