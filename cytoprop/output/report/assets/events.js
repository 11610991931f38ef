// Dot plots and histograms, drawn from the previews that cytoprop/pipeline/preview.py describes.

const LEVELS = 256;
const BINS = 64;
const MOST_NUMBERS = 14;
const FEW_DOTS = 60;
const ROUNDS = 24;
// Single dots of the bars' grey would be lost on white.
const UNGATED_DOTS = "#a6a6a6";

const bytes = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));

class EventPlots {
  constructor(source) {
    this.source = source;
    this.keys = populationKeys(source.names);
    this.pairs = source.pairs.map((pair) => [...pair]);
    this.axes = source.axes.map(({ name, low, high, decades }) =>
      (decades && decadeAxis(low, high, name, decades)) || linearAxis(low, high, decades ? `${name} (transformed)` : name));
    this.sourceHistograms = bytes(source.histograms);
    this.picked = new Map();
    this.grids = [];
  }

  // Each pair of markers, with a plot for every one of `samples`, which are {title, preview}.
  dotPlots(samples) {
    const element = html("div", { class: "pairs" });
    const clouds = samples.map(({ title, preview }) => ({ title, ...this.decode(preview) }));
    const draw = () =>
      element.replaceChildren(...this.pairs.map((pair) =>
        html("div", { class: "pair" }, clouds.map((cloud) => this.dotPlot(cloud, pair)))));
    this.grids.push({ element, draw });
    draw();
    return element;
  }

  redraw() {
    this.grids = this.grids.filter(({ element }) => element.isConnected);
    for (const { draw } of this.grids) draw();
    for (const button of document.querySelectorAll("button.population")) {
      button.setAttribute("aria-pressed", this.picked.has(button.value));
    }
  }

  // A button that picks out the populations called `names` in every plot, or lets them go again.
  populationButton(name, names = [name]) {
    const click = () => {
      if (!this.picked.delete(name)) this.picked.set(name, names);
      this.redraw();
    };
    return html("button", { class: "population", value: name, "aria-pressed": this.picked.has(name), click },
      swatch(this.keys.find((key) => key.name === name)), html("bdi", {}, name));
  }

  legend() {
    return html("div", { class: "legend" }, this.keys.map((key) => this.populationButton(key.name)));
  }

  axisChoosers() {
    const { plotted, axes } = this.source;
    const axisChooser = (pair, side) =>
      chooser(side ? "Vertical axis" : "Horizontal axis", plotted.map((marker) => axes[marker].name),
        plotted.indexOf(pair[side]), (chosen) => {
          pair[side] = plotted[chosen];
          this.redraw();
        });
    return html("div", { class: "controls" }, "Axes",
      this.pairs.map((pair) => html("span", { class: "axes" }, axisChooser(pair, 0), "×", axisChooser(pair, 1))));
  }

  decode(preview) {
    const members = this.keys.map(() => []);
    const labels = bytes(preview.labels);
    for (let row = 0; 2 * row < labels.length; row++) members[labels[2 * row] + 256 * labels[2 * row + 1]].push(row);
    const populations = members.map((rows, label) => ({ key: this.keys[label], rows }));
    return { dots: bytes(preview.dots), populations: populations.sort((a, b) => b.rows.length - a.rows.length) };
  }

  dotPlot({ title, dots, populations }, pair) {
    const [across, up] = pair.map((marker) => this.axes[marker]);
    const chart = new Chart(`${title}: ${up.title} against ${across.title}`, 220, 212, [3, 6, 33, 42], across, up);
    const { plotted } = this.source;
    const [first, second] = pair.map((marker) => plotted.indexOf(marker));
    const picked = [...this.picked.values()].flat();
    const clouds = populations.map(({ key, rows }) => ({
      key,
      faint: picked.length > 0 && !picked.includes(key.name),
      // Spread within its level, a dot does not fall into a visible grid.
      xs: rows.map((row) => (dots[row * plotted.length + first] + ((row * 0.7549) % 1)) / LEVELS),
      ys: rows.map((row) => 1 - (dots[row * plotted.length + second] + ((row * 0.5698) % 1)) / LEVELS),
    }));
    numberClouds(chart, clouds.filter((cloud) => !cloud.faint));
    return html("figure", { class: "dots" },
      html("figcaption", { title }, title), html("div", {}, paintDots(chart, clouds), chart.element));
  }

