// Building elements, and wording numbers. Text only ever enters the page as text nodes, so names cannot be markup.

const byId = (id) => document.getElementById(id);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child != null) element.append(child);
  return element;
}

// An attribute whose value is a function is an event listener.
const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// A drop-down list that calls `choose` with the index of the chosen option.
function chooser(label, options, chosen, choose) {
  const list = html(
    "select",
    { "aria-label": label, change: () => choose(list.selectedIndex) },
    options.map((option) => html("option", {}, option)),
  );
  list.selectedIndex = chosen;
  return list;
}

// `describe` gives the lines to show for a pointer event, or nothing.
function addTooltip(element, describe) {
  const tooltip = byId("tooltip");
  element.addEventListener("pointerleave", () => (tooltip.hidden = true));
  element.addEventListener("pointermove", (event) => {
    const lines = describe(event);
    tooltip.hidden = !lines;
    if (!lines) return;
    tooltip.replaceChildren(...lines.map((line) => html("div", {}, line)));
    const room = document.documentElement.clientWidth - tooltip.offsetWidth - 8;
    tooltip.style.left = `${Math.min(event.clientX + 14, room)}px`;
    tooltip.style.top = `${event.clientY + 16}px`;
  });
}

// A fraction as a percentage, with more decimals for rare populations.
function percent(fraction) {
  const size = Math.abs(100 * fraction);
  if (size > 0 && size < 0.0005) return "<0.001";
  return (100 * fraction).toFixed(size === 0 || size >= 1 ? 1 : size >= 0.1 ? 2 : 3);
}

const whole = (number) => number.toLocaleString("en");

// Keeps both ends, since names of samples and gates tend to differ at one of them.
function shorten(text, most) {
  const letters = [...text];
  if (letters.length <= most) return text;
  const half = Math.floor(most / 2);
  return `${letters.slice(0, most - half - 1).join("")}…${letters.slice(letters.length - half).join("")}`;
}

function median(values) {
  const sorted = Float64Array.from(values).sort();
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

// Each name's number and colour, and the ink that can be read on that colour.
function populationKeys(names) {
  let coloured = 0;
  return names.map((name, index) => {
    const colour = name === "Ungated" ? DATA.ungatedColour : DATA.palette[coloured++ % DATA.palette.length];
    const [red, green, blue] = [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
    return { name, number: index + 1, colour, ink: 0.3 * red + 0.59 * green + 0.11 * blue > 135 ? "#000" : "#fff" };
  });
}

const swatch = (key) =>
  html("span", { class: "swatch", style: key ? `background:${key.colour};color:${key.ink}` : "" }, key?.number);

const legend = (keys) =>
  html(
    "div",
    { class: "legend" },
    keys.map((key) => html("span", {}, swatch(key), html("bdi", {}, key.name))),
  );
