// Tests between groups: each effect with its interval, and each population's values.

import { Chart, axisAround, fitted, linearAxis, textWidth } from "./chart.js";
import { DATA, colourOf } from "./data.js";
import { keyOf, keyed, legend, markKey, pathKey } from "./key.js";
import { byId, html, nameText } from "./page.js";
import { rowCharts, stripe } from "./rows.js";
import { chartPanel, saveButtons } from "./saving.js";

const { groups: GROUPS, measure: MEASURE, populations: TESTS } = DATA;
const MOST_NAMED_DONORS = 14;
const groupColour = (group) => colourOf(GROUPS.indexOf(group));

// An interval that runs far past every effect is cut at the edge, so that it does not flatten the rest.
function effectAxis(effects) {
  const furthest = (values) =>
    values.reduce((most, value) => Math.max(most, Math.abs(value)), MEASURE.ratio ? Math.LN2 : 1e-6);
  const reach =
    1.05 *
    Math.min(
      furthest(effects.flatMap(({ low, high }) => [low, high])),
      2 * furthest(effects.map((each) => each.effect)),
    );
  if (!MEASURE.ratio) return linearAxis(-reach, reach, `${MEASURE.effect} from ${GROUPS[0]}, ${MEASURE.unit}`, 8);
  const step = [1.5, 2, 3, 5, 10, 100, 1000].find((ratio) => 3.6 * Math.log(ratio) > reach) ?? 1e6;
  const ticks = [-3, -2, -1, 0, 1, 2, 3]
    .map((power) => ({
      at: power * Math.log(step),
      label: `${power < 0 ? "1/" : ""}${+(step ** Math.abs(power)).toPrecision(3)}`,
    }))
    .filter(({ at }) => Math.abs(at) < reach);
  return { low: -reach, high: reach, ticks, title: `${MEASURE.effect} over ${GROUPS[0]}, on a log scale` };
}

function drawEffects() {
  const factor = MEASURE.ratio ? 1 : MEASURE.factor;
  const scaled = ({ group, effect, low, high }) => ({
    group,
    effect: factor * effect,
    low: factor * low,
    high: factor * high,
  });
  const rows = TESTS.filter(({ q }) => q).map(({ label, differs, doubt, effects }) => ({
    name: label,
    bold: differs,
    doubt,
    effects: effects.map(scaled),
  }));
  if (!rows.length) return;
  const across = effectAxis(rows.flatMap((row) => row.effects));
  const draw = (chart, part) => {
    const x = (effect) => chart.x(Math.max(across.low, Math.min(across.high, effect)));
    stripe(chart, part);
    chart.add("path", { class: "zero", d: `M${x(0)} ${chart.top}V${chart.bottom}` });
    chart.key.push(...GROUPS.slice(1).map((group) => markKey(groupColour(group), `${group}, with its 95% interval`)));
    part.forEach(({ effects, doubt }, row) =>
      effects.forEach(({ group, effect, low, high }, lane) => {
        const y = row + 0.8 * ((lane + 0.5) / effects.length - 0.5);
        chart.add("path", {
          stroke: groupColour(group),
          "stroke-width": 1.4,
          d: `M${x(low)} ${chart.y(y)}H${x(high)}`,
        });
        chart.marks([{ x: effect, y, shape: doubt ? "doubt" : undefined }], groupColour(group), 3);
      }),
    );
  };
  const holder = html(
    "div",
    {},
    rowCharts(MEASURE.effect, rows, across, draw, { height: 7 + 9 * (GROUPS.length - 1) }).map(
      (chart) => chart.element,
    ),
  );
  const titles = [DATA.heading, `${DATA.description} Names in bold have a false discovery rate under 5%.`];
  byId("effects").append(...keyed(holder, saveButtons(holder, titles)));
}

