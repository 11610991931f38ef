"""A T-cell panel on blood cells, as a conventional cytometer would record it: linear and uncompensated."""

import numpy as np

from cytoprop.simulation.mixtures import shuffled_classes

STAINS = {
    "BV421-A": "CD3",
    "BV510-A": "Viability",
    "FITC-A": "CD45RA",
    "PE-A": "CCR7",
    "PerCP-Cy5.5-A": "CD4",
    "APC-A": "CD69",
    "APC-Cy7-A": "CD8",
}
CHANNELS = ("FSC-A", "FSC-H", "SSC-A", *STAINS, "Time")
MARKERS = ("", "", "", *STAINS.values(), "")

# Row: a dye. Column: the share of its signal that each detector sees.
SPILLOVER = np.array(
    [
        [1.000, 0.120, 0.002, 0.000, 0.000, 0.000, 0.000],
        [0.060, 1.000, 0.020, 0.004, 0.000, 0.000, 0.000],
        [0.000, 0.030, 1.000, 0.190, 0.025, 0.000, 0.000],
        [0.000, 0.002, 0.012, 1.000, 0.160, 0.001, 0.000],
        [0.000, 0.000, 0.000, 0.002, 1.000, 0.045, 0.090],
        [0.000, 0.000, 0.000, 0.000, 0.012, 1.000, 0.110],
        [0.000, 0.000, 0.000, 0.000, 0.003, 0.070, 1.000],
    ]
)
KEYWORDS = {
    "CYT": "cytoprop simulate",
    "TIMESTEP": "0.01",
    "SPILLOVER": ",".join([str(len(STAINS)), *STAINS, *(f"{share:g}" for share in SPILLOVER.flat)]),
}

# Median signal of each kind of cell, after compensation.
# fmt: off
_CELLS = {
    #                     FSC     SSC    CD3  Viab. CD45RA  CCR7    CD4   CD69    CD8
    "CD4 naive":        (82000, 24000, 14000,  110, 13000,  5200,  9000,    50,    40),
    "CD4 memory":       (87000, 27000, 12000,  120,   320,  1500, 10000,    90,    40),
    "CD4 activated":   (108000, 37000,  8000,  170,   600,   900,  9000,  6500,    50),
    "CD8 naive":        (82000, 25000, 11000,  110, 18000,  6000,    40,    50, 24000),
    "CD8 memory":       (88000, 30000,  9500,  120,   480,   300,    45,   120, 18000),
    "CD8 effector":     (90000, 34000,  9000,  130, 11000,   130,    45,   100, 13000),
    "B cell":           (78000, 22000,    60,  120, 26000,  2200,    40,    90,    40),
    "NK cell":          (91000, 35000,    70,  130, 15000,    70,    40,   220,   450),
    "Monocyte":        (150000, 88000,   200,  420,   700,   220,  1500,   260,   130),
}
# fmt: on
_MEDIANS = np.array(list(_CELLS.values()), dtype=float)
# Spread of the logarithm of each signal between cells of a kind.
_SPREADS = np.array([0.07, 0.17, 0.28, 0.35, 0.5, 0.5, 0.22, 0.55, 0.33])
_LYMPHOCYTES = len(_CELLS) - 1
_VIABILITY = 3

POPULATIONS = (*list(_CELLS)[:6], "Non-T", "Ungated")
_NON_T, _UNGATED = 6, 7
SOURCE_PROPORTIONS = (0.19, 0.17, 0.01, 0.09, 0.07, 0.04, 0.25, 0.18)
GROUP_PROPORTIONS = {
    "control": (0.21, 0.16, 0.004, 0.10, 0.06, 0.036, 0.27, 0.16),
    "stimulated": (0.11, 0.18, 0.045, 0.05, 0.10, 0.085, 0.19, 0.24),
}

_RANGE = 262143
_TICKS_PER_EVENT = 0.2
_BLOCK = 100_000


def acquire(counts: np.ndarray, drift: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """One tube: values (events, CHANNELS) and each event's index in POPULATIONS.

    At `drift` 1 each stain's brightness differs from the nominal by about 25% and scatter by 4%, and each kind
    of cell by a further fifth of that. Drift acts before spillover, so the file's matrix stays right.
    """
    wander = drift * np.array([0.04, 0.04, *[0.25] * len(STAINS)])
    gains = np.exp(wander * rng.normal(size=len(wander)))
    medians = _MEDIANS * np.exp(0.2 * wander * rng.normal(size=_MEDIANS.shape))
    classes = shuffled_classes(counts, rng)
    values = np.empty((len(classes), len(CHANNELS)), dtype=np.float32)
    for start in range(0, len(classes), _BLOCK):
        signals, pulse_width = _particles(classes[start : start + _BLOCK], medians, rng)
        values[start : start + _BLOCK, :-1] = _detect(signals * gains, pulse_width, rng)
    # A long acquisition runs faster, so that the clock stays within the instrument's range.
    pace = min(_TICKS_PER_EVENT, 0.5 * _RANGE / len(classes))
    values[:, -1] = np.cumsum(rng.exponential(pace, len(classes)))
    return values, classes


def _cells(kinds: np.ndarray, medians: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    # Heavy tails give the stragglers between populations that real plots have. Larger cells carry more of everything.
    variation = _SPREADS * rng.standard_t(9, (len(kinds), len(_SPREADS)))
    return medians[kinds] * np.exp(variation + rng.normal(0, 0.07, (len(kinds), 1)))


def _particles(classes: np.ndarray, medians: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """True scatter and dye signals of each event, and the width of its pulse relative to a single cell's."""
    kinds = classes.copy()
    non_t, ungated = np.flatnonzero(classes == _NON_T), np.flatnonzero(classes == _UNGATED)
    kinds[non_t] = _NON_T + rng.choice(3, len(non_t), p=[0.3, 0.3, 0.4])
    kinds[ungated] = rng.integers(_LYMPHOCYTES, size=len(ungated))
    signals = _cells(kinds, medians, rng)
    pulse_width = rng.normal(1, 0.03, len(classes))

    fate = rng.choice(3, len(ungated), p=[0.5, 0.2, 0.3])
    debris, doublets, dead = (ungated[fate == each] for each in range(3))
    signals[debris, :2] = 6000 + rng.gamma(2, [8000, 5000], (len(debris), 2))
    signals[debris, 2:] = rng.lognormal(np.log(60), 1.0, (len(debris), len(STAINS)))
    signals[doublets] += _cells(rng.integers(_LYMPHOCYTES, size=len(doublets)), medians, rng)
    pulse_width[doublets] = rng.uniform(1.4, 1.9, len(doublets))
    # Dead cells shrink, turn granular, lose their antigens and bind every antibody a little.
    signals[dead, :2] *= rng.lognormal(np.log([0.62, 1.35]), 0.15, (len(dead), 2))
    signals[dead, 2:] = 0.45 * signals[dead, 2:] + rng.lognormal(np.log(250), 0.6, (len(dead), 1))
    signals[dead, _VIABILITY] = rng.lognormal(np.log(16000), 0.55, len(dead))
    return signals, pulse_width


def _detect(signals: np.ndarray, pulse_width: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    light = signals[:, 2:] @ SPILLOVER
    # Photon noise grows with the light, which is why compensated negatives spread. The rest is electronic noise.
    light += rng.normal(size=light.shape) * np.sqrt(4 * light + 45**2)
    area, side = signals[:, 0], signals[:, 1]
    return np.minimum(np.column_stack([area, 0.82 * area / pulse_width, side, light]), _RANGE)
