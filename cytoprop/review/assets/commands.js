// Everything that a button or a key does.

import { html } from "../../report/assets/page.js";
import { dialog, textField } from "./dialogs.js";
import { exportDialog } from "./exports.js";
import { combine, copy, remove, rename } from "./gate_dialogs.js";
import { grid } from "./grid.js";
import { say } from "./message.js";
import { neediestGate, ordered } from "./ranking.js";
import { act, isOwn } from "./server.js";
import { changed, gatesWith, isOpen, pathOf, plotOf, selected, study, view } from "./study.js";

export function showGate(gate, mode = view.mode) {
  if (mode === "draw") return changed({ gate, draft: { parent: pathOf(gate) }, touched: true });
  if (mode === "sample") return changed({ mode, gate, touched: true });
  const samePlot = view.mode === "gate" && view.gate != null && plotOf(gate) === plotOf(view.gate);
  changed({ mode: "gate", gate, touched: true });
  if (!samePlot) reorder();
}

export function reorder(changes = {}) {
  Object.assign(view, changes);
  const order = ordered(view.mode === "gate" ? view.gate : null);
  const stays = (view.mode !== "gate" || view.enlarged) && order.includes(view.sample);
  changed({ order, sample: stays ? view.sample : (order[0] ?? view.sample) });
}

function showMode(mode) {
  const { sample } = view;
  reorder({ mode, enlarged: false, touched: true, draft: mode === "draw" ? { parent: pathOf(view.gate) } : null });
  if (view.order.includes(sample)) changed({ sample });
}

function step(by) {
  const item = grid.items[Math.max(0, Math.min(grid.items.length - 1, grid.at + by))];
  if (item) changed({ ...item, touched: true });
}

// The next gate of the tree, or in one sample's view the next sample.
function across(by) {
  if (view.mode === "gate") return study.gates[view.gate + by] && showGate(view.gate + by);
  changed({ sample: view.order[view.order.indexOf(view.sample) + by] ?? view.sample, touched: true });
}

function next() {
  const gate = neediestGate(view.mode === "gate" ? plotOf(view.gate) : null);
  if (gate == null) say("Nothing is left to review. Export the table or the report.", "notice");
  else reorder({ mode: "gate", gate, sort: "need", touched: true });
}

// What is accepted is what the tiles show: the server refuses if their gates have moved since.
async function accept(tiles) {
  const ready = tiles.filter((tile) => tile.data && isOpen(tile.sample, gatesWith(tile.gate)));
  const plots = ready.map(({ sample, gate, data }) => ({
    sample: sample.name,
    gates: gatesWith(gate).map(pathOf),
    version: data.version,
  }));
  if (tiles.some((tile) => !tile.data && !tile.sample.error && !tile.fault))
    return say("Wait for the plots.", "notice");
  const last = grid.at - grid.tiles.findIndex((tile) => tile.isSelected) + grid.tiles.indexOf(tiles.at(-1));
  const accepted = new Set(tiles.map(({ sample, gate }) => `${sample.place} ${gate}`));
  const left = [...grid.items.slice(last + 1), ...grid.items.slice(0, last)].find(
    ({ sample, gate }) => !accepted.has(`${sample} ${gate}`) && isOpen(study.samples[sample], gatesWith(gate)),
  );
  const { sample, gate } = view;
  if (left) changed(left);
  if (plots.length && !(await act({ type: "accept", plots }))) return changed({ sample, gate });
  if (!left) view.mode === "gate" ? next() : nextSample();
}

function nextSample() {
  const all = [...study.gates.keys()];
  const at = view.order.indexOf(view.sample);
  const sample = [...view.order.slice(at + 1), ...view.order.slice(0, at)].find((place) =>
    isOpen(study.samples[place], all),
  );
  if (sample == null) say("No other sample is left to review.", "notice");
  else changed({ sample, gate: 0 });
}

async function acceptSample() {
  const { name, version } = selected();
  const plots = [{ sample: name, gates: study.gates.map((gate) => gate.path), version }];
  if (await act({ type: "accept", plots })) view.mode === "sample" ? nextSample() : step(1);
}

async function exclude() {
  const { name, excluded } = selected();
  if (excluded) return act({ type: "exclude", sample: name, reason: "" });
  const form = await dialog(`Exclude ${name}`, textField("Reason", "", 300), "Exclude");
  if (form?.get("text").trim()) act({ type: "exclude", sample: name, reason: form.get("text").trim() });
}

async function travel(type) {
  const { label } = study[type];
  const warning = html("p", {}, `This was done in another tab: ${label}`);
  const [seen, verb] = [study.revision, type === "undo" ? "Undo" : "Redo"];
  if (isOwn(study[type]) || (await dialog(`${verb} it?`, warning, verb))) act({ type }, seen);
}

function help() {
  const rows = Object.values(COMMANDS)
    .filter((command) => command.key && command.help)
    .map(({ key, help }) => html("div", {}, html("kbd", {}, key), help));
  dialog("Keys", html("div", { class: "keys" }, rows, html("div", {}, html("kbd", {}, "Arrows"), "Select a tile")));
}

const hasGate = () => view.gate != null;
const inGrid = () => hasGate() && ["gate", "sample"].includes(view.mode) && grid.items.length > 0;
const onPlot = () => ({ sample: selected().name, gates: gatesWith(view.gate).map(pathOf) });
const mode = (label, key, help) => ({ label, key, help, run: () => showMode(label.toLowerCase()), when: hasGate });

