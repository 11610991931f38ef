// Talking to cytoprop. Addresses are relative, so that they carry the token.

import { say } from "./message.js";
import { absorb, changed, study } from "./study.js";

const TAB = crypto.randomUUID();
const STOPPED = "cytoprop review has stopped. Your work is saved; run the command again to go on.";

async function answerTo(address, options) {
  const response = await fetch(address, options).catch(() => {
    throw new Error(STOPPED);
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

export const post = (name, body) =>
  answerTo(`api/${name}`, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  });

export const ask = async (name, body) => (await post(name, body)).json();

export const isOwn = (step) => step.tab === TAB;

let queue = Promise.resolve();
let unsaved = 0;
export const isSaving = () => unsaved > 0;

// Changes go one at a time. `seen` is the revision on screen when the change was begun. Gives whether it was made.
export function act(action, seen = study.revision) {
  unsaved++;
  changed({ touched: true });
  queue = queue.then(async () => {
    try {
      absorb(await ask("change", { action, tab: TAB, seen, since: study.tick }));
      say(study.last.label);
      return true;
    } catch (fault) {
      say(fault.message, "error");
      return false;
    } finally {
      unsaved--;
      changed();
    }
  });
  return queue;
}

// Follows the study for as long as the server runs.
export async function follow() {
  try {
    for (;;) {
      const revision = study.tick < 0 ? null : study.revision;
      absorb(await (await answerTo(`api/state?since=${study.tick}`)).json());
      if (revision != null && study.revision !== revision && !isOwn(study.last))
        say(`${study.last.tab ? "In another tab: " : ""}${study.last.label}`, "notice");
      changed();
    }
  } catch (fault) {
    document.body.classList.add("stopped");
    say(fault.message, "error");
  }
}
