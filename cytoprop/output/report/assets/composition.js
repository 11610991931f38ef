// A stacked bar in each row of the composition table.

function drawComposition(gates) {
  const parents = new Set(DATA.populations.map((population) => population.parent));
  const keys = gates.map((key) => (parents.has(key.name) ? { ...key, name: `rest of ${key.name}` } : key));
  const section = byId("composition");
  section.querySelector(".scroll").before(legend(keys));
  for (const cell of section.querySelectorAll("td.bar")) {
    const { shares } = cell.dataset.sample ? DATA.samples[cell.dataset.sample].preview : DATA.source;
    cell.append(stackedBar(shares, keys));
  }
  byId("find-sample")?.addEventListener("input", ({ target }) => {
    for (const row of section.querySelectorAll("tr[data-words]")) {
      row.hidden = !row.dataset.words.toLowerCase().includes(target.value.toLowerCase());
    }
  });
}

function stackedBar(shares, keys) {
  const bar = svg("svg", { role: "img", "aria-label": "Share of each population" });
  let start = 0;
  shares.forEach((share, label) => {
    const { colour, ink, number } = keys[label];
    if (share > 0) {
      bar.append(svg("rect", { x: `${100 * start}%`, width: `${100 * share}%`, height: "100%", fill: colour, "data-label": label }));
    }
    if (share > 0.03) bar.append(svg("text", { x: `${100 * (start + share / 2)}%`, y: "50%", dy: 4, fill: ink }, number));
    start += share;
  });
  addTooltip(bar, ({ target: { dataset } }) => dataset.label && [keys[dataset.label].name, `${percent(shares[dataset.label])}%`]);
  return bar;
}
