// The line at the foot of the page.

// `kind` is "", "notice" or "error".
export function say(text, kind = "") {
  Object.assign(document.getElementById("message"), { textContent: text, className: kind });
}
