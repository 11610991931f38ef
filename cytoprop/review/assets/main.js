// Draws the page whenever the study or the view of it changes.

import { byId, html } from "../../report/assets/page.js";
import { reorder } from "./commands.js";
import { details } from "./details.js";
import { showDrawing } from "./drawing.js";
import { grid, showGrid, showTiles } from "./grid.js";
import { say } from "./message.js";
import { neediestGate } from "./ranking.js";
import { follow, isSaving } from "./server.js";
import { showSidebar } from "./sidebar.js";
import { STRIP_HEIGHT, strip } from "./strip.js";
import { changed, isOpen, shiftOf, study, view } from "./study.js";
import { table } from "./table.js";
import { showToolbar } from "./toolbar.js";
import { counted, part, signed } from "./wording.js";

const WELCOME = "Drag a gate to correct it, and the other samples follow. Press A to accept a plot, or ? for all keys.";
const PANEL_WIDTH = 440;
const SETTLING_MS = 5000;
const FIRST_LOOK = 12; // Samples that are placed before the page chooses where to open.

const [figures, panel, sheet] = ["strip", "panel", "sheet"].map((name) => html("div", { class: name }));
const stage = byId("stage");
stage.append(figures, html("div", { class: "beside" }, grid.element, panel), sheet);

let opened = null;
let listed = 0;

function begin() {
  if (study.gates.length) say(WELCOME);
  else view.sample = study.suggested;
  if (study.shared) view.scope = "group";
}

// At first the page turns to what most needs a look as more becomes known, but never once it is being read or used.
function open() {
  const known = study.pending ? (study.samples.length - study.pending >= FIRST_LOOK ? "some" : "few") : "all";
  const free = !view.touched && (opened === "few" || performance.now() < SETTLING_MS);
  if (opened == null) begin();
  if (view.gate == null) view.mode = "draw";
  if (opened == null || (free && known !== opened)) reorder({ gate: neediestGate() ?? view.gate });
  else if (listed !== study.samples.length) reorder();
  [opened, listed] = [known, study.samples.length];
}

function showStage() {
  const withStrip = view.mode === "gate";
  const withPanel = view.mode === "draw" || (view.enlarged && view.mode !== "table");
  const width = stage.clientWidth - (withPanel ? PANEL_WIDTH : 0);
  const height = stage.clientHeight - (withStrip ? STRIP_HEIGHT + 4 : 0);
  [figures.hidden, panel.hidden, sheet.hidden] = [!withStrip, !withPanel, view.mode !== "table"];
  const shown = [study.tick, view.mode, view.order, view.sample, view.gate, view.live];
  if (view.mode === "draw") return showDrawing(panel, width, height);
  if (view.mode === "table") {
    showTiles([]);
    return part(sheet, [study.tick, view.order], table);
  }
  showGrid(width, height);
  if (withStrip) part(figures, [shown, width, grid.perPage], () => strip(stage.clientWidth));
  if (withPanel) part(panel, shown, details);
}

// How the work stands, and what the last change did to the selected gate in the other samples.
function showWork() {
  const follows = (sample) => view.gate != null && isOpen(sample, [view.gate]) && shiftOf(sample, view.gate);
  const moved = study.samples.filter(follows).sort((a, b) => Math.abs(follows(b)) - Math.abs(follows(a)));
  const effect =
    moved.length > 0 &&
    `${counted(moved.length, "sample")} followed, furthest ${moved[0].short} (${signed(follows(moved[0]))})`;
  const total = study.samples.length;
  part(byId("work"), [effect, study.pending, isSaving(), study.fault], () => [
    effect &&
      html(
        "button",
        {
          class: "effect",
          title: "Show the most changed first",
          click: () => reorder({ mode: "gate", sort: "change" }),
        },
        effect,
      ),
    study.pending > 0 && [
      html("progress", { max: total, value: total - study.pending, "aria-label": "Samples placed" }),
      `Placing gates: ${total - study.pending} of ${total}`,
    ],
    html("span", { class: study.fault ? "error" : "soft" }, study.fault || (isSaving() ? "Saving…" : "Saved")),
  ]);
  document.body.dataset.busy = !study.finished || isSaving();
}

let waiting = false;

function draw() {
  waiting = false;
  if (!study.samples.length) return;
  open();
  showSidebar();
  showStage();
  showToolbar();
  showWork();
}

document.addEventListener("changed", () => {
  document.body.dataset.busy = true;
  if (!waiting) queueMicrotask(draw);
  waiting = true;
});
new ResizeObserver(() => changed()).observe(stage);
follow();
