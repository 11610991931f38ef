// Drawing a new gate on a plot, with its outline shown as it grows.

import { svg } from "../../report/assets/page.js";
import { drag, within } from "./handles.js";

const CLOSING = 0.025; // A click this near the first corner ends a polygon.
const LEAST_SIDE = 0.005;

const box = ([x0, y0], [x1, y1]) => {
  const [left, right, bottom, top] = [Math.min(x0, x1), Math.max(x0, x1), Math.min(y0, y1), Math.max(y0, y1)];
  return [
    [left, bottom],
    [right, bottom],
    [right, top],
    [left, top],
  ];
};

// Covers the plot, and calls `done` with the corners of each gate drawn. Gives the cover, and a way to take keys.
export function sketch(plot, tool, done) {
  const line = svg("path", { class: "sketched" });
  const [x, y] = [plot.left - 12, plot.top - 12];
  const area = svg("rect", { x, y, width: plot.right - x + 12, height: plot.bottom - y + 12 });
  const element = svg("g", { class: "sketch", dblclick: (event) => event.stopPropagation() }, line, area);
  const placeOf = (event) => plot.fractionsAt(event).map(within);
  const show = (...shapes) => {
    const path = (corners) => `M${corners.map(([across, up]) => `${plot.along(across)} ${plot.above(up)}`).join("L")}Z`;
    line.setAttribute(
      "d",
      shapes
        .filter((corners) => corners.length)
        .map(path)
        .join(""),
    );
  };
  const keys = TOOLS[tool]({ area, placeOf, show, done });
  plot.element.append(element);
  return { element, keys };
}

function polygon({ area, placeOf, show, done }) {
  let corners = [];
  const near = (one, other, reach) => Math.hypot(one[0] - other[0], one[1] - other[1]) < reach;
  const close = () => {
    if (corners.length < 3) return;
    const drawn = corners;
    corners = [];
    show(drawn);
    done([drawn]);
  };
  area.addEventListener("pointermove", (event) => corners.length && show([...corners, placeOf(event)]));
  area.addEventListener("dblclick", close);
  area.addEventListener("click", (event) => {
    const place = placeOf(event);
    if (corners.length >= 3 && near(place, corners[0], CLOSING)) return close();
    if (!corners.length || !near(place, corners.at(-1), LEAST_SIDE)) corners.push(place);
    show(corners);
  });
  return {
    Enter: close,
    Backspace: () => {
      corners.pop();
      show(corners);
    },
  };
}

const dragged =
  (shape) =>
  ({ area, placeOf, show, done }) => {
    area.addEventListener("pointerdown", (event) => {
      let corners = [];
      const move = (next) => {
        corners = shape(placeOf(event), placeOf(next));
        show(corners);
      };
      const isFlat = () => [0, 1].some((axis) => corners[2][axis] - corners[0][axis] < LEAST_SIDE);
      drag(event, move, (finished) => (finished && !isFlat() ? done([corners]) : show()));
    });
  };

// Clockwise from the top left, as FlowJo numbers them.
function quadrants({ area, placeOf, show, done }) {
  const around = (event) => {
    const centre = placeOf(event).map((at) => Math.max(0.01, Math.min(0.99, at)));
    return [
      [0, 1],
      [1, 1],
      [1, 0],
      [0, 0],
    ].map((corner) => box(centre, corner));
  };
  area.addEventListener("pointermove", (event) => show(...around(event)));
  area.addEventListener("click", (event) => done(around(event)));
}

const TOOLS = {
  polygon,
  rectangle: dragged(box),
  range: dragged(([from], [to]) => box([from, 0], [to, 1])),
  quadrants,
};
