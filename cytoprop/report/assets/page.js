// Building elements, and wording numbers. Text only ever enters the page as text nodes, so names cannot be markup.

export const byId = (id) => document.getElementById(id);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child != null) element.append(child);
  return element;
}

// An attribute whose value is a function is an event listener.
export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// A drop-down list that calls `choose` with the index of the chosen option.
export function chooser(label, options, chosen, choose) {
  const list = html(
    "select",
    { "aria-label": label, change: () => choose(list.selectedIndex) },
    options.map((option) => html("option", {}, option)),
  );
  list.selectedIndex = chosen;
  return list;
}

// `describe` gives the lines to show for a pointer event, or nothing.
export function addTooltip(element, describe) {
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
export function percent(fraction) {
  const size = Math.abs(100 * fraction);
  if (size > 0 && size < 0.0005) return fraction < 0 ? "0.000" : "<0.001";
  return (100 * fraction).toFixed(size === 0 || size >= 1 ? 1 : size >= 0.1 ? 2 : 3).replace("-", "−");
}

export const percentText = (fraction) => (fraction == null ? "–" : `${percent(fraction)}%`);
export const whole = (number) => number.toLocaleString("en");

// Keeps both ends, since names of samples and gates tend to differ at one of them.
export function shorten(text, most) {
  const letters = [...text];
  if (letters.length <= most) return text;
  const half = Math.floor(most / 2);
  return `${letters.slice(0, most - half - 1).join("")}…${letters.slice(letters.length - half).join("")}`;
}

export function median(values) {
  const sorted = Float64Array.from(values).sort();
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

// A name that breaks between its words, and never within a short one or a number.
export const nameText = (name) =>
  html(
    "bdi",
    {},
    name
      .split(/(?<=[_/\s])/)
      .map((word) => [html("span", { class: word.length > 24 ? "long" : "word" }, word), html("wbr")]),
  );

export const explanation = (...children) => html("p", { class: "explanation" }, ...children);
export const onScreen = (text) => html("span", { class: "on-screen" }, text);

// In as few parts of at most `size` as possible, and those equal.
export function inParts(items, size) {
  const each = Math.ceil(items.length / Math.ceil(items.length / size));
  return Array.from({ length: Math.ceil(items.length / each) }, (_, part) =>
    items.slice(part * each, (part + 1) * each),
  );
}
