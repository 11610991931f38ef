// Axes and marks in SVG. An axis is {low, high, title, ticks}, and a tick is {at, label, power, minor}.

import { DOUBT_KEY, markKey, markPath, markStyle, pathKey } from "./key.js";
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

// An axis with a margin around these values, and around no less than `least`.
export function axisAround(values, title, least = 0) {
  const [low, high] = [Math.min, Math.max].map((end) =>
    values.reduce((most, value) => end(most, value), values[0] ?? 0),
  );
  const span = Math.max(high - low, least) || Math.abs(high);
  if (!span) return linearAxis(-0.07, 1.07, title, 6);
  return linearAxis((low + high) / 2 - 0.57 * span, (low + high) / 2 + 0.57 * span, title, 6);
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

  level(value, kind, meaning) {
    this.add("path", { class: kind, d: `M${this.left} ${this.y(value)}H${this.right}` });
    if (meaning) this.key.push(pathKey(kind, meaning));
  }

  // Points are {x, y, shape}. One path holds all those of a shape, which keeps thousands of them light.
  marks(points, colour, radius) {
    for (const shape of new Set(points.map((point) => point.shape))) {
      const d = points
        .filter((point) => point.shape === shape)
        .map(({ x, y }) => markPath(this.x(x), this.y(y), radius, shape));
      this.add("path", { ...markStyle(colour, shape), d: d.join("") });
      if (shape) this.key.push(shape === "doubt" ? DOUBT_KEY : markKey("#8a93a0", "flagged sample", shape));
    }
  }

  // Upright bars from each point's `low` to its `high`.
  intervals(points, width = 1) {
    const bars = points
      .filter(({ low }) => low != null)
      .map(({ x, low, high }) => `M${this.x(x)} ${this.y(low)}V${this.y(high)}`);
    this.add("path", { class: "interval", "stroke-width": width, d: bars.join("") });
    if (bars.length) this.key.push(pathKey("interval", "95% interval", "M15 0V14"));
  }

  // Why there is nothing to see.
  excuse(text) {
    wrapped(text, this.right - this.left - 10, 9.5).forEach((line, row) =>
      this.add("text", { class: "middle aside", x: this.along(0.5), y: this.above(0.55) + 12 * row }, line),
    );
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
