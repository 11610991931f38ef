// The two rows of controls at the top of the page.

import { byId, html } from "../../report/assets/page.js";
import { button, COMMANDS, isOffered, reorder } from "./commands.js";
import { dialog } from "./dialogs.js";
import { grid } from "./grid.js";
import { progress, SORTS } from "./ranking.js";
import { changed, selected, study, view } from "./study.js";
import { choice, counted, part } from "./wording.js";

const [brand, modes, done, history, subject, options, signing] = "brand modes done history subject options signing"
  .split(" ")
  .map((name) => html("div", { class: name }));
const search = html("input", {
  type: "search",
  placeholder: "Find samples",
  "aria-label": "Find samples",
  input: () => reorder({ search: search.value, touched: true }),
  keydown: (event) => event.key === "Enter" && search.blur(),
});
byId("header").append(brand, modes, search, done, history);
byId("toolbar").append(subject, options, signing);

export function showToolbar() {
  const offered = Object.keys(COMMANDS).map(isOffered);
  const { left, total } = progress();
  document.title = `${study.name} · cytoprop review`;
  part(brand, study.name, () => [html("b", {}, "cytoprop"), html("span", { title: study.name }, study.name)]);
  part(modes, [view.mode, offered], () =>
    ["gate", "sample", "table", "draw"].map((mode) => button(mode, { "aria-pressed": mode === view.mode })),
  );
  const failed = study.samples
    .filter((sample) => sample.error && !sample.excluded)
    .map(({ name, error }) => `${name} failed: ${error}`);
  const warnings = [...failed, ...study.warnings];
  part(done, [left, total, warnings], () => [
    warnings.length > 0 &&
      html("button", { class: "warnings", click: () => showWarnings(warnings) }, counted(warnings.length, "warning")),
    total > 0 && [
      html("progress", { max: total, value: total - left, "aria-label": "Plots reviewed" }),
      html("span", {}, left ? `${left.toLocaleString("en")} of ${counted(total, "plot")} left` : "All reviewed"),
      left > 0 && button("next"),
    ],
  ]);
  part(history, [study.undo, study.redo, offered], () => [
    ["undo", "redo"].map((name) =>
      button(
        name,
        (study[name] && { title: `${COMMANDS[name].label}: ${study[name].label} (${COMMANDS[name].key})` }) || {},
      ),
    ),
    button("export"),
    button("help"),
  ]);

  const inGrid = ["gate", "sample"].includes(view.mode);
  const names = view.order.map((place) => [place, study.samples[place].short]);
  const pages = [Math.floor(grid.at / grid.perPage) + 1, Math.ceil(grid.items.length / grid.perPage)];
  part(subject, [view.mode, view.sample, names, pages], () => [
    view.mode === "table" &&
      html(
        "span",
        { class: "soft" },
        "◇ in doubt · ✓ accepted · ✎ drawn or corrected. Click a figure to see its plot.",
      ),
    ["sample", "draw"].includes(view.mode) && [
      button("before"),
      choice("Sample", names, view.sample, (place) => changed({ sample: +place, touched: true }), false),
      button("after"),
    ],
    inGrid &&
      pages[1] > 1 &&
      html("span", { class: "pages" }, button("pageUp"), pages.join(" of "), button("pageDown")),
  ]);
  part(options, [view.mode, view.sort, view.scope, view.overlay, view.sample, study.shared], () =>
    view.mode === "table"
      ? []
      : [
          view.mode === "gate" && choice("Order", SORTS, view.sort, (sort) => reorder({ sort, touched: true }), false),
          choice("Overlay", overlays(), view.overlay, (overlay) => changed({ overlay }), false),
          choice("Drags change", scopes(), view.scope, (scope) => changed({ scope })),
        ],
  );
  options.classList.toggle("wide-scope", view.scope === "all");
  part(signing, [inGrid, offered, selected().excluded, view.enlarged], () =>
    inGrid
      ? [
          html(
            "span",
            { class: "joined" },
            button("accept", { class: "primary" }),
            button("acceptPage"),
            button("acceptSample"),
          ),
          ["reopen", "exclude", "enlarge"].map((name) => button(name)),
        ]
      : [],
  );
}

function overlays() {
  const chosen = view.overlay.startsWith("sample:") && [view.overlay, `Overlay ${view.overlay.slice(7)}`];
  const own = [`sample:${selected().name}`, `Overlay ${selected().name}`];
  return [
    ["", "No overlay"],
    ["source", "Overlay the source"],
    study.hasControls && ["control", "Overlay the control"],
    chosen,
    own[0] !== view.overlay && own,
  ].filter(Boolean);
}

const scopes = () => ({
  sample: "this sample",
  ...(study.shared && { group: `its ${study.shared}'s tubes` }),
  all: "all not yet accepted",
});

const showWarnings = (warnings) =>
  dialog(
    "Warnings",
    html(
      "ul",
      {},
      warnings.map((warning) => html("li", {}, warning)),
    ),
  );