  // One marker's histogram in the source, had its populations these shares.
  mixedHistogram(marker, shares) {
    const mixed = new Array(BINS).fill(0);
    shares.forEach((share, label) => {
      density(this.sourceHistograms, label * this.axes.length + marker).forEach((each, bin) => (mixed[bin] += share * each));
    });
    return mixed;
  }

  histograms(target) {
    const [before, after] = [bytes(target.before), bytes(target.after)];
    return html("div", { class: "histograms" }, this.axes.map((axis, marker) => {
      const curves = {
        expected: smoothed(this.mixedHistogram(marker, target.shares)),
        after: smoothed(density(after, marker)),
        before: smoothed(density(before, marker)),
      };
      const up = { low: 0, high: 1.06 * Math.max(...Object.values(curves).flat()), title: "Events", ticks: [] };
      const chart = new Chart(`${axis.title} before and after alignment`, 210, 112, [3, 8, 33, 16], axis, up);
      const place = (height, bin) => `${chart.x(axis.low + ((bin + 0.5) / BINS) * (axis.high - axis.low))} ${chart.y(height)}`;
      for (const [kind, curve] of Object.entries(curves)) {
        const line = curve.map(place).join("L");
        chart.add("path", { class: kind, d: kind === "expected" ? `M${place(0, 0)}L${line}L${place(0, BINS - 1)}Z` : `M${line}` });
      }
      return chart.element;
    }));
  }
}

function density(histograms, index) {
  const counts = Array.from(histograms.subarray(index * BINS, (index + 1) * BINS), (root) => root * root);
  const total = counts.reduce((sum, count) => sum + count) || 1;
  return counts.map((count) => count / total);
}

const smoothed = (curve) => curve.map((height, bin) => ((curve[bin - 1] ?? height) + 2 * height + (curve[bin + 1] ?? height)) / 4);

function paintDots(chart, clouds) {
  const side = 440;
  const [left, top] = [chart.left / chart.width, chart.top / chart.height];
  const [width, height] = [chart.right / chart.width - left, chart.bottom / chart.height - top];
  const canvas = html("canvas", {
    width: side,
    height: side,
    style: `left:${100 * left}%;top:${100 * top}%;width:${100 * width}%;height:${100 * height}%`,
  });
  const pen = canvas.getContext("2d");
  const strokes = clouds.flatMap(({ key, faint, xs, ys }) => {
    const rare = xs.length < FEW_DOTS;
    const layer = faint ? 0 : key.name === "Ungated" ? 1 : rare ? 3 : 2;
    const colour = ["#e2e2e2", UNGATED_DOTS][layer] ?? key.colour;
    return Array.from({ length: ROUNDS }, (_, round) => ({ layer, round, colour, xs, ys, size: layer === 3 ? 4.6 : 3.4 }));
  });
  // Within a layer the populations take turns, or the last one painted would seem to own every shared region.
  for (const { round, colour, xs, ys, size } of strokes.sort((a, b) => a.layer - b.layer || a.round - b.round)) {
    pen.fillStyle = colour;
    for (let dot = round; dot < xs.length; dot += ROUNDS) pen.fillRect(xs[dot] * (side - size), ys[dot] * (side - size), size, size);
  }
  return canvas;
}

// Numbers a population where most of the dots around its middle are its own, so that colour is not the only cue.
function numberClouds(chart, clouds) {
  const placed = [];
  for (const cloud of clouds) {
    if (placed.length === MOST_NUMBERS) break;
    if (cloud.key.name === "Ungated" || cloud.xs.length < 5) continue;
    const [x, y] = [median(cloud.xs), median(cloud.ys)];
    const near = ({ xs, ys }) => xs.filter((each, dot) => (each - x) ** 2 + (ys[dot] - y) ** 2 < 0.06 ** 2).length;
    const around = clouds.reduce((sum, other) => sum + near(other), 0);
    if (near(cloud) <= 0.55 * around || placed.some((other) => Math.hypot(other.x - x, other.y - y) < 0.09)) continue;
    placed.push({ x, y });
    // A number would hide a small cloud, so it stands beside it.
    const aside = cloud.xs.length < FEW_DOTS ? (x < 0.85 ? 11 : -11) : 0;
    chart.add("text", {
      class: "number",
      x: chart.left + x * (chart.right - chart.left) + aside,
      y: chart.top + y * (chart.bottom - chart.top) + 3.5,
    }, cloud.key.number);
  }
}
