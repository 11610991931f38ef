// Questions and notices that need an answer before the work goes on.

import { html } from "../../report/assets/page.js";

// Gives the form's data, or null if it is cancelled. Without `confirm` it only informs.
export function dialog(title, content, confirm) {
  const form = html(
    "form",
    { method: "dialog" },
    html("h2", {}, title),
    content,
    html(
      "div",
      { class: "buttons" },
      confirm ? html("button", { class: "primary", value: "yes" }, confirm) : null,
      html("button", { type: "button", click: () => box.close() }, confirm ? "Cancel" : "Close"),
    ),
  );
  const box = document.body.appendChild(html("dialog", {}, form));
  box.showModal();
  form.querySelector("input[type=text]")?.select();
  return new Promise((answer) =>
    box.addEventListener("close", () => {
      answer(box.returnValue ? new FormData(form) : null);
      box.remove();
    }),
  );
}

export const textField = (label, value = "", maxlength = 100) =>
  html(
    "label",
    { class: "field" },
    label,
    html("input", { type: "text", name: "text", value, maxlength, required: "", autocomplete: "off" }),
  );

// `options` are pairs of a value and its text.
export const listField = (label, name, options) =>
  html(
    "label",
    { class: "field" },
    label,
    html(
      "select",
      { name },
      options.map(([value, text]) => html("option", { value }, text)),
    ),
  );
