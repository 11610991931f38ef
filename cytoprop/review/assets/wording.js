// Small pieces that several parts of the page show.

import { html, percent, percentText } from "../../report/assets/page.js";
import { study } from "./study.js";

export const signed = (shift) => `${shift > 0 ? "▲" : "▼"} ${percent(Math.abs(shift))}`;
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
export const indented = (gate) => `${"\u2002".repeat(gate.path.length)}${gate.path.at(-1)}`;
export const MARKS = { drawn: "✎", corrected: "✎", accepted: "✓" };

// The figures of --background and --absolute.
export const derivedTexts = ({ net, perUl } = {}) =>
  [net != null && `net ${percentText(net)}`, perUl != null && `${+perUl.toPrecision(3)}/µl`].filter(Boolean);

export function stateOf(sample, gate) {
  const state = sample.states[gate];
  if (sample.excluded || sample.error) return sample.excluded ? "excluded" : "failed";
  return state === "proposed" && study.gates[gate].pinned ? "pinned" : state;
}

export function stateChip(sample, gate) {
  const state = stateOf(sample, gate);
  return html("span", { class: `chip ${state}` }, MARKS[state] ? `${MARKS[state]} ` : "", state);
}

// A drop-down list of {value: text}. It lets go of the keyboard, which belongs to the shortcuts.
export function choice(label, options, chosen, choose, shown = true) {
  const list = html(
    "select",
    {
      "aria-label": label,
      change: () => {
        list.blur();
        choose(list.value);
      },
    },
    (Array.isArray(options) ? options : Object.entries(options)).map(([value, text]) =>
      html("option", { value }, text),
    ),
  );
  list.value = chosen;
  return html("label", {}, shown ? label : null, list);
}

// Draws a part of the page again only if what it shows has changed, so that open lists and presses survive.
export function part(element, shows, build) {
  const key = JSON.stringify(shows);
  if (element.shown === key) return;
  element.shown = key;
  element.replaceChildren(...[build()].flat(Infinity).filter(Boolean));
}