export const COMMANDS = {
  accept: {
    label: "Accept plot",
    key: "A",
    help: "Accept the selected plot",
    when: inGrid,
    run: () => accept(grid.tiles.filter((tile) => tile.isSelected)),
  },
  acceptPage: {
    label: "Page",
    key: "P",
    help: "Accept every plot on the page",
    when: inGrid,
    run: () => accept(grid.tiles),
  },
  acceptSample: {
    label: "Sample",
    key: "S",
    help: "Accept every gate of the selected sample",
    when: inGrid,
    run: acceptSample,
  },
  reopen: {
    label: "Reopen",
    key: "R",
    help: "Let cytoprop place the selected plot's gates again",
    when: () => inGrid() && gatesWith(view.gate).some((gate) => selected().states[gate] !== "proposed"),
    run: () => act({ type: "reopen", ...onPlot() }),
  },
  exclude: {
    label: () => (selected().excluded ? "Include" : "Exclude"),
    key: "X",
    help: "Exclude the selected sample, or take it back",
    when: inGrid,
    run: exclude,
  },
  next: { label: "Next", key: "N", help: "Go to the gate that most needs a look", when: hasGate, run: next },
  pin: {
    label: () => (study.gates[view.gate]?.pinned ? "Unpin" : "Pin"),
    key: "T",
    help: "Pin the plot's gates as a template, as the selected sample has them",
    when: () => hasGate() && study.gates[view.gate].kind !== "boolean",
    run: () => act({ type: "pin", ...onPlot(), pinned: !study.gates[view.gate].pinned }),
  },
  backgate: {
    label: () => (view.backgate == null ? "Backgate" : "No backgate"),
    key: "B",
    help: "Show the selected population in red on the plots above it",
    when: hasGate,
    run: () =>
      changed(view.backgate == null ? { backgate: view.gate, mode: "sample", enlarged: false } : { backgate: null }),
  },
  rename: { label: "Rename", key: "F2", help: "Rename the gate", when: hasGate, run: rename },
  copy: { label: "Copy to…", help: "Copy the gate, with those below it, to another parent", when: hasGate, run: copy },
  combine: { label: "Boolean…", help: "Add a gate that combines others", when: hasGate, run: combine },
  remove: { label: "Delete", key: "Delete", help: "Delete the gate", when: hasGate, run: remove },
  undo: { label: "Undo", key: "Ctrl+Z", help: "Undo", when: () => study.undo, run: () => travel("undo") },
  redo: { label: "Redo", key: "Ctrl+Y", help: "Redo", when: () => study.redo, run: () => travel("redo") },
  enlarge: {
    label: () => (view.enlarged ? "Grid" : "Enlarge"),
    key: "Enter",
    help: "Enlarge the selected plot, or go back",
    when: inGrid,
    run: () => changed({ enlarged: !view.enlarged, touched: true }),
  },
  back: { key: "Escape", when: () => view.enlarged, run: () => changed({ enlarged: false }) },
  gate: mode("Gate", "1", "One gate across the samples"),
  sample: mode("Sample", "2", "One sample's gating sequence"),
  table: mode("Table", "3", "Every figure, and what is left"),
  draw: { ...mode("Draw", "4", "Draw gates within the selected one"), when: () => true },
  before: { label: "‹", key: "[", help: "Previous gate, or sample", run: () => across(-1) },
  after: { label: "›", key: "]", help: "Next gate, or sample", run: () => across(1) },
  pageUp: { label: "‹", key: "PageUp", help: "Previous page", when: inGrid, run: () => step(-grid.perPage) },
  pageDown: { label: "›", key: "PageDown", help: "Next page", when: inGrid, run: () => step(grid.perPage) },
  left: { key: "ArrowLeft", when: inGrid, run: () => step(-1) },
  right: { key: "ArrowRight", when: inGrid, run: () => step(1) },
  up: { key: "ArrowUp", when: inGrid, run: () => step(-grid.columns) },
  down: { key: "ArrowDown", when: inGrid, run: () => step(grid.columns) },
  export: {
    label: "Export",
    help: "The table, the report, and the command that repeats them",
    when: hasGate,
    run: exportDialog,
  },
  help: { label: "?", key: "?", help: "This list", run: help },
};

export const isOffered = (name) => !COMMANDS[name].when || Boolean(COMMANDS[name].when());

export function button(name, attributes = {}) {
  const { label, key, help, run } = COMMANDS[name];
  const click = ({ currentTarget }) => {
    currentTarget.blur();
    run();
  };
  const title = key ? `${help} (${key})` : help;
  const made = html("button", { title, click, ...attributes }, typeof label === "function" ? label() : label);
  made.disabled = !isOffered(name);
  return made;
}

addEventListener("keydown", (event) => {
  const typing =
    event.target.closest("input[type=search], select") || (event.key === "Enter" && event.target.closest("button"));
  if (typing || event.altKey || document.querySelector("dialog[open]") || !study.samples.length) return;
  const key = event.key.length === 1 ? event.key.toUpperCase() : event.key;
  const pressed = event.ctrlKey || event.metaKey ? `Ctrl+${event.shiftKey && key === "Z" ? "Y" : key}` : key;
  const name = Object.keys(COMMANDS).find((each) => COMMANDS[each].key === pressed);
  // A key that is held down must not sign off plots unseen.
  if (!name || !isOffered(name) || (event.repeat && name.startsWith("accept"))) return;
  event.preventDefault();
  COMMANDS[name].run();
});
