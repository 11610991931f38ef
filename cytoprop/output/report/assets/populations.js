// Each population across the samples.

const MOST_NAMED_SAMPLES = 16;

function drawPopulations(keys, open) {
  const view = { column: DATA.columns.indexOf(DATA.groupBy), ofParent: false };
  const panels = byId("population-panels");
  panels.classList.toggle("wide", DATA.samples.length > 40);
  const draw = () => {
    const groups = groupSamples(view.column);
    panels.replaceChildren(...DATA.populations.map((population, index) =>
      populationPanel(index, keys.find((key) => key.name === population.name), groups, view.ofParent, open)));
    byId("median-key").style.display = view.column < 0 ? "none" : "";
  };
  const control = (label, options, chosen, change) =>
    byId("population-controls").append(html("label", {}, `${label} `, chooser(label, options, chosen, (choice) => {
      change(choice);
      draw();
    })));
  if (DATA.columns.length) {
    control("Group by", ["nothing", ...DATA.columns], view.column + 1, (choice) => (view.column = choice - 1));
  }
  if (DATA.populations.some((population) => population.parent != null)) {
    control("Percent of", ["all events", "parent gate"], 0, (choice) => (view.ofParent = choice === 1));
  }
  draw();
}

// Groups of the samples that have estimates, in the sheet's order. Without a column there is one, with no name.
function groupSamples(column) {
  const groups = new Map();
  for (const sample of DATA.samples.filter((each) => each.proportion.length).sort((a, b) => a.place - b.place)) {
    const name = column < 0 ? null : sample.covariates[column] || "(blank)";
    if (!groups.has(name)) groups.set(name, []);
    groups.get(name).push(sample);
  }
  let next = 0;
  return [...groups].map(([name, samples]) => ({ name, samples, start: (next += samples.length) - samples.length }));
}

function populationPanel(index, key, groups, wantsParent, open) {
  const population = DATA.populations[index];
  const parent = wantsParent && DATA.populations.find((each) => each.name === population.parent);
  const pointsOf = ({ samples, start }) =>
    samples.map((sample, offset) => ({
      sample,
      x: start + offset + 0.5,
      flagged: sample.status !== "ok",
      ...(parent ? { y: sample.ofParent[index] } : { y: sample.proportion[index], low: sample.low[index], high: sample.high[index] }),
    })).filter((point) => point.y != null).map((point) => ({ ...point, fraction: point.y, y: 100 * point.y }));
  const grouped = groups.map(pointsOf);
  const points = grouped.flat();
  const inSource = 100 * (parent ? population.source / parent.source || 0 : population.source);

  const count = groups.reduce((sum, group) => sum + group.samples.length, 0);
  const named = groups[0].name == null && count <= MOST_NAMED_SAMPLES;
  const width = DATA.samples.length > 40 ? 520 : 290;
  const overflows = (text, samples) => text?.length * 5.6 + 4 > (samples / count) * (width - 50);
  const slanted = named
    ? groups[0].samples.some(({ name }) => overflows(name, 1))
    : groups.some(({ name, samples }) => overflows(name, samples.length));
  const highest = points.reduce((most, point) => Math.max(most, point.y, 100 * (point.high ?? 0)), inSource) || 1;
  const chart = new Chart(`${population.name} in each sample`, width, slanted ? 208 : 176, [6, 6, slanted ? 64 : 32, 44],
    { low: 0, high: count, ticks: [], title: groups[0].name == null && !named ? `${whole(count)} samples, in the order given` : "" },
    linearAxis(-0.04 * highest, 1.08 * highest, parent ? `% of ${parent.name}` : "% of events", 6));

  if (named) groups[0].samples.forEach((sample, place) => labelBelow(chart, place + 0.5, sample.name, slanted));
  else if (groups[0].name != null) markGroups(chart, groups, slanted);
  chart.level(inSource, "dashed");
  const crowded = count > width / 6;
  chart.add("path", {
    class: "interval",
    "stroke-width": crowded ? 0.35 : 1,
    d: parent ? "" : points.map((point) => `M${chart.x(point.x)} ${chart.y(100 * point.low)}V${chart.y(100 * point.high)}`).join(""),
  });
  chart.marks(points, key?.colour ?? "#566070", crowded ? 1.7 : 3.2);
  groups.forEach(({ name, samples, start }, group) => {
    if (name == null || grouped[group].length < 2) return;
    const level = chart.y(median(grouped[group].map((point) => point.y)));
    chart.add("path", { class: "centre", d: `M${chart.x(start + 0.2)} ${level}H${chart.x(start + samples.length - 0.2)}` });
  });
  chart.explain(points, ({ sample, fraction, low, high }) =>
    [sample.name, `${percent(fraction)}%${parent ? "" : ` (${percent(low)} to ${percent(high)})`}`, ...sample.flags],
    (point) => open(point.sample));
  return html("figure", {}, html("figcaption", {}, key && swatch(key), html("bdi", {}, population.name)), chart.element);
}

function markGroups(chart, groups, slanted) {
  let lastLabel = -Infinity;
  groups.forEach(({ name, samples, start }, index) => {
    const [left, right] = [chart.x(start), chart.x(start + samples.length)];
    if (index % 2) chart.add("rect", { class: "band", x: left, y: chart.top, width: right - left, height: chart.bottom - chart.top });
    if ((left + right) / 2 - lastLabel < 13) return;
    lastLabel = (left + right) / 2;
    labelBelow(chart, start + samples.length / 2, name, slanted);
    if (!slanted) chart.add("text", { class: "middle", x: lastLabel, y: chart.bottom + 26 }, `n = ${samples.length}`);
  });
}

function labelBelow(chart, at, text, slanted) {
  const place = `translate(${chart.x(at) + (slanted ? 3 : 0)} ${chart.bottom + (slanted ? 9 : 14)})`;
  chart.add("text", { class: slanted ? "end" : "middle", transform: slanted ? `${place} rotate(-45)` : place },
    slanted ? shorten(text, 14) : text);
}
