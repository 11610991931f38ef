// Saving charts as a figure. Axes, gates and text stay editable in the SVG; only the dots are a picture.

import { textWidth, wrapped } from "./chart.js";
import { keyOf, symbolOf } from "./key.js";
import { html, svg } from "./page.js";

const FIGURE_STYLES = [
  "fill",
  "fill-opacity",
  "opacity",
  "stroke",
  "stroke-width",
  "stroke-dasharray",
  "stroke-linejoin",
  "stroke-linecap",
  "paint-order",
  "font-family",
  "font-size",
  "font-weight",
  "text-anchor",
];
const PNG_SCALE = 4;
const MOST_PIXELS = 16e6; // Safari's limit for a canvas.

const MARGIN = 8;
const LEAST_WIDTH = 300;

// The charts within `holder` in the rows that they have on the screen, under a title and over their key.
// `titles` are the title, and then lines that say what is shown.
function figureOf(holder, titles) {
  const charts = [...holder.querySelectorAll("svg.chart")];
  const rows = [];
  charts.forEach((chart, at) => {
    const [box, before] = [chart, charts[at - 1]].map((each) => each?.getBoundingClientRect());
    if (!before || box.left < before.right - 1) rows.push([]);
    rows.at(-1).push(chart);
  });
  const sizeOf = (chart) => chart.viewBox.baseVal;
  const room = Math.max(
    LEAST_WIDTH,
    ...rows.map((row) => row.reduce((sum, chart) => sum + sizeOf(chart).width + MARGIN, -MARGIN)),
  );
  const figure = svg("svg", { class: "chart" }, svg("rect", { width: "100%", height: "100%", fill: "#fff" }));
  const put = (x, y, ...parts) => figure.append(svg("g", { transform: `translate(${MARGIN + x} ${y})` }, parts));
  let y = MARGIN;
  titles.filter(Boolean).forEach((text, at) => {
    for (const line of wrapped(text, room, at ? 10 : 13, !at)) {
      y += at ? 13 : 16;
      put(0, y - 3, svg("text", { class: at ? "" : "figure-title" }, line));
    }
  });
  for (const row of rows) {
    let x = 0;
    for (const chart of row) {
      put(x, y + MARGIN, ...copyOf(chart, charts.length > 4 ? 768 : 1536));
      x += sizeOf(chart).width + MARGIN;
    }
    y += MARGIN + Math.max(...row.map((chart) => sizeOf(chart).height));
  }
  let x = 0;
  y += MARGIN;
  for (const entry of keyOf(holder)) {
    const lines = wrapped(entry.text, room - 29, 10);
    if (x && x + 29 + textWidth(entry.text) > room) [x, y] = [0, y + 17];
    put(
      x,
      y,
      symbolOf(entry),
      lines.map((line, row) => svg("text", { x: 29, y: 10.5 + 12 * row }, line)),
    );
    [x, y] = [x + 43 + textWidth(entry.text), y + 12 * (lines.length - 1)];
  }
  const [width, height] = [room + 2 * MARGIN, y + 14 + MARGIN].map(Math.ceil);
  for (const [name, value] of Object.entries({ width, height, viewBox: `0 0 ${width} ${height}` }))
    figure.setAttribute(name, value);
  // The file has no style sheet, so each part takes the styles that it has within the page.
  document.body.append(figure);
  const styled = [...figure.querySelectorAll("*")].map((part) => {
    const style = getComputedStyle(part);
    return [part, FIGURE_STYLES.map((name) => style.getPropertyValue(name))];
  });
  figure.remove();
  for (const [part, values] of styled) FIGURE_STYLES.forEach((name, at) => part.setAttribute(name, values[at]));
  // XML allows no control characters, though a name may have them.
  return { width, height, text: new XMLSerializer().serializeToString(figure).replace(/\p{Cc}/gu, "") };
}

// A chart's parts, with its dots painted again at `side` pixels.
function copyOf(chart, side) {
  const copy = chart.cloneNode(true);
  copy.querySelector(".overlay")?.remove();
  // Drawing programs know only the older attribute.
  const image = copy.querySelector("image");
  image?.removeAttribute("href");
  image?.setAttributeNS("http://www.w3.org/1999/xlink", "xlink:href", chart.querySelector("image").picture(side));
  return [...copy.children];
}

async function figureFile(holder, titles, format) {
  const { width, height, text } = figureOf(holder, titles);
  const drawing = new Blob([text], { type: "image/svg+xml" });
  if (format === "svg") return drawing;
  const image = Object.assign(new Image(), { src: URL.createObjectURL(drawing) });
  await new Promise((loaded) => (image.onload = loaded));
  const scale = Math.min(PNG_SCALE, Math.sqrt(MOST_PIXELS / (width * height)));
  const canvas = html("canvas", { width: Math.floor(scale * width), height: Math.floor(scale * height) });
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  URL.revokeObjectURL(image.src);
  return new Promise((done) => canvas.toBlob(done));
}

export function saveButtons(holder, titles, label = "Save") {
  const name = [titles].flat()[0];
  const save = async (format) => {
    const href = URL.createObjectURL(await figureFile(holder, [titles].flat(), format));
    html("a", { href, download: `${name.replace(/[^\p{L}\p{N}+-]+/gu, "_")}.${format}` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  };
  return html(
    "span",
    { class: "save" },
    label,
    ["svg", "png"].map((format) => html("button", { click: () => save(format) }, format.toUpperCase())),
  );
}

// Charts with their caption, and buttons to save them.
export function chartPanel(caption, titles, ...charts) {
  const figure = html(
    "figure",
    {},
    charts.map((chart) => chart.element),
  );
  figure.prepend(html("figcaption", {}, html("span", {}, caption), saveButtons(figure, titles, "")));
  return figure;
}