function valuesByGroup(test) {
  // The samples of one donor keep one place within every group, so their lines do not cross by chance.
  const unit = (sample) => sample.pair ?? sample.name;
  const units = (group) => [
    ...new Set(DATA.samples.filter((sample) => DATA.paired || sample.group === group).map(unit)),
  ];
  const places = GROUPS.map(units);
  const points = DATA.samples.flatMap((sample, index) => {
    const at = GROUPS.indexOf(sample.group);
    const x = at + (DATA.paired ? 0.3 : 0.6) * ((places[at].indexOf(unit(sample)) + 0.5) / places[at].length - 0.5);
    return test.values[index] == null
      ? []
      : [{ ...sample, x, y: MEASURE.factor * test.values[index], shape: sample.status === "ok" ? undefined : "flag" }];
  });
  const donors = [...new Set(points.map((point) => point.pair))].filter((pair) => pair != null);
  const named = donors.length <= MOST_NAMED_DONORS ? donors : [];
  const right = 8 + (named.length && 8 + Math.min(70, Math.max(...named.map((donor) => textWidth(donor, 9.5)))));
  const room = (310 - 48 - right) / GROUPS.length - 3;
  const slanted = GROUPS.some((group) => textWidth(group) > room);
  const below = test.groups.map(({ name, n }) =>
    slanted ? [`${fitted(name, 90, 10)} (n = ${n})`] : [name, `n = ${n}`],
  );
  const foot = slanted ? 16 + 0.91 * Math.max(...below.map(([text]) => textWidth(text))) : 32;
  const up = axisAround(
    points.map((point) => point.y),
    MEASURE.unit.replace("parent", () => test.parent ?? "all events") + (test.marker && ` of ${test.marker}`),
  );
  const chart = new Chart(
    `${test.label} by group`,
    310,
    168 + foot,
    [6, right, foot, 48],
    { low: -0.5, high: GROUPS.length - 0.5, ticks: [] },
    points.length ? up : { ...up, ticks: [] },
  );
  if (!points.length) chart.excuse(`No sample has a value: ${test.doubt}.`);
  if (up.low < 0 && points.some(({ y }) => y < 0)) chart.level(0, "zero");
  const ends = donors.map((donor) => {
    const joined = points.filter((point) => point.pair === donor).sort((a, b) => a.x - b.x || a.y - b.y);
    chart.add("path", { class: "joined", d: `M${joined.map(({ x, y }) => `${chart.x(x)} ${chart.y(y)}`).join("L")}` });
    return joined.at(-1);
  });
  if (donors.length) chart.key.push(pathKey("joined", `one ${DATA.pair}`));
  if (named.length) nameDonors(chart, ends);
  GROUPS.forEach((group, at) => {
    const [mean, x] = [test.means[at], chart.x(at)];
    if (slanted)
      chart.add(
        "text",
        { class: "end below", transform: `translate(${x + 3} ${chart.bottom + 9}) rotate(-65)` },
        below[at],
      );
    else
      below[at].forEach((text, row) =>
        chart.add("text", { class: "middle below", x, y: chart.bottom + 14 + 12 * row }, text),
      );
    if (mean != null)
      chart.add("path", {
        class: "centre",
        d: `M${chart.x(at - 0.32)} ${chart.y(MEASURE.factor * mean)}H${chart.x(at + 0.32)}`,
      });
    chart.key.unshift(markKey(groupColour(GROUPS.at(-1 - at)), GROUPS.at(-1 - at)));
    chart.marks(
      points.filter((point) => point.group === group),
      groupColour(group),
      points.length > 100 ? 2 : 3.4,
    );
  });
  chart.key.push(pathKey("centre", "group mean"));
  chart.explain(points, ({ name, pair, y, flags }) =>
    [name, pair, `${+y.toPrecision(3)} (${MEASURE.unit})`, ...flags].filter(Boolean),
  );
  return chart;
}

// Names stand at the right, as near to the height of their donor's last sample as they can without touching.
function nameDonors(chart, ends) {
  const ordered = [...ends].sort((a, b) => b.y - a.y);
  let last = chart.top - 7;
  ordered.forEach(({ x, y, pair }, at) => {
    last = Math.min(Math.max(chart.y(y), last + 11), chart.bottom - 4 - 11 * (ordered.length - 1 - at));
    chart.add("path", {
      class: "leader",
      d: `M${chart.x(x)} ${chart.y(y)}H${chart.right - 6}L${chart.right + 6} ${last}`,
    });
    chart.add("text", { class: "aside donor", x: chart.right + 8, y: last + 3.3 }, fitted(pair, 70, 9.5));
  });
}

function drawValues() {
  const rank = (test) => (test.differs ? 0 : test.q ? 1 : 2);
  for (const [index, test] of [...TESTS.entries()].sort(([, a], [, b]) => rank(a) - rank(b))) {
    const outcome = test.q ? `${test.differs ? "Differs" : "No difference shown"}, FDR ${test.q}` : "";
    const doubt = test.doubt && `${test.q ? "◇ " : ""}${test.doubt}`;
    const caption = [
      nameText(test.label),
      html("small", { class: test.differs ? "" : "soft" }, outcome),
      html("small", { class: "doubt" }, doubt),
    ];
    const panel = chartPanel(
      caption,
      [`${test.label}, by ${DATA.by}`, outcome && `${outcome} (p ${test.p}).`, doubt],
      valuesByGroup(test),
    );
    byId("value-panels").append(Object.assign(panel, { id: `population-${index}` }));
  }
  byId("value-panels").before(legend(keyOf(byId("value-panels"))));
}

drawEffects();
drawValues();
