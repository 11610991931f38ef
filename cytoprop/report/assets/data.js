// The page's data, and the colours of its populations.

import { blend, channels } from "./key.js";
import { byId, html, svg } from "./page.js";

export const DATA = JSON.parse(byId("data").textContent);

// After the palette's own colours come lighter and darker ones: places from black, through the colour, to white.
const TINTS = [0.5, 0.77, 0.3, 0.64, 0.87, 0.4];

export const inkOn = ([red, green, blue]) => (0.3 * red + 0.59 * green + 0.11 * blue > 135 ? "#000" : "#fff");

export function colourOf(index) {
  const { palette } = DATA;
  const tint = TINTS[Math.floor(index / palette.length) % TINTS.length];
  return `#${blend(["#000000", palette[index % palette.length], "#ffffff"], tint)
    .map((each) => each.toString(16).padStart(2, "0"))
    .join("")}`;
}

// Each name's number and colour, and the ink that can be read on that colour.
export function populationKeys(names) {
  let coloured = 0;
  return names.map((name, index) => {
    const colour = name === "Ungated" ? DATA.ungatedColour : colourOf(coloured++);
    return { name, number: index + 1, colour, ink: inkOn(channels(colour)) };
  });
}

export const swatch = ({ colour, ink, number }) =>
  html("span", { class: "swatch", style: `background:${colour};color:${ink}` }, number);

export const swatchKey = ({ name, colour, ink, number }) => ({
  text: name,
  symbol: [
    svg("rect", { x: 4, width: 20, height: 14, rx: 2, fill: colour }),
    svg("text", { class: "on-colour", x: 14, y: 10.5, style: `fill:${ink}` }, number),
  ],
});
