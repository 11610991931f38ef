"""Colours for populations, which stay apart under all three kinds of colour blindness.

The first eight are from the palettes of Okabe and Ito and of Paul Tol. The rest fill the widest gaps that those
leave under simulated colour blindness. Past the last they repeat, so populations are numbered too.
"""

PALETTE = (
    "#0072b2",
    "#e69f00",
    "#882255",
    "#009e73",
    "#d55e00",
    "#56b4e9",
    "#332288",
    "#cc79a7",
    "#665500",
    "#9977ee",
    "#88bb77",
    "#552200",
    "#eecc11",
    "#225588",
    "#995555",
    "#66ee88",
)
UNGATED_COLOUR = "#c4c4c4"
