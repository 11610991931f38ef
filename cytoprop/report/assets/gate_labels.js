// The names and frequencies of gates, placed on their plot.

// A name on one line of `most` letters, or on two if it has a space to break at.
function wrapped(name, most) {
  const space = name.length > most ? name.lastIndexOf(" ", most) : -1;
  return (space > 0 ? [name.slice(0, space), name.slice(space + 1)] : [name]).map((line) => shorten(line, most));
}

function encloses(corners, [x, y]) {
  return corners.reduce((inside, [x0, y0], at) => {
    const [x1, y1] = corners[(at + 1) % corners.length];
    return inside !== (y0 > y !== y1 > y && x < x0 + ((y - y0) * (x1 - x0)) / (y1 - y0));
  }, false);
}

// Each label takes the place around its gate that hides the fewest events, other gates and labels.
function labelGates(chart, gates, labels, crowding, ranges) {
  const side = chart.right - chart.left;
  const inside = (at, size = 0) => Math.max(0, Math.min(1 - size, at));
  const boxes = gates.map(
    (corners) =>
      corners &&
      [0, 1].map((axis) =>
        [Math.min, Math.max].map((end) =>
          inside(corners.reduce((most, corner) => end(most, corner[axis]), corners[0][axis])),
        ),
      ),
  );
  const overlap = (one, other) =>
    one.reduce(
      (area, [low, high], axis) => area * Math.max(0, Math.min(high, other[axis][1]) - Math.max(low, other[axis][0])),
      1,
    );
  const placed = [];
  labels.forEach(({ name, value, doubted, faint }, gate) => {
    if (!boxes[gate] || (faint && labels.length > 6)) return;
    const [[left, right], [bottom, top]] = boxes[gate];
    const most = Math.floor((side * (labels.length > 2 ? Math.max(right - left - 0.05, 0.36) : 0.6)) / 5.5);
    const lines = [...wrapped(name, most), `${doubted ? "◇ " : ""}${value}`];
    const [width, height, gap] = [
      6 + 5.6 * Math.max(...lines.map((line) => line.length)),
      1 + 11 * lines.length,
      3,
    ].map((size) => size / side);
    const middle = (left + right - width) / 2;
    const within = [right - width - gap, left + gap, middle].flatMap((x) => [
      [x, top - height - gap],
      [x, bottom + gap],
    ]);
    // The outer corner first, which is where a quadrant's label belongs.
    const outward = ([x, y]) => -Math.hypot(x + width / 2 - 0.5, y + height / 2 - 0.5);
    const around = [
      [middle, top + gap],
      [middle, bottom - height - gap],
      [right + gap, top - height],
      [left - width - gap, top - height],
    ];
    const choices = (
      ranges ? [around[0], ...within] : [...within.sort((a, b) => outward(a) - outward(b)), ...around]
    ).map(([x, y], rank) => {
      const box = [
        [inside(x, width), inside(x, width) + width],
        [inside(y, height), inside(y, height) + height],
      ];
      const rim = [0, 0.5, 1].flatMap((across) => box[1].map((up) => [box[0][0] + across * width, up]));
      const share = (corners) => (corners ? rim.filter((point) => encloses(corners, point)).length / rim.length : 0);
      const cells = [0.15, 0.5, 0.85].flatMap((across) =>
        [0.25, 0.75].map(
          (up) =>
            crowding[
              Math.floor((box[1][0] + up * height) * COARSE) * COARSE +
                Math.floor(inside(box[0][0] + across * width, 0.01) * COARSE)
            ],
        ),
      );
      const own = share(gates[gate]);
      const hidden = cells.reduce((sum, each) => sum + each) / cells.length;
      const straddling = Math.min(own, 1 - own);
      // Within another gate and outside its own, it would seem to name the other.
      const astray = (1 - own) * Math.max(0, ...gates.filter((_, at) => at !== gate).map(share));
      const covered = placed.reduce((sum, other) => sum + overlap(box, other), 0) / (width * height);
      return { box, cost: hidden + 2 * straddling + 8 * astray + 9 * covered + 0.01 * rank };
    });
    const { box } = choices.reduce((best, each) => (each.cost < best.cost ? each : best));
    placed.push(box);
    lines.forEach((line, row) =>
      chart.add(
        "text",
        {
          class: `gate-label${row === lines.length - 1 ? " value" : ""}${faint ? " faint" : ""}`,
          x: chart.along((box[0][0] + box[0][1]) / 2),
          y: chart.above(box[1][1]) + 9 + 11 * row,
        },
        line,
      ),
    );
  });
}
