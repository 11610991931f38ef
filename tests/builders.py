"""Files made byte by byte, so that tests can have any quirk and owe nothing to the code under test."""

import numpy as np

DATA_START = 4096
CHANNELS = ("FSC-A", "SSC-A", "FITC-A", "PE-A", "APC-A", "Time")
MARKERS = ("", "", "CD3", "CD4", "HLA-DR", "")
SPILL = np.array([[1, 0.25, 0.02], [0.1, 1, 0.15], [0.0, 0.05, 1]])


def fcs_bytes(values, names, markers=(), *, keywords=None, data=None, version="3.1", delimiter="/", data_span=None):
    """`keywords` override the defaults, and None removes one. `data` replaces the little-endian floats."""
    values = np.asarray(values, float).reshape(-1, len(names))
    data = values.astype("<f4").tobytes() if data is None else data
    end = DATA_START + len(data) - 1
    text = {"$BEGINDATA": DATA_START, "$ENDDATA": end, "$BYTEORD": "1,2,3,4", "$DATATYPE": "F", "$MODE": "L"}
    text |= {"$NEXTDATA": 0, "$PAR": len(names), "$TOT": len(values)}
    for number, name in enumerate(names, 1):
        text |= {f"$P{number}N": name, f"$P{number}B": 32, f"$P{number}E": "0,0", f"$P{number}R": 262144}
    text |= {f"$P{number}S": marker for number, marker in enumerate(markers, 1) if marker}
    pairs = [(key, value) for key, value in (text | (keywords or {})).items() if value is not None]
    cells = [str(cell).replace(delimiter, delimiter * 2) for pair in pairs for cell in pair]
    segment = delimiter.join(["", *cells, ""]).encode()
    offsets = (58, 57 + len(segment), *(data_span or (DATA_START, end)), 0, 0)
    header = f"FCS{version}    " + "".join(f"{offset:8d}" for offset in offsets)
    assert len(header) + len(segment) <= DATA_START
    return (header.encode() + segment).ljust(DATA_START) + data


def write(path, values, names=CHANNELS, markers=(), **options):
    path.write_bytes(fcs_bytes(values, names, markers, **options))
    return path


def spill_keyword(matrix=SPILL, names=CHANNELS[2:5]):
    return {"$SPILLOVER": ",".join([str(len(names)), *names, *map(str, np.ravel(matrix))])}


def stained(events=3000, seed=0):
    """Compensated values of CHANNELS: each dye is on a third of the cells, with noise of 100 about zero."""
    rng = np.random.default_rng(seed)
    dyes = (rng.random((events, 3)) < 1 / 3) * rng.lognormal(9, 0.4, (events, 3)) + rng.normal(0, 100, (events, 3))
    return np.column_stack([rng.normal(80_000, 9000, (events, 2)), dyes, np.arange(events)])


def spilled(values, matrix=SPILL):
    measured = values.copy()
    measured[:, 2:5] = values[:, 2:5] @ matrix
    return measured


def write_raw(path, values, matrix=SPILL, markers=MARKERS, keywords=None):
    """As an instrument saves `values`: with the spillover in them, and its matrix in the keywords."""
    return write(path, spilled(values, matrix), CHANNELS, markers, keywords=spill_keyword(matrix) | (keywords or {}))


def labels_of(gating):
    """Each event's label, for flat gates."""
    return [gating.populations[row].name for row in gating.membership.argmax(axis=0)[gating.classes]]


def members_of(gating):
    """Each population's events."""
    rows = zip(gating.populations, gating.membership, strict=True)
    return {population.name: row[gating.classes] & (gating.classes >= 0) for population, row in rows}
