// The view for new gates: a population on axes and scales of the user's choice, and the tools to draw on it.

import { html } from "../../report/assets/page.js";
import { showGate } from "./commands.js";
import { dialog, textField } from "./dialogs.js";
import { actAndSelect } from "./gate_dialogs.js";
import { grid, showTiles } from "./grid.js";
import { sketch } from "./sketch.js";
import { backgateOn, changed, placeOf, selected, study, view } from "./study.js";
import { choice, indented, part } from "./wording.js";

const SCALES = { linear: "Linear", biex: "Biex", arcsinh: "Arcsinh", log: "Log" };
const SPREADS = { linear: "Top of the axis", log: "Bottom of the axis" };
const TOOLS = {
  polygon: ["Polygon", "Click each corner, then the first one again or Enter. Backspace takes one back."],
  rectangle: ["Rectangle", "Drag from corner to corner. A side on the frame is open."],
  quadrants: ["Quadrants", "Click where the lines cross."],
  range: ["Range", "Drag from one end to the other. An end on the frame is open."],
};
const NO_TOOL = "Choose a tool to draw. Double-click a gate to draw within it.";

let active = null;

const usualAxis = (channel) => ({ channel: channel.name, scale: channel.scale, spread: 0 });
const channelOf = (axis) => study.channels.find((channel) => channel.name === axis.channel);

// A population opens on its first plot, or else on the first two channels that no gate above it uses.
function completed(draft) {
  const parent = placeOf(draft.parent);
  const path = parent == null ? [] : draft.parent;
  const own = study.plots.find((plot) => plot.parent === parent)?.channels;
  const above = path.flatMap((_, depth) => study.plots[study.gates[placeOf(path.slice(0, depth + 1))].plot].channels);
  const rank = (channel) => above.includes(channel.name) + 2 * channel.minor;
  const unused = study.channels.toSorted((a, b) => rank(a) - rank(b)).slice(0, 2);
  const known = own?.map((name) => study.channels.find((channel) => channel.name === name)).filter(Boolean);
  return { tool: null, axes: (known?.length ? known : unused).map(usualAxis), ...draft, parent: path };
}

const redraft = (changes) => changed({ draft: { ...view.draft, ...changes } });

export function showDrawing(panel, width, height) {
  view.draft = completed(view.draft ?? { parent: [] });
  const { parent, axes, tool } = view.draft;
  const spec = { sample: selected().name, parent, axes };
  const item = {
    sample: view.sample,
    gate: null,
    spec,
    heading: parent.at(-1) ?? "All events",
    backgate: backgateOn(parent),
  };
  showTiles([item], { size: Math.floor(Math.min(height - 10, width)) }, (gate) => gate != null && showGate(gate));
  const { plot } = grid.tiles[0];
  if (active?.plot !== plot || active?.tool !== tool) {
    active?.element?.remove();
    active = { plot, tool, ...(plot && tool && sketch(plot, tool, (shapes) => name(spec, tool, shapes))) };
  }
  const suggested = !study.gates.length && study.suggested === view.sample;
  part(panel, [view.draft, study.structure, suggested, study.notice], () => controls(suggested));
}

async function name(spec, tool, shapes) {
  const [across, up] = spec.axes.map((axis) => channelOf(axis).marker);
  const sign = (corners, axis) => (corners[0][axis] === 0 ? "-" : "+");
  const usual = (corners) =>
    tool === "quadrants"
      ? `${across}${sign(corners, 0)} ${up}${sign(corners, 1)}`
      : up
        ? ""
        : across + sign(corners, 0);
  const places = shapes.length > 1 ? ["Top left", "Top right", "Bottom right", "Bottom left"] : ["Name"];
  // A name that is refused is asked for again, so that the shape is not lost.
  for (let names = shapes.map(usual); names; ) {
    const fields = names.map((each, at) => textField(places[at], each));
    const form = await dialog(shapes.length > 1 ? "Name the quadrants" : "Name the gate", fields, "Add");
    names = form?.getAll("text").map((text) => text.trim().replace(/\s+/g, " "));
    const gates = names?.map((each, at) => ({ name: each, corners: shapes[at] }));
    const action = { type: "draw", view: spec, polygon: tool === "polygon", gates };
    if (names && (await actAndSelect(action, [...spec.parent, names[0]]))) break;
  }
  redraft({ tool: null });
}

function controls(suggested) {
  const { parent, axes, tool } = view.draft;
  const parents = study.gates.map((gate, at) => [at, indented(gate)]);
  const within = (at) => (study.gates[at] ? showGate(+at) : changed({ draft: { parent: [] } }));
  const toolButton = ([each, [label]]) =>
    html(
      "button",
      {
        "aria-pressed": each === tool,
        click: ({ target }) => {
          target.blur();
          const up = axes[1] ?? usualAxis(study.channels.find((channel) => channel.name !== axes[0].channel));
          redraft({ tool: each === tool ? null : each, axes: each === "range" ? [axes[0]] : [axes[0], up] });
        },
      },
      label,
    );
  return [
    study.notice && html("p", { class: "notice" }, study.notice),
    suggested &&
      html("p", { class: "notice" }, `Draw on ${selected().name}: of all the samples, it will teach the rest best.`),
    html("div", { class: "row" }, choice("Within", [[-1, "All events"], ...parents], placeOf(parent) ?? -1, within)),
    [0, 1].map(axisRow),
    html("div", { class: "row joined" }, Object.entries(TOOLS).map(toolButton)),
    html("p", { class: "hint" }, TOOLS[tool]?.[1] ?? NO_TOOL),
    html("p", { class: "hint" }, "A new gate goes to every sample, placed for each."),
  ];
}

function axisRow(side) {
  const { axes } = view.draft;
  const axis = axes[side];
  const set = (to) => {
    const swapped = to && axes[1 - side]?.channel === to.channel;
    const pair = [to, swapped ? axis : axes[1 - side]];
    redraft({ axes: (side ? pair.reverse() : pair).filter(Boolean), tool: null });
  };
  const channels = study.channels.map((channel) => [channel.name, channel.label]);
  const choose = (channel) => set(channel ? usualAxis(channelOf({ channel })) : null);
  const spread = html("input", {
    type: "range",
    min: -4,
    max: 4,
    step: 0.5,
    value: axis?.spread ?? 0,
    "aria-label": `Spread of ${"XY"[side]}`,
    title: SPREADS[axis?.scale] ?? "Width of the linear part around zero",
    change: () => set({ ...axis, spread: +spread.value }),
  });
  const scales = axis && channelOf(axis).scale === "drawn" ? { drawn: "As drawn", ...SCALES } : SCALES;
  return html(
    "div",
    { class: "row" },
    choice("XY"[side], side ? [["", "Histogram"], ...channels] : channels, axis?.channel ?? "", choose),
    axis && choice(`Scale of ${"XY"[side]}`, scales, axis.scale, (scale) => set({ ...axis, scale }), false),
    axis && axis.scale !== "drawn" ? spread : null,
  );
}

addEventListener("keydown", (event) => {
  if (view.mode !== "draw" || !view.draft?.tool || document.querySelector("dialog")) return;
  const press = { Escape: () => redraft({ tool: null }), ...active.keys }[event.key];
  if (press) event.preventDefault();
  press?.();
});
