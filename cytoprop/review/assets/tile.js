// One sample's plot, with handles on its gates and its figure beneath.

import { gatePlot } from "../../report/assets/gate_plot.js";
import { html, percent, percentText, whole } from "../../report/assets/page.js";
import { Handles } from "./handles.js";
import { say } from "./message.js";
import { act, ask } from "./server.js";
import { changed, doubtsOf, figureOf, gatesWith, isOpen, pathOf, placeOf, shiftOf, study, view } from "./study.js";
import { derivedTexts, signed, stateChip } from "./wording.js";

const pairs = (outline) => (outline ?? []).flatMap((at, i) => (i % 2 ? [] : [[at / 1000, outline[i + 1] / 1000]]));
const outlinesOf = (shapes) =>
  shapes.map(({ corners }) => (corners.length ? corners.flat().map((at) => 1000 * at) : null));

export class Tile {
  // `open` is called with a gate, or null, when the tile is double-clicked.
  constructor(open) {
    this.opened = open;
    this.picture = html("div", { class: "picture" });
    this.caption = html("figcaption");
    this.element = html(
      "figure",
      { class: "tile", pointerdown: () => this.select(), dblclick: () => open(null) },
      this.picture,
      this.caption,
    );
  }

  // `spec` tells the server which plot of which sample; `gate` is the one whose figure is shown.
  place({ sample, gate, spec, heading, size, backgate }) {
    Object.assign(this, { sample: study.samples[sample], gate, spec, heading, size });
    const request = { ...spec, overlay: view.overlay, backgate: backgate == null ? null : pathOf(backgate) };
    const version = [this.sample.version, study.structure, view.overlay && study.revision];
    Object.assign(this, { request, wanted: JSON.stringify([request, version]) });
    this.element.dataset.sample = this.sample.name;
    if (this.data && !this.held && this.drawnSize !== size) this.draw();
    this.refresh();
  }

  get needsData() {
    return this.wanted !== this.loaded && !this.held && !this.sample.error;
  }

  receive(wanted, data) {
    if (this.held) return;
    this.loaded = wanted;
    const events = JSON.stringify({ ...data, own: { ...data?.own, outlines: null }, version: null });
    const same = this.plot && events === this.events;
    Object.assign(this, { data: data?.own ? data : null, fault: data?.error, events });
    if (!this.data) this.plot = null;
    else if (same) this.showSaved();
    else this.draw();
    this.refresh();
  }

  draw() {
    const { layout, own, source, control, backgate, parentCount } = this.data;
    const aside = parentCount == null ? "" : whole(parentCount);
    const size = this.size > 340 ? this.size / 1.3 : Math.max(this.size, 200);
    const options = { size, heading: this.heading, aside, source, control, backgate };
    this.plot = gatePlot(layout, { ...own, outlines: [] }, options);
    this.drawnSize = this.size;
    this.picture.replaceChildren(this.plot.element);
    this.showSaved();
  }

  showSaved() {
    const { own, kinds, layout } = this.data;
    this.saved = this.shapes = own.outlines.map((outline, at) => ({ kind: kinds[at], corners: pairs(outline) }));
    this.label(true);
    new Handles(this.plot, this.saved, layout.axes.length === 1, this);
  }

  get gates() {
    return this.data?.gates.map(placeOf) ?? [];
  }

  label(anyway = false) {
    const labels = this.gates.map((gate, at) => ({
      name: this.data.gates[at].at(-1),
      value: figureOf(this.sample, gate)?.value == null ? "–" : percent(figureOf(this.sample, gate).value),
      doubted: gate != null && doubtsOf(this.sample, [gate]).length > 0,
      faint: view.mode === "gate" && gate !== this.gate,
    }));
    if (!anyway && JSON.stringify(labels) === this.labelled) return;
    this.labelled = JSON.stringify(labels);
    const { element } = this.plot;
    const box = element.getAttribute("viewBox");
    this.plot.setGates(outlinesOf(this.shapes), labels);
    // Labels that are listed beneath make a plot smaller, which must not happen under the pointer.
    if (this.held) element.setAttribute("viewBox", box);
  }

