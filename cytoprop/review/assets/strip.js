// The selected gate's figure in every sample, in the grid's order: outliers and the effect of a change at a glance.

import { html, percentText, svg } from "../../report/assets/page.js";
import { grid } from "./grid.js";
import { changed, doubtsOf, figureOf, isOpen, shiftOf, study, view } from "./study.js";

export const STRIP_HEIGHT = 46;
const [TITLE_WIDTH, LEFT, MARGIN] = [270, 52, 7];

export function strip(width) {
  const { name, path, parent } = study.gates[view.gate];
  const of = `% of ${study.gates[parent]?.name ?? "all events"}`;
  const title = html("div", { title: path.join(" › ") }, html("h1", {}, name), html("div", { class: "soft" }, of));
  return [title, view.order.length ? chart(width - TITLE_WIDTH) : html("p", {}, "No sample matches the search.")];
}

function chart(width) {
  const samples = view.order.map((place) => study.samples[place]);
  const figures = samples.map((sample) => figureOf(sample, view.gate));
  const values = figures.flatMap((figure) => [figure?.value, figure?.before]).filter((value) => value != null);
  const [low, high] = values.length ? [Math.min(...values), Math.max(...values)] : [null, null];
  const step = Math.min(60, (width - LEFT) / samples.length);
  const y = (value) =>
    STRIP_HEIGHT - MARGIN - (high > low ? (value - low) / (high - low) : 0.5) * (STRIP_HEIGHT - 2 * MARGIN);
  const first = grid.at - (grid.at % grid.perPage);
  const onPage = Math.min(grid.perPage, samples.length - first);

  const mark = (sample, at) => {
    const { value, before } = figures[at] ?? {};
    if (value == null) return null;
    const x = LEFT + (at + 0.5) * step;
    const kind = doubtsOf(sample, [view.gate]).length ? "doubted" : isOpen(sample, [view.gate]) ? "" : "settled";
    const chosen = sample.place === view.sample;
    return svg(
      "g",
      { class: kind, pointerdown: () => changed({ sample: sample.place, touched: true }) },
      svg("title", {}, `${sample.name}: ${percentText(value)}`),
      svg("rect", { class: chosen ? "chosen" : "", x: x - step / 2, width: step, height: STRIP_HEIGHT }),
      shiftOf(sample, view.gate) && before != null ? svg("path", { d: `M${x} ${y(before)}V${y(value)}` }) : null,
      svg("circle", { cx: x, cy: y(value), r: Math.max(1.6, Math.min(3.5, step / 2)) }),
    );
  };
  return svg(
    "svg",
    { width, height: STRIP_HEIGHT, role: "img", "aria-label": "The figure in every sample" },
    svg("rect", { class: "page", x: LEFT + first * step, width: onPage * step || 0, height: STRIP_HEIGHT, rx: 4 }),
    svg("text", { x: LEFT - 5, y: 11 }, percentText(high)),
    svg("text", { x: LEFT - 5, y: STRIP_HEIGHT - 3 }, percentText(low)),
    samples.map(mark),
  );
}
