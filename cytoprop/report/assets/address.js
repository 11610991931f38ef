// What the page shows is kept in its address, so that Back, Forward, reload and bookmarks keep it.

import { byId, chooser, html, whole } from "./page.js";

export const state = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
export const numbers = (text) => (text ? text.split(",").map(Number) : []);
let redraw;

// `render` draws what the address names, and is told whether a click led there.
// It returns the changes that the left and right arrow keys make, if any.
export function follow(render) {
  let steps;
  redraw = (clicked) => {
    const focused = document.activeElement?.getAttribute("aria-label");
    steps = render(clicked);
    byId("tooltip").hidden = true;
    const controls = [...(document.querySelector("dialog[open]") ?? document).querySelectorAll("select, button")];
    controls.find((each) => focused && each.getAttribute("aria-label") === focused)?.focus({ preventScroll: true });
  };
  addEventListener("popstate", () => redraw(false));
  // Up and down are left to a menu that has the focus.
  addEventListener("keydown", (event) => {
    const side = ["ArrowLeft", "ArrowRight"].indexOf(event.key);
    if (side < 0 || !steps || event.altKey || event.metaKey || event.ctrlKey || event.target.type === "search") return;
    event.preventDefault();
    if (steps[side]) go(steps[side]);
  });
  redraw(false);
}

export function address(changes) {
  const entries = Object.entries({ ...state(), ...changes }).filter(([, value]) => value != null && value !== "");
  return `#${new URLSearchParams(entries)}`;
}

export function go(changes, replace = false) {
  history[replace ? "replaceState" : "pushState"](null, "", address(changes));
  redraw(true);
}

export function link(changes, attributes, ...children) {
  const click = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(changes);
  };
  return html("a", { href: address(changes), click, ...attributes }, ...children);
}

// A menu whose choice is kept in the address under `name`. `options` are pairs of a value and its text.
export function menu(label, name, options, chosen = state()[name], others = {}) {
  const place = Math.max(
    0,
    options.findIndex(([value]) => value === chosen),
  );
  const choose = (choice) => go({ [name]: options[choice][0], page: null, ...others });
  return html(
    "label",
    {},
    `${label} `,
    chooser(
      label,
      options.map(([, text]) => text),
      place,
      choose,
    ),
  );
}

export const stepButton = (text, changes, label = text) =>
  Object.assign(html("button", { click: () => go(changes), "aria-label": label }, text), { disabled: !changes });

// One page of `items`, and a pager that also says in print what is left out.
export function paged(items, size) {
  const pages = Math.ceil(items.length / size);
  if (pages < 2 || state().page === "all") return [items, null];
  const page = Math.max(1, Math.min(pages, Math.floor(state().page) || 1));
  const shown = items.slice((page - 1) * size, page * size);
  const buttons = [
    stepButton("← Previous", page > 1 && { page: page - 1 }),
    stepButton("Next →", page < pages && { page: page + 1 }),
    stepButton("All", { page: "all" }),
  ];
  const text = `Samples ${(page - 1) * size + 1} to ${(page - 1) * size + shown.length} of ${whole(items.length)}`;
  return [shown, html("p", { class: "pager" }, text, html("span", { class: "controls" }, buttons))];
}
