// The table and the report as downloads, and the command that gives the same figures.

import { html } from "../../report/assets/page.js";
import { dialog } from "./dialogs.js";
import { progress } from "./ranking.js";
import { post } from "./server.js";
import { study } from "./study.js";
import { counted } from "./wording.js";

const KINDS = [
  ["table", ".csv", "Table", "A row for each sample and gate, with whether it was proposed, accepted or corrected"],
  ["wide", "-wide.csv", "Wide table", "A row for each sample, and the fraction of parent of each gate"],
  ["workbook", ".xlsx", "Workbook", "For Excel"],
  ["report", ".html", "Report", "One page with every plot, to send on"],
];

export function exportDialog() {
  const status = html("p", { role: "status", class: "soft" });
  const download = async (kind, ending, button) => {
    button.disabled = true;
    status.textContent = "Counting every sample…";
    try {
      const href = URL.createObjectURL(await (await post("export", kind)).blob());
      const name = study.name.replace(/\.wsp$/i, "") + ending;
      html("a", { href, download: name }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60000);
      status.textContent = `${name} is in your browser's downloads.`;
    } catch (fault) {
      status.textContent = fault.message;
    }
    button.disabled = false;
  };
  const row = ([kind, ending, label, text]) => [
    html("button", { type: "button", click: ({ target }) => download(kind, ending, target) }, label),
    html("span", {}, text),
  ];
  const { left } = progress();
  dialog("Export", [
    left ? html("p", { class: "doubt" }, `${counted(left, "plot")} not reviewed yet.`) : null,
    html("div", { class: "exports" }, KINDS.map(row)),
    status,
    html("p", {}, `The gates are saved in ${study.name}, which FlowJo opens. This command gives the page's figures:`),
    html("pre", {}, study.command),
  ]);
}
