// The page's data, and the colours of its populations.

import { byId, html } from "./page.js";

export const DATA = JSON.parse(byId("data").textContent);

// Each name's number and colour, and the ink that can be read on that colour.
export function populationKeys(names) {
  let coloured = 0;
  return names.map((name, index) => {
    const colour = name === "Ungated" ? DATA.ungatedColour : DATA.palette[coloured++ % DATA.palette.length];
    const [red, green, blue] = [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
    return { name, number: index + 1, colour, ink: 0.3 * red + 0.59 * green + 0.11 * blue > 135 ? "#000" : "#fff" };
  });
}

export const swatch = (key) =>
  html("span", { class: "swatch", style: key ? `background:${key.colour};color:${key.ink}` : "" }, key?.number);

export const legend = (keys) =>
  html(
    "div",
    { class: "legend" },
    keys.map((key) => html("span", {}, swatch(key), html("bdi", {}, key.name))),
  );
