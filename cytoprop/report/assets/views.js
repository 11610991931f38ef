// The tabs, the filter, and the drawing of whichever view the address names.

import { address, follow, go, link, menu, state, stepButton } from "./address.js";
import { groupMenu, measureMenu, opening } from "./controls.js";
import { DETECTORS, driftSection } from "./drift.js";
import { gateView } from "./gate_view.js";
import { overview, overviewSections } from "./overview.js";
import { byId, html, whole } from "./page.js";
import { PLOTS } from "./plots.js";
import { populationSections, populationsView } from "./populations.js";
import { samplePage, sampleView } from "./sample_view.js";
import { DRAWN, SAMPLES, estimated, filtered, flaggedFirst } from "./study.js";
import { showZoom } from "./zoom.js";

const VIEWS = {
  overview: ["Overview", overview],
  sample: ["By sample", sampleView],
  gate: [DRAWN ? "By gate" : "By population", gateView],
  populations: ["Frequencies", populationsView],
  ...(DETECTORS.length ? { drift: ["Drift", () => ({ content: [driftSection()] })] } : {}),
  run: ["Methods", () => ({})],
  print: ["Print", printView],
};
let shown = { view: {} };

// After a click the page goes to the top of a new view. After Back or Forward the browser restores the place.
function render(clicked) {
  const now = state();
  const name = Object.hasOwn(VIEWS, now.view) ? now.view : "overview";
  // Enlarging a plot leaves the view beneath it as it is.
  const wanted = address({ zoom: null, source: null, sample: name === "sample" ? now.sample : null });
  if (wanted !== shown.wanted) {
    const place = JSON.stringify([name, name === "sample" && now.sample, now.gate, now.page]);
    PLOTS.restore?.(name === "print" ? {} : now);
    const view = VIEWS[name][1]();
    showView(name, view);
    if (clicked && place !== shown.place && !now.zoom) scrollTo(0, 0);
    shown = { wanted, place, view };
  }
  return showZoom(shown.view) ?? shown.view.steps;
}

function showView(name, { controls = [], content = [], steps }) {
  const { find = "", only } = state();
  document.body.dataset.view = name;
  byId("tabs").replaceChildren(
    ...Object.entries(VIEWS).map(([each, [title]]) => link(opening(each), { "aria-current": each === name }, title)),
  );
  const stepping = steps ? [stepButton("←", steps[0], "Previous"), stepButton("→", steps[1], "Next")] : [];
  byId("view-controls").replaceChildren(...[...stepping, ...controls].filter(Boolean));
  byId("view").replaceChildren(...content.filter(Boolean));
  byId("find").value = find;
  byId("only").checked = Boolean(only);
  const filters = [only && "are flagged", find && `match “${find}”`].filter(Boolean);
  byId("filter").hidden = !filters.length;
  byId("filter").replaceChildren(
    `Filter on: only the ${whole(filtered().length)} of ${whole(SAMPLES.length)} samples that ${filters.join(" and ")}. `,
    link({ find: null, only: null }, { class: "on-screen" }, "Show all"),
  );
}

// The whole report on one page. Samples are added one at a time, so that a large study does not freeze the browser.
function printView() {
  const samples = estimated(flaggedFirst(filtered()));
  const { pages = samples.length > 24 ? "none" : "all" } = state();
  const waiting = samples.filter((sample) => pages === "all" || (pages === "flagged" && sample.status !== "ok"));
  const button = html("button", { click: () => print() });
  const holder = html("div");
  const add = () => holder.appendChild(samplePage(waiting.shift()));
  const next = () => {
    Object.assign(button, {
      disabled: waiting.length > 0,
      textContent: waiting.length ? `Drawing, ${waiting.length} to go` : "Print, or save as PDF",
    });
    if (waiting.length) setTimeout(() => holder.isConnected && add() && next());
  };
  const note = html("p", {
    class: "in-print soft",
    beforeprint: () => {
      note.textContent = `This copy has the plots of ${whole(holder.children.length)} of ${whole(SAMPLES.length)} samples.`;
    },
  });
  next();
  return {
    controls: [
      menu(
        "With the plots of",
        "pages",
        [
          ["none", "no sample"],
          ["flagged", "flagged samples"],
          ["all", "every sample"],
        ],
        pages,
      ),
      groupMenu(),
      measureMenu(),
      button,
    ],
    content: [note, ...overviewSections(true), ...populationSections(), DETECTORS.length && driftSection(), holder],
  };
}

function start() {
  addEventListener("beforeprint", () =>
    document.querySelectorAll(".in-print").forEach((each) => each.dispatchEvent(new Event("beforeprint"))),
  );
  // Further letters replace the last step of the history, so that Back leaves the search in one.
  byId("find").addEventListener("input", ({ target }) =>
    go({ find: target.value, page: null, sample: null }, "find" in state()),
  );
  byId("only").addEventListener("change", ({ target }) =>
    go({ only: target.checked ? "flagged" : null, page: null, sample: null }),
  );
  follow(render);
}

start();
