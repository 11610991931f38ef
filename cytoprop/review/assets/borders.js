// Which coordinates of a plot's gates move together. A shape is {kind, corners}, in fractions of the axes.

const NEAR = 0.0025;
const close = (a, b) => Math.abs(a - b) < NEAR;

export const onFrame = (at) => at < NEAR || at > 1 - NEAR;

// A coordinate is [shape, corner, axis]. Returns a function from coordinates to all those that are tied to them.
export function ties(shapes, alone = false) {
  const groups = new Map();
  const groupOf = (coordinate) => {
    if (!groups.has(`${coordinate}`)) groups.set(`${coordinate}`, [coordinate]);
    return groups.get(`${coordinate}`);
  };
  const tie = (...coordinates) => {
    const all = [...new Set(coordinates.map(groupOf))].flat();
    for (const each of all) groups.set(`${each}`, all);
  };
  const sides = uprightSides(shapes);
  for (const side of sides) if (shapes[side.shape].kind === "rectangle") tie(...side.ends);
  if (!alone) {
    for (const side of sides)
      for (const other of sides) if (continues(side, other, shapes)) tie(...side.ends, ...other.ends);
    for (const [one, other] of sharedCorners(shapes))
      for (const axis of [0, 1])
        if (!onFrame(shapes[one[0]].corners[one[1]][axis])) tie([...one, axis], [...other, axis]);
  }
  return (coordinates) => [...new Set(coordinates.map(groupOf))].flat();
}

// The sides that run along an axis: each is `at` a place on `axis`, and spans from `low` to `high` on the other.
function uprightSides(shapes) {
  return shapes.flatMap(({ kind, corners }, shape) =>
    (kind === "ellipse" ? [] : corners).flatMap((corner, first) => {
      const second = (first + 1) % corners.length;
      const axes = kind === "rectangle" ? [1 - (first % 2)] : [0, 1];
      return axes
        .filter((axis) => close(corner[axis], corners[second][axis]))
        .map((axis) => ({
          shape,
          axis,
          at: corner[axis],
          low: Math.min(corner[1 - axis], corners[second][1 - axis]),
          high: Math.max(corner[1 - axis], corners[second][1 - axis]),
          ends: [first, second].map((end) => [shape, end, axis]),
        }));
    }),
  );
}

// Whether two gates' sides lie on one line and touch, as those of quadrants do.
function continues(side, other, shapes) {
  const inLine = side.shape < other.shape && side.axis === other.axis && close(side.at, other.at) && !onFrame(side.at);
  // The sides of a polygon that is a mere point at this size are on every line.
  const long = [side, other].every((each) => shapes[each.shape].kind === "rectangle" || each.high - each.low > NEAR);
  return inLine && long && side.low < other.high + NEAR && other.low < side.high + NEAR;
}

function sharedCorners(shapes) {
  const all = shapes.flatMap(({ kind, corners }, shape) =>
    (kind === "ellipse" ? [] : corners).map((place, corner) => ({ shape, corner, place })),
  );
  return all.flatMap((one) =>
    all
      .filter((other) => one.shape < other.shape && one.place.every((at, axis) => close(at, other.place[axis])))
      .map((other) => [one, other].map(({ shape, corner }) => [shape, corner])),
  );
}

// The shapes with these coordinates moved by `offset`, or by as much of it as keeps them on the plot and in order.
export function shifted(shapes, coordinates, offset) {
  const moving = new Set(coordinates.map(String));
  const limits = [0, 1].map(() => [-Infinity, Infinity]);
  for (const [shape, corner, axis] of coordinates) {
    const { kind, corners } = shapes[shape];
    const at = corners[corner][axis];
    let [low, high] = kind === "ellipse" ? [at - 1, at + 1] : [Math.min(at, 0), Math.max(at, 1)];
    const opposite = (corner + 2) % 4;
    if (kind === "rectangle" && !moving.has(`${[shape, opposite, axis]}`)) {
      const other = corners[opposite][axis];
      [low, high] = other < at ? [Math.min(at, other + 2 * NEAR), high] : [low, Math.max(at, other - 2 * NEAR)];
    }
    limits[axis] = [Math.max(limits[axis][0], low - at), Math.min(limits[axis][1], high - at)];
  }
  const by = offset.map((step, axis) => Math.max(limits[axis][0], Math.min(limits[axis][1], step)));
  return shapes.map((each, shape) => ({
    ...each,
    corners: each.corners.map((place, corner) =>
      place.map((at, axis) => (moving.has(`${[shape, corner, axis]}`) ? at + by[axis] : at)),
    ),
  }));
}

// An ellipse with one of its corners taken to `place`. The two that are a quarter turn away stay.
export function stretched(corners, corner, place) {
  const centre = [0, 1].map((axis) => corners.reduce((sum, each) => sum + each[axis], 0) / corners.length);
  const from = (point) => point.map((at, axis) => at - centre[axis]);
  const [held, kept] = [corner, corner + corners.length / 4].map((at) => from(corners[at % corners.length]));
  const area = (point) => point[0] * kept[1] - point[1] * kept[0];
  if (area(from(place)) / area(held) < 0.05) return corners;
  return corners.map((point) =>
    point.map((at, axis) => at + (area(from(point)) / area(held)) * (place[axis] - corners[corner][axis])),
  );
}
