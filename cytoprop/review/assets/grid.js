// A page of tiles: one gate across the samples, or one sample's gating sequence. Enlarged, a page is one tile.

import { html } from "../../report/assets/page.js";
import { say } from "./message.js";
import { ask, post } from "./server.js";
import { backgateOn, changed, keyOf, pathOf, plotOf, study, view } from "./study.js";
import { Tile } from "./tile.js";

const GAP = 6;
const FRAME = 6;
const CAPTION = 42;
const CAPTION_WIDTH = 250;
const LEAST_SIZE = 172;

// What is on screen: all the `items`, each a sample and a gate, and the page of `tiles` that has the selected one.
export const grid = { element: html("div", { class: "grid" }), items: [], tiles: [], at: 0, columns: 1, perPage: 1 };

let known = new Map();

export function itemsOf() {
  if (view.gate == null) return [];
  if (view.mode === "gate") return view.order.map((sample) => ({ sample, gate: view.gate }));
  const firsts = study.gates.flatMap((gate, at) => (gate.kind === "boolean" || plotOf(at).gates[0] === at ? [at] : []));
  const holds = (first) => study.gates[first].kind !== "boolean" && plotOf(first).gates.includes(view.gate);
  return firsts.map((first) => ({ sample: view.sample, gate: holds(first) ? view.gate : first }));
}

// The largest tiles that show all the items, or else as many as fit.
function arrange(count, width, height) {
  const fits = [];
  for (let rows = 1; rows <= 8; rows++)
    for (let columns = 1; columns <= 12; columns++) {
      const size = Math.min((width + GAP) / columns, (height + GAP) / rows - CAPTION) - GAP - FRAME;
      if (size >= LEAST_SIZE || rows * columns === 1)
        fits.push({ columns, perPage: rows * columns, size: Math.max(Math.floor(size), 120) });
    }
  const shown = (fit) => Math.min(fit.perPage, count);
  return fits.sort((a, b) => shown(b) - shown(a) || b.size - a.size || a.perPage - b.perPage)[0];
}

export function showGrid(width, height) {
  const items = itemsOf();
  const { columns, perPage, size } = arrange(view.enlarged ? 1 : items.length, width, height);
  const at = Math.max(
    0,
    items.findIndex(({ sample, gate }) => sample === view.sample && gate === view.gate),
  );
  Object.assign(grid, { items, at, columns, perPage: view.enlarged ? 1 : perPage });
  const first = at - (at % grid.perPage);
  const shown = items.slice(first, first + grid.perPage).map(({ sample, gate }) => {
    const { name, short } = study.samples[sample];
    const combined = study.gates[gate].kind === "boolean";
    const parent = study.gates[plotOf(gate).parent]?.name ?? "All events";
    return {
      sample,
      gate,
      spec: { sample: name, gate: pathOf(plotOf(gate).gates[0]) },
      heading: view.mode === "gate" ? short : combined ? `${study.gates[gate].name}, in red` : parent,
      backgate: combined ? gate : backgateOn(pathOf(plotOf(gate).parent)),
      key: combined && keyOf(pathOf(gate)),
    };
  });
  // Spare width goes to the captions.
  const room = Math.min((width + GAP) / columns - GAP - FRAME, CAPTION_WIDTH);
  showTiles(shown, { columns, size, width: Math.max(size, Math.floor(room)) }, () =>
    changed({ enlarged: !view.enlarged }),
  );
}

// Tiles that stay on screen are kept, with their pictures.
export function showTiles(shown, { columns = 1, size = 0, width = size } = {}, open = null) {
  const kept = new Map();
  grid.tiles = shown.map((item) => {
    const key = JSON.stringify([view.mode, item.spec, item.key]);
    const tile = known.get(key) ?? new Tile(open);
    tile.place({ ...item, size });
    kept.set(key, tile);
    return tile;
  });
  known = kept;
  const { element, tiles } = grid;
  element.style.setProperty("--size", `${size}px`);
  element.style.setProperty("--width", `${width}px`);
  element.style.setProperty("--columns", columns);
  if (tiles.length !== element.children.length || tiles.some((tile, at) => tile.element !== element.children[at]))
    element.replaceChildren(...tiles.map((tile) => tile.element));
  watch([...new Set(tiles.map((tile) => tile.sample.name))]);
  load();
}

let watched = "";

// The samples on screen are placed before the rest.
function watch(samples) {
  if (JSON.stringify(samples) !== watched) post("watch", samples).catch((fault) => say(fault.message, "error"));
  watched = JSON.stringify(samples);
}

let loading = false;

// A few at a time, so that the first tiles show early and a correction never waits for a whole page.
async function load() {
  if (loading) return;
  loading = true;
  const next = () => grid.tiles.filter((tile) => tile.needsData).slice(0, 4);
  try {
    for (let tiles = next(); tiles.length; tiles = next()) {
      const wanted = tiles.map((tile) => tile.wanted);
      const answers = await ask(
        "tiles",
        tiles.map((tile) => tile.request),
      );
      for (const [at, tile] of tiles.entries()) tile.receive(wanted[at], answers[at]);
      changed();
    }
  } catch (fault) {
    say(fault.message, "error");
  }
  loading = false;
}
