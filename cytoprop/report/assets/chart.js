// Axes and marks in SVG. An axis is {low, high, title, ticks}, and a tick is {at, label, power, minor}.

import { addTooltip, shorten, svg } from "./page.js";

export function linearAxis(low, high, title, count = 5) {
  const rough = (high - low) / count;
  const decade = 10 ** Math.floor(Math.log10(rough));
  const step = decade * [1, 2, 5, 10].find((factor) => factor * decade >= rough * 0.999);
  const [unit, suffix] = step >= 1e5 && high >= 1e6 ? [1e6, "M"] : step >= 1e3 ? [1e3, "K"] : [1, ""];
  const ticks = [];
  for (let index = Math.ceil(low / step); index <= high / step + 1e-9 && ticks.length <= count; index++) {
    const at = index * step;
    ticks.push({ at, label: at ? `${+(at / unit).toPrecision(8)}${suffix}`.replace("-", "−") : "0" });
  }
  return { low, high, title, ticks };
}

// A transformed marker, marked in the instrument's units. `decades` are pairs of [value, place on the axis].
function decadeAxis(low, high, title, decades, minor) {
  const visible = decades.filter(([, at]) => at >= low && at <= high);
  // Zero first, then from the outside in: the marks that crowd around zero are the ones to lose.
  visible.sort(([a], [b]) => (a && b ? Math.abs(b) - Math.abs(a) || b - a : Math.abs(a) - Math.abs(b)));
  const ticks = [];
  for (const [value, at] of visible) {
    if (ticks.some((tick) => !tick.minor && Math.abs(tick.at - at) < 0.1 * (high - low))) {
      if (ticks.every((tick) => Math.abs(tick.at - at) > 0.03 * (high - low))) ticks.push({ at, minor: true });
    } else if (value === 0) ticks.push({ at, label: "0" });
    else ticks.push({ at, label: value < 0 ? "−10" : "10", power: Math.round(Math.log10(Math.abs(value))) });
  }
  return ticks.filter((tick) => !tick.minor).length > 1
    ? { low, high, title, ticks: [...ticks, ...minor.map((at) => ({ at, minor: true }))] }
    : null;
}

// From what axes.py describes.
export const markerAxis = ({ name, low, high, decades, minor }) =>
  (decades && decadeAxis(low, high, name, decades, minor)) ||
  linearAxis(low, high, decades ? `${name} (transformed)` : name, 6);

const RULER = document.createElement("canvas").getContext("2d");

export function textWidth(text, size = 10, bold = false) {
  RULER.font = `${bold ? "bold " : ""}${size}px Arial, Helvetica, sans-serif`;
  return RULER.measureText(text).width;
}

// Shortened in its middle to fit in `room`.
export function fitted(text, room, size, bold) {
  let most = Math.min(text.length, Math.ceil(room / 2));
  while (most > 3 && textWidth(shorten(text, most), size, bold) > room) most--;
  return shorten(text, most);
}

// Broken between words into lines that fit in `room`.
export function wrapped(text, room, size, bold) {
  const lines = [];
  for (const word of text.split(/(?<=[ /_])/)) {
    if (lines.length && textWidth((lines.at(-1) + word).trimEnd(), size, bold) <= room) lines[lines.length - 1] += word;
    else lines.push(word);
  }
  return lines.map((line) => fitted(line.trimEnd(), room, size, bold));
}

export class Chart {
  // `margins` are top, right, bottom, left.
  constructor(description, width, height, margins, across, up) {
    Object.assign(this, { width, height, across, up });
    [this.top, this.right, this.bottom, this.left] = [margins[0], width - margins[1], height - margins[2], margins[3]];
    this.element = svg("svg", {
      class: "chart",
      viewBox: `0 0 ${width} ${height}`,
      role: "img",
      "aria-label": description,
    });
    // Whatever draws a mark says here what it means, for the key on the page and in a saved figure.
    this.key = this.element.key = [];
    this.drawAxes();
  }

  // Room beneath the chart, in place of any that it had.
  extend(height) {
    this.element.setAttribute("viewBox", `0 0 ${this.width} ${this.height + height}`);
  }

