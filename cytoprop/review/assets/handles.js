// Handles over a plot's gates: corners, sides and whole gates, which follow the pointer.

import { svg } from "../../report/assets/page.js";
import { onFrame, shifted, stretched, ties } from "./borders.js";

const LEAST_DRAG = 3; // Pixels. Less is a click.

// Follows the pointer from `event`, which pressed it. `end` is told whether the drag was finished or given up.
export function drag(event, move, end) {
  const over = new AbortController();
  const options = { signal: over.signal, capture: true };
  let moved = false;
  const stop = (finished) => {
    over.abort();
    end(finished && moved);
  };
  const follow = (next) => {
    moved ||= Math.hypot(next.clientX - event.clientX, next.clientY - event.clientY) >= LEAST_DRAG;
    if (moved) move(next);
  };
  const press = (key) => {
    key.stopPropagation();
    if (key.key === "Escape") stop(false);
  };
  addEventListener("pointermove", follow, options);
  addEventListener("pointerup", () => stop(true), options);
  addEventListener("pointercancel", () => stop(false), options);
  addEventListener("keydown", press, options);
  event.preventDefault();
}

// `owner` is told of each step: begin(shape), show(shapes), finish(shapes or null), and open(shape).
export class Handles {
  constructor(plot, shapes, ranges, owner) {
    Object.assign(this, { plot, shapes, ranges, owner });
    this.draw(shapes);
  }

  draw(shapes) {
    const layers = [[], [], []];
    const size = ({ corners }) => [0, 1].reduce((area, axis) => area * span(corners.map((each) => each[axis])), 1);
    // Small gates lie on top, or those within others could not be reached.
    for (const shape of [...shapes.keys()].sort((a, b) => size(shapes[b]) - size(shapes[a]))) {
      const { kind, corners } = shapes[shape];
      if (!corners.length) continue;
      const drawn = this.ranges ? this.plot.corners(shape) : corners;
      const points = drawn.map(([x, y]) => [this.plot.along(within(x)), this.plot.above(within(y))]);
      layers[0].push(this.body(shape, points));
      if (this.ranges) {
        const [left, right] = [corners[0][0], corners[1][0]].map((x) => this.plot.along(within(x)));
        const top = Math.min(...points.map(([, y]) => y));
        [left, right].forEach((x, corner) => {
          layers[1].push(this.side(shape, corner ? 1 : 3, [x, this.plot.above(0)], [x, this.plot.above(1)]));
          layers[2].push(this.corner(shape, corner, [x, top]));
        });
        continue;
      }
      points.forEach((point, corner) => {
        if (kind !== "ellipse") layers[1].push(this.side(shape, corner, point, points[(corner + 1) % points.length]));
        const idle =
          kind === "ellipse" ? corner % (points.length / 4) : kind === "rectangle" && corners[corner].every(onFrame);
        if (!idle) layers[2].push(this.corner(shape, corner, point));
      });
    }
    this.plot.overlay.replaceChildren(...layers.flat());
  }

  body(shape, points) {
    const { kind, corners } = this.shapes[shape];
    // What lies on the frame holds the events beyond it, and stays there.
    const free = ([, corner, axis]) => kind === "ellipse" || !onFrame(corners[corner][axis]);
    const coordinates = corners.flatMap((_, corner) => this.both(shape, corner)).filter(free);
    return svg("path", {
      class: "body",
      "data-shape": shape,
      d: `M${points.join("L")}Z`,
      pointerdown: (event) => this.shift(event, shape, coordinates),
      dblclick: (event) => this.owner.open(shape, event),
    });
  }

  side(shape, corner, from, to) {
    const { kind, corners } = this.shapes[shape];
    const ends = [corner, (corner + 1) % corners.length];
    const across = 1 - (corner % 2);
    const coordinates = ends
      .flatMap((end) => this.both(shape, end))
      .filter(([, end, axis]) => (kind === "rectangle" ? axis === across : this.leavesFrame(shape, end, axis, ends)));
    return svg("path", {
      class: `side ${kind === "rectangle" ? ["across", "up"][across] : ""}`,
      "data-shape": shape,
      d: `M${from}L${to}`,
      pointerdown: (event) => this.shift(event, shape, coordinates),
      dblclick: (event) => {
        event.stopPropagation();
        if (kind === "polygon") this.addCorner(shape, corner, this.plot.fractionsAt(event));
      },
    });
  }

  corner(shape, corner, [cx, cy]) {
    const { kind, corners } = this.shapes[shape];
    const slides = ([, , axis]) => kind === "rectangle" && !this.ranges && onFrame(corners[corner][axis]);
    const coordinates = this.both(shape, corner).filter((each) => !slides(each));
    return svg("circle", {
      class: "corner",
      "data-shape": shape,
      cx,
      cy,
      r: 3.2,
      pointerdown: (event) =>
        kind === "ellipse" ? this.stretch(event, shape, corner) : this.shift(event, shape, coordinates),
      dblclick: (event) => {
        event.stopPropagation();
        if (kind === "polygon") this.removeCorner(shape, corner);
      },
    });
  }

  both(shape, corner) {
    return (this.ranges ? [0] : [0, 1]).map((axis) => [shape, corner, axis]);
  }

  // The end of a side slides along the frame, unless the whole side lies there and is pulled off it.
  leavesFrame(shape, corner, axis, ends) {
    const { corners } = this.shapes[shape];
    return !onFrame(corners[corner][axis]) || ends.every((end) => onFrame(corners[end][axis]));
  }

  shift(event, shape, coordinates) {
    const moving = ties(this.shapes, event.altKey)(coordinates);
    const start = this.plot.fractionsAt(event);
    this.follow(event, shape, (place) =>
      shifted(
        this.shapes,
        moving,
        place.map((at, axis) => at - start[axis]),
      ),
    );
  }

  stretch(event, shape, corner) {
    this.follow(event, shape, (place) => this.with(shape, stretched(this.shapes[shape].corners, corner, place)));
  }

  follow(event, shape, shapesAt) {
    if (event.button) return;
    let shapes = null;
    this.owner.begin(shape);
    drag(
      event,
      (next) => {
        shapes = shapesAt(this.plot.fractionsAt(next));
        this.owner.show(shapes);
        this.draw(shapes);
      },
      (finished) => this.owner.finish(finished ? shapes : null),
    );
  }

  // A side that two polygons share gets the corner in both.
  addCorner(shape, after, place) {
    const { corners } = this.shapes[shape];
    const ends = [corners[after], corners[(after + 1) % corners.length]];
    this.reshape(shape, (own) =>
      own.flatMap((each, at) => {
        const side = [each, own[(at + 1) % own.length]];
        return ends.every((end) => side.some((other) => same(end, other))) ? [each, place.map(within)] : [each];
      }),
    );
  }

  removeCorner(shape, corner) {
    const place = this.shapes[shape].corners[corner];
    this.reshape(shape, (own) => {
      const kept = own.filter((each) => !same(each, place));
      return kept.length >= 3 ? kept : own;
    });
  }

  reshape(shape, change) {
    this.owner.begin(shape);
    this.owner.finish(
      this.shapes.map((each) => (each.kind === "polygon" ? { ...each, corners: change(each.corners) } : each)),
    );
  }

  with(shape, corners) {
    return this.shapes.map((each, at) => (at === shape ? { ...each, corners } : each));
  }
}

export const within = (at) => Math.max(0, Math.min(1, at));
const span = (values) => Math.max(...values) - Math.min(...values);
const same = (one, other) => Math.hypot(one[0] - other[0], one[1] - other[1]) < 0.0025;