  // All that changes without new events: the labels, the caption and the frame.
  refresh() {
    const { sample, gate } = this;
    const gates = gate == null ? [] : gatesWith(gate);
    const classes = {
      selected: this.isSelected,
      doubted: doubtsOf(sample, gates).length > 0,
      settled: gates.length > 0 && !isOpen(sample, gates) && !sample.excluded && !sample.error,
      excluded: Boolean(sample.excluded),
      stale: !this.held && !sample.error && (sample.stale || this.wanted !== this.loaded),
    };
    for (const [name, on] of Object.entries(classes)) this.element.classList.toggle(name, on);
    if (sample.error || !this.plot) {
      const why = sample.error || this.fault || "Reading…";
      this.picture.replaceChildren(html("div", { class: "blank" }, html("b", {}, this.heading), html("p", {}, why)));
      this.plot = this.data = null;
    } else this.label();
    const lines = gate == null ? [] : captionLines(sample, gate);
    const text = lines.map((line) => line.outerHTML).join();
    if (text !== this.captioned) this.caption.replaceChildren(...lines);
    this.captioned = text;
  }

  get isSelected() {
    return this.sample.place === view.sample && this.gate === view.gate;
  }

  select(gate = this.gate) {
    changed({ sample: this.sample.place, gate: gate ?? view.gate, touched: true });
  }

  // What the handles call.

  begin(shape) {
    this.seen = study.revision;
    this.held = true;
    // In the grid of one gate, a click on its neighbour is no reason to show another figure.
    if (view.mode !== "gate" || view.enlarged) this.gate = this.gates[shape];
    this.select();
  }

  show(shapes) {
    Object.assign(this, { shapes, dragging: true });
    this.label(true);
    this.recount();
  }

  async finish(shapes) {
    this.shapes = shapes ?? this.saved;
    const moved = JSON.stringify(this.shapes) !== JSON.stringify(this.saved);
    const shown = this.dragging;
    this.dragging = false;
    if (moved) {
      this.label(true);
      this.plot.overlay.replaceChildren();
      await act({ type: "move", view: this.spec, outlines: this.outlines, scope: view.scope }, this.seen);
    }
    this.held = false;
    // The server has the last word on where the gates are.
    if (moved) this.loaded = null;
    else if (shown) this.showSaved();
    changed({ live: null });
  }

  open(shape, event) {
    event.stopPropagation();
    this.opened(this.gates[shape]);
  }

  get outlines() {
    return this.shapes.flatMap(({ corners }, at) => (corners.length ? [{ gate: this.data.gates[at], corners }] : []));
  }

  // One question at a time, about wherever the gates have got to.
  async recount() {
    if (this.counting) return;
    this.counting = true;
    try {
      for (let counted = null; this.dragging && counted !== this.shapes; ) {
        counted = this.shapes;
        const figures = await ask("count", { view: this.spec, outlines: this.outlines });
        if (this.dragging) changed({ live: { sample: this.sample.place, figures } });
      }
    } catch (fault) {
      say(fault.message, "error");
    }
    this.counting = false;
  }
}

// The sheet's first words about a sample. Its numbers would say nothing without their headings.
const groupsOf = (sample) =>
  Object.values(sample.covariates)
    .filter((cell) => Number.isNaN(+cell))
    .slice(0, 2);

function captionLines(sample, gate) {
  const { value, low, high } = figureOf(sample, gate) ?? {};
  const shift = shiftOf(sample, gate);
  const doubts = doubtsOf(sample, gatesWith(gate)).join("; ");
  const derived = derivedTexts(figureOf(sample, gate) ?? {});
  const others = view.mode === "gate" ? groupsOf(sample) : [study.gates[gate].name];
  const remark = sample.excluded || doubts || [...derived, ...others].filter(Boolean).join(" · ");
  return [
    html(
      "div",
      { class: "figure" },
      html("b", {}, percentText(value)),
      shift && view.live?.sample !== sample.place
        ? html("span", { class: "shift", title: "Points since the last change" }, signed(shift))
        : html(
            "span",
            { class: "soft" },
            low == null || !isOpen(sample, [gate]) ? "" : `${percent(low)}–${percent(high)}`,
          ),
      stateChip(sample, gate),
    ),
    html("div", { class: doubts ? "remark doubt" : "remark", title: remark }, doubts ? "◇ " : "", remark),
  ];
}
