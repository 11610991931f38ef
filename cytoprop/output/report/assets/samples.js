// The evidence for each sample, drawn a few samples at a time so that a large study stays light.

const SAMPLES_PER_PAGE = 12;

// Returns a function that brings a sample into view.
function drawSamples(plots) {
  const samples = DATA.samples.filter((sample) => sample.preview);
  const pages = Math.ceil(samples.length / SAMPLES_PER_PAGE);
  const cards = byId("sample-cards");
  let page = null;

  const turnTo = (wanted) => {
    if (wanted === page) return;
    page = wanted;
    const first = page * SAMPLES_PER_PAGE;
    plots.grids = [];
    cards.replaceChildren(...samples.slice(first, first + SAMPLES_PER_PAGE).map((sample) => sampleCard(sample, plots)));
    if (pages === 1) return;
    byId("sample-range").textContent = `Samples ${first + 1} to ${first + cards.children.length} of ${whole(samples.length)}.`;
    for (const pager of document.querySelectorAll(".pager")) {
      const step = (text, to) => Object.assign(html("button", { click: () => {
        turnTo(to);
        byId("samples").scrollIntoView();
      } }, text), { disabled: to < 0 || to >= pages });
      pager.replaceChildren(step("← Previous", page - 1), `Page ${page + 1} of ${pages}`, step("Next →", page + 1));
    }
  };
  const open = (sample) => {
    const index = samples.indexOf(sample);
    turnTo(Math.floor(index / SAMPLES_PER_PAGE));
    cards.children[index % SAMPLES_PER_PAGE].scrollIntoView();
  };

  const names = ["Go to a sample…", ...samples.map((sample) => (sample.status === "ok" ? "" : "◇ ") + sample.name)];
  const jump = chooser("Go to a sample", names, 0, (choice) => {
    if (choice) open(samples[choice - 1]);
    jump.selectedIndex = 0;
  });
  const controls = plots.axisChoosers();
  controls.prepend(jump);
  cards.before(controls);
  for (const link of document.querySelectorAll("a[data-sample]")) {
    link.addEventListener("click", (event) => {
      event.preventDefault();
      open(DATA.samples[link.dataset.sample]);
    });
  }
  turnTo(0);
  return open;
}

function sampleCard(sample, plots) {
  const list = (kind, lines) => (lines.length ? html("ul", { class: kind }, lines.map((line) => html("li", {}, line))) : null);
  const covariates = DATA.columns.map((column, index) => sample.covariates[index] && `${column}: ${sample.covariates[index]}`);
  return html("article", { class: "sample" },
    html("h3", {}, html("bdi", {}, sample.name), " ", html("span", { class: `status ${sample.status}` }, sample.status)),
    html("p", { class: "soft" }, [...sample.facts, ...covariates].filter(Boolean).join(" · ")),
    list("reasons notice", sample.flags),
    list("notes", sample.notes),
    html("div", { class: "evidence" },
      html("div", { class: "scroll" }, estimateTable(sample, plots)),
      plots.dotPlots([{ title: DATA.sources > 1 ? "First source" : "Source, as gated", preview: DATA.source }, { title: sample.name, preview: sample.preview }])),
    byId("histogram-key").content.cloneNode(true),
    plots.histograms(sample.preview));
}

function estimateTable(sample, plots) {
  const nested = DATA.populations.some((population) => population.parent != null);
  const cells = (tag, texts) => texts.filter((text) => text != null).map((text) => html(tag, { class: "number" }, text));
  return html("table", { class: "ruled" },
    html("thead", {}, html("tr", {}, html("th", {}, "Population"),
      cells("th", ["% of events", "95% interval", nested ? "% of parent" : null, "% in source"]))),
    html("tbody", {}, DATA.populations.map(({ name, depth, source }, index) =>
      html("tr", {},
        html("th", { scope: "row", style: `padding-left:${2 + 7 * Math.min(depth, 8)}px` }, plots.populationButton(name, drawnWithin(name, plots.keys))),
        cells("td", [
          html("b", {}, percent(sample.proportion[index])),
          `${percent(sample.low[index])}–${percent(sample.high[index])}`,
          nested ? (sample.ofParent[index] == null ? "" : percent(sample.ofParent[index])) : null,
          html("span", { class: "soft" }, percent(source)),
        ])))));
}

// Events in overlapping gates are drawn under a name such as "A & B", which belongs to both.
function drawnWithin(name, keys) {
  const gates = family(name);
  const isOverlap = (key) => !DATA.populations.some((population) => population.name === key.name);
  const overlaps = keys.filter((key) => gates.some((gate) => ` & ${key.name} & `.includes(` & ${gate} & `)) && isOverlap(key));
  return [...gates, ...overlaps.map((key) => key.name)];
}

// A gate's name and those of all the gates within it.
const family = (name) =>
  [name, ...DATA.populations.filter((population) => population.parent === name).flatMap((child) => family(child.name))];
