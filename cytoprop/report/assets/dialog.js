// Charts enlarged over the page, with their key and figures beside them.

import { go, stepButton } from "./address.js";
import { keyOf, legend } from "./key.js";
import { html } from "./page.js";
import { saveButtons } from "./saving.js";

const closeDialog = () => go({ zoom: null, source: null });
const DIALOG = html("dialog", {
  id: "zoom",
  "aria-label": "Enlarged plot",
  cancel: closeDialog,
  click: ({ target }) => target === DIALOG && closeDialog(),
});
document.querySelector("main").after(DIALOG);

// Closes the dialog if there is nothing to show. Returns the `steps` to the previous and the next plot.
export function enlarge(shown) {
  if (!shown) return DIALOG.close();
  const { heading, titles, charts, beside = [], steps = [] } = shown;
  const holder = html("div", { class: "enlarged" }, charts);
  const controls = html(
    "div",
    { class: "controls" },
    html("h2", {}, heading),
    steps.length ? [stepButton("←", steps[0], "Previous plot"), stepButton("→", steps[1], "Next plot")] : null,
    saveButtons(holder, titles),
    html("button", { click: closeDialog, "aria-label": "Close" }, "✕"),
  );
  DIALOG.replaceChildren(
    html("div", { tabindex: -1, autofocus: "" }, controls, holder, html("aside", {}, beside, legend(keyOf(holder)))),
  );
  if (!DIALOG.open) DIALOG.showModal();
  return steps;
}