  x(value) {
    const { low, high } = this.across;
    return +(this.left + ((value - low) / (high - low)) * (this.right - this.left)).toFixed(1);
  }

  y(value) {
    const { low, high } = this.up;
    return +(this.bottom - ((value - low) / (high - low)) * (this.bottom - this.top)).toFixed(1);
  }

  // The same for fractions of the axes.
  along(fraction) {
    return +(this.left + fraction * (this.right - this.left)).toFixed(1);
  }

  above(fraction) {
    return +(this.bottom - fraction * (this.bottom - this.top)).toFixed(1);
  }

  pointer({ clientX, clientY }) {
    return new DOMPoint(clientX, clientY).matrixTransform(this.element.getScreenCTM().inverse());
  }

  fractionsAt(event) {
    const { x, y } = this.pointer(event);
    return [(x - this.left) / (this.right - this.left), (this.bottom - y) / (this.bottom - this.top)];
  }

  add(tag, attributes, ...children) {
    return this.element.appendChild(svg(tag, attributes, ...children));
  }

  drawAxes() {
    const { top, right, bottom, left, across, up } = this;
    const tickText = (tick) => [
      tick.label,
      tick.power == null ? null : svg("tspan", { class: "power", dy: -4 }, tick.power),
    ];
    let lines = `M${left} ${top}H${right}V${bottom}H${left}Z`;
    for (const tick of across.ticks) {
      lines += `M${this.x(tick.at)} ${bottom}v${tick.minor ? 2 : 4}`;
      if (!tick.minor) this.add("text", { class: "middle", x: this.x(tick.at), y: bottom + 15 }, tickText(tick));
    }
    for (const tick of up.ticks) {
      lines += `M${left} ${this.y(tick.at)}h${tick.minor ? -2 : -4}`;
      if (!tick.minor) this.add("text", { class: "end", x: left - 6, y: this.y(tick.at) + 3.5 }, tickText(tick));
    }
    this.add("path", { class: "frame", d: lines });
    if (across.title) {
      const title = fitted(across.title, right - left + 16, 11);
      this.add("text", { class: "title", x: (left + right) / 2, y: bottom + 29 }, title);
    }
    if (up.title) {
      const title = fitted(up.title, bottom + top, 11);
      this.add("text", { class: "title", transform: `translate(10 ${(top + bottom) / 2}) rotate(-90)` }, title);
    }
  }

  level(value, kind) {
    this.add("path", { class: kind, d: `M${this.left} ${this.y(value)}H${this.right}` });
  }

  // Points are {x, y, flagged}. One path holds them all, which keeps thousands of them light.
  marks(points, colour, radius) {
    const circle = (point) =>
      `M${this.x(point.x) - radius} ${this.y(point.y)}a${radius} ${radius} 0 1 0 ${2 * radius} 0` +
      `a${radius} ${radius} 0 1 0 ${-2 * radius} 0`;
    const reach = 1.35 * radius;
    const diamond = (point) =>
      `M${this.x(point.x) - reach} ${this.y(point.y)}l${reach} ${-reach} ${reach} ${reach} ${-reach} ${reach}Z`;
    this.add("path", {
      class: "mark",
      fill: colour,
      d: points
        .filter((point) => !point.flagged)
        .map(circle)
        .join(""),
    });
    this.add("path", {
      class: "flagged-mark",
      d: points
        .filter((point) => point.flagged)
        .map(diamond)
        .join(""),
    });
  }

  // Describes the point nearest to the pointer, and passes it to `open` on a click.
  explain(points, describe, open) {
    const nearest = (event) => {
      const at = this.pointer(event);
      const distance = (point) => Math.hypot(this.x(point.x) - at.x, this.y(point.y) - at.y);
      return points.filter((point) => distance(point) < 16).sort((a, b) => distance(a) - distance(b))[0];
    };
    addTooltip(this.element, (event) => {
      const point = nearest(event);
      this.element.style.cursor = point && open ? "pointer" : "";
      return point && describe(point);
    });
    this.element.addEventListener("click", (event) => nearest(event) && open?.(nearest(event)));
  }
}
