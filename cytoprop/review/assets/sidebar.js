// The gate tree, with the selected sample's figures and what is left to review of each gate.

import { byId, html, percent } from "../../report/assets/page.js";
import { button, showGate } from "./commands.js";
import { doubtsOf, figureOf, isOpen, selected, shiftOf, study, view } from "./study.js";
import { counted, part } from "./wording.js";

const [heading, list, tools] = ["heading", "list", "tools"].map((name) => html("div", { class: name }));
byId("gates").append(heading, list, tools);

function describe(gate, place) {
  const count = (test) => study.samples.filter(test).length;
  const { value } = figureOf(selected(), place) ?? {};
  const live = view.live?.sample === view.sample && value !== selected().figures[place]?.value;
  return {
    name: gate.path.at(-1),
    depth: gate.path.length - 1,
    marks: [gate.pinned && "pinned", place === view.backgate && "backgated", gate.formula && "Boolean"].filter(Boolean),
    value: value == null ? "" : percent(value),
    live,
    left: count((sample) => isOpen(sample, [place])),
    doubted: count((sample) => doubtsOf(sample, [place]).length),
    moved: count((sample) => shiftOf(sample, place)),
    chosen: place === view.gate,
  };
}

function row({ name, depth, marks, value, live, left, doubted, moved, chosen }, place) {
  const label = html(
    "span",
    { class: "name" },
    name,
    marks.map((mark) => html("i", { class: mark }, mark)),
  );
  label.style.paddingLeft = `${Math.min(depth, 10) * 7}px`;
  const status = `${counted(left, "sample")} left to review, ${doubted} in doubt`;
  return html(
    "button",
    {
      class: "gate-row",
      "aria-current": chosen,
      title: name, // A row may be drawn again between press and release, and so miss its click.
      pointerdown: () => showGate(place),
      click: ({ currentTarget, detail }) => (detail ? currentTarget.blur() : showGate(place)),
    },
    label,
    html(
      "span",
      { class: "moved", title: `The last change moved it in ${counted(moved, "sample")}` },
      moved ? "●" : "",
    ),
    html("span", { class: live ? "value live" : "value" }, value),
    html(
      "span",
      { class: `left ${doubted ? "doubted" : left ? "" : "done"}`, title: status },
      doubted ? `◇ ${doubted}` : left || "✓",
    ),
  );
}

export function showSidebar() {
  const rows = study.gates.map(describe);
  part(heading, selected().name, () => [
    html("span", { title: selected().name }, "% of parent in ", html("b", {}, selected().short)),
    html("span", {}, "Left"),
  ]);
  part(list, rows, () => (rows.length ? rows.map(row) : html("p", { class: "soft" }, "No gates yet.")));
  if (list.chosen !== view.gate) list.children[view.gate]?.scrollIntoView({ block: "nearest" });
  list.chosen = view.gate;
  const gate = study.gates[view.gate];
  part(tools, [gate?.pinned, gate?.kind, view.backgate], () =>
    ["pin", "backgate", "rename", "copy", "combine", "remove"].map((name) => button(name)),
  );
}
