// Tests between groups: each odds ratio with its interval, and each population's values.

import { Chart, linearAxis } from "./chart.js";
import { DATA } from "./data.js";
import { byId, html, percent, shorten, svg } from "./page.js";

const groupColour = (group) => DATA.palette[DATA.groups.indexOf(group) % DATA.palette.length];

function drawComparison() {
  byId("group-legend").append(
    ...DATA.groups
      .slice(DATA.groups.length > 2 ? 1 : Infinity)
      .map((group) =>
        html(
          "span",
          {},
          html("span", { class: "swatch", style: `background:${groupColour(group)}` }),
          html("bdi", {}, group),
        ),
      ),
  );
  drawRatios();
  const rank = (test) => (test.differs ? 0 : test.q ? 1 : 2);
  [...DATA.populations.entries()]
    .sort(([, a], [, b]) => rank(a) - rank(b))
    .forEach(([index, test]) => {
      const outcome = test.q ? `${test.differs ? "Differs" : "No difference shown"}, FDR ${test.q}` : "Not tested";
      const caption = html(
        "figcaption",
        {},
        html("bdi", {}, test.name),
        html("span", { class: test.differs ? "" : "soft" }, outcome),
      );
      byId("value-panels").append(html("figure", { id: `population-${index}` }, caption, valuesByGroup(test).element));
    });
}

function drawRatios() {
  const width = 260;
  const effects = DATA.populations.flatMap((test) => test.effects);
  // An interval that runs far past every effect is cut at the edge, so that it does not flatten the rest.
  const furthest = (values) => values.reduce((most, value) => Math.max(most, Math.abs(value)), Math.LN2);
  const reach =
    1.05 *
    Math.min(
      furthest(effects.flatMap(({ low, high }) => [low, high])),
      2 * furthest(effects.map((each) => each.effect)),
    );
  const x = (effect) => (width / 2) * (1 + Math.max(-1, Math.min(1, effect / reach)));
  const strip = (height, label, ...marks) =>
    svg("svg", { class: "chart", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label }, marks.flat());

  const step = [1.5, 2, 3, 5, 10, 100, 1000].find((ratio) => 3.3 * Math.log(ratio) > reach) ?? 1e6;
  const powers = [-3, -2, -1, 0, 1, 2, 3].filter((power) => Math.abs(power * Math.log(step)) < 0.9 * reach);
  byId("ratio-axis").append(
    strip(
      16,
      "Odds ratio",
      powers.map((power) =>
        svg(
          "text",
          { class: "middle", x: x(power * Math.log(step)), y: 11 },
          `${power < 0 ? "1/" : ""}${+(step ** Math.abs(power)).toPrecision(3)}`,
        ),
      ),
    ),
  );

  const height = 16 + 9 * (DATA.groups.length - 1);
  DATA.populations.forEach((test, index) => {
    const marks = test.effects.flatMap(({ group, effect, low, high }, place) => {
      const [y, colour] = [12.5 + 9 * place, groupColour(group)];
      return [
        svg("path", { stroke: colour, "stroke-width": 1.6, d: `M${x(low)} ${y}H${x(high)}` }),
        svg("circle", {
          cx: x(effect),
          cy: y,
          r: 3.4,
          stroke: colour,
          "stroke-width": 1.4,
          fill: test.differs ? colour : "#fff",
        }),
      ];
    });
    byId(`ratio-${index}`).append(
      strip(height, `Odds ratio of ${test.name}`, svg("path", { class: "zero", d: `M${x(0)} 0V${height}` }), marks),
    );
  });
}

function valuesByGroup(test) {
  // The samples of one donor keep one place within every group, so their lines do not cross by chance.
  const places = new Map();
  const points = DATA.samples
    .map((sample, index) => {
      const key = sample.pair ?? index;
      if (!places.has(key)) places.set(key, ((0.5 + 0.618 * places.size) % 1) - 0.5);
      const x = DATA.groups.indexOf(sample.group) + 0.3 * places.get(key);
      return { ...sample, x, y: 100 * test.values[index], value: test.values[index], flagged: sample.status !== "ok" };
    })
    .filter((point) => point.value != null);

  const top = points.reduce((most, point) => Math.max(most, point.y), 0) || 1;
  const ticks = DATA.groups.map((group, at) => ({
    at,
    label: shorten(group, Math.max(3, Math.floor(42 / DATA.groups.length))),
  }));
  const chart = new Chart(
    `${test.name} by group`,
    290,
    190,
    [6, 10, 22, 46],
    { low: -0.5, high: DATA.groups.length - 0.5, ticks },
    linearAxis(-0.04 * top, 1.07 * top, `% of ${(DATA.ofParent && test.parent) || "all events"}`),
  );
  for (const pair of new Set(points.map((point) => point.pair).filter((pair) => pair != null))) {
    const joined = points.filter((point) => point.pair === pair).sort((a, b) => a.x - b.x);
    chart.add("path", {
      class: "joined",
      d: `M${joined.map((point) => `${chart.x(point.x)} ${chart.y(point.y)}`).join("L")}`,
    });
  }
  DATA.groups.forEach((group, at) => {
    const mean = test.means[at];
    if (mean != null)
      chart.add("path", { class: "centre", d: `M${chart.x(at - 0.27)} ${chart.y(100 * mean)}H${chart.x(at + 0.27)}` });
    chart.marks(
      points.filter((point) => point.group === group),
      groupColour(group),
      points.length > 100 ? 2 : 3.4,
    );
  });
  chart.explain(points, ({ name, pair, value }) => [name, pair, `${percent(value)}%`].filter(Boolean));
  return chart;
}

drawComparison();
