// Changes to the gate tree that need a name or a choice. Each applies to the selected gate, in every sample.

import { html } from "../../report/assets/page.js";
import { dialog, listField, textField } from "./dialogs.js";
import { act } from "./server.js";
import { changed, isUnder, keyOf, pathOf, placeOf, study, view } from "./study.js";
import { counted, indented } from "./wording.js";

export async function actAndSelect(action, path) {
  const done = await act(action);
  if (done) changed({ gate: placeOf(path) ?? view.gate });
  return done;
}

export async function rename() {
  const gate = pathOf(view.gate);
  const form = await dialog("Rename the gate", textField("Name", gate.at(-1)), "Rename");
  const name = form?.get("text").trim();
  if (name && name !== gate.at(-1)) actAndSelect({ type: "rename", gate, name }, [...gate.slice(0, -1), name]);
}

export async function remove() {
  const gate = pathOf(view.gate);
  const below = study.gates.filter((each) => isUnder(each.path, gate)).length - 1;
  const text = `It goes from every sample${below ? `, with the ${counted(below, "gate")} below it` : ""}, as do Boolean gates that use it. Undo brings them back.`;
  if (await dialog(`Delete ${gate.at(-1)}?`, html("p", {}, text), "Delete")) act({ type: "delete", gate });
}

export async function copy() {
  const gate = pathOf(view.gate);
  const parents = study.gates.flatMap((each, at) => (isUnder(each.path, gate) ? [] : [[at, indented(each)]]));
  const hasChildren = study.gates.some((each) => each.path.length > gate.length && isUnder(each.path, gate));
  const choices = [
    ["gate", hasChildren ? "This gate and those below it" : "This gate"],
    ["plot", "Every gate of its plot, and those below them"],
    ...(hasChildren ? [["children", "Only the gates below it"]] : []),
  ];
  const fields = [listField("Copy", "what", choices), listField("To", "parent", [[-1, "All events"], ...parents])];
  const form = await dialog(`Copy ${gate.at(-1)} to another parent`, fields, "Copy");
  if (!form) return;
  const { parent: above, plot, kind } = study.gates[view.gate];
  const chosen = {
    gate: (each) => keyOf(each.path) === keyOf(gate),
    plot: (each) => each.parent === above && each.plot === plot && (each.kind === "boolean") === (kind === "boolean"),
    children: (each) => each.parent === view.gate,
  }[form.get("what")];
  const gates = study.gates.filter(chosen).map((each) => each.path);
  const parent = pathOf(form.get("parent"));
  actAndSelect({ type: "copy", gates, parent }, [...parent, gates[0].at(-1)]);
}

export async function combine() {
  const box = (gate, at) =>
    html(
      "label",
      {},
      html("input", { type: "checkbox", name: "operand", value: at, ...(at === view.gate && { checked: "" }) }),
      indented(gate),
    );
  const operators = [
    ["and", "all of these (AND)"],
    ["or", "any of these (OR)"],
    ["not", "none of these (NOT)"],
  ];
  const fields = [
    textField("Name"),
    listField("Events in", "operator", operators),
    html("div", { class: "checks" }, study.gates.map(box)),
    html("p", { class: "soft" }, "It goes under the nearest parent that they share."),
  ];
  const form = await dialog("Add a Boolean gate", fields, "Add");
  if (!form) return;
  const [name, operands] = [form.get("text").trim(), form.getAll("operand").map(pathOf)];
  const parent = (operands[0] ?? []).slice(0, -1);
  while (!operands.every((path) => isUnder(path.slice(0, -1), parent))) parent.pop();
  actAndSelect({ type: "combine", parent, name, operator: form.get("operator"), operands }, [...parent, name]);
}
