// Saving charts as a figure. Axes, gates and text stay editable in the SVG; only the dots are a picture.

import { html, svg } from "./page.js";

const FIGURE_STYLES = [
  "fill",
  "fill-opacity",
  "opacity",
  "stroke",
  "stroke-width",
  "stroke-dasharray",
  "stroke-linejoin",
  "paint-order",
  "font-family",
  "font-size",
  "font-weight",
  "text-anchor",
];
const PNG_SCALE = 4;
const MOST_PIXELS = 16e6; // Safari's limit for a canvas.

// The charts within `holder`, laid out as they are on the screen.
function figureOf(holder) {
  const charts = [...holder.querySelectorAll("svg.chart")];
  const boxes = charts.map((chart) => chart.getBoundingClientRect());
  const [left, top] = ["left", "top"].map((side) => Math.min(...boxes.map((box) => box[side])) - 4);
  const [right, bottom] = ["right", "bottom"].map((side) => Math.max(...boxes.map((box) => box[side])) + 4);
  const [width, height] = [right - left, bottom - top].map(Math.ceil);
  const figure = svg(
    "svg",
    { width, height, viewBox: `0 0 ${width} ${height}` },
    svg("rect", { width, height, fill: "#fff" }),
  );
  charts.forEach((chart, index) => {
    const [copy, box] = [svg("g"), boxes[index]];
    copy.append(...chart.cloneNode(true).children);
    copy.setAttribute(
      "transform",
      `translate(${box.left - left} ${box.top - top}) scale(${box.width / chart.viewBox.baseVal.width})`,
    );
    const copies = copy.querySelectorAll("*");
    chart.querySelectorAll("*").forEach((part, at) => {
      const style = getComputedStyle(part);
      for (const name of FIGURE_STYLES) copies[at].setAttribute(name, style.getPropertyValue(name));
      if (!part.picture) return;
      // Drawing programs know only the older attribute.
      copies[at].removeAttribute("href");
      copies[at].setAttributeNS(
        "http://www.w3.org/1999/xlink",
        "xlink:href",
        part.picture(charts.length > 4 ? 768 : 1536),
      );
    });
    figure.append(copy);
  });
  // XML allows no control characters, though a name may have them.
  return { width, height, text: new XMLSerializer().serializeToString(figure).replace(/\p{Cc}/gu, "") };
}

async function figureFile(holder, format) {
  const { width, height, text } = figureOf(holder);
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

export function saveButtons(holder, name, label = "Save") {
  const save = async (format) => {
    const href = URL.createObjectURL(await figureFile(holder, format));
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

// A chart with its caption, and buttons to save it.
export function chartPanel(caption, name, chart) {
  const figure = html("figure", {}, chart.element);
  figure.prepend(html("figcaption", {}, html("span", {}, caption), saveButtons(figure, name, "")));
  return figure;
}
