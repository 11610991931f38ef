"""Telling an earlier output from the user's own file, by its content. Nothing else is ever replaced."""

import csv
import hashlib
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from enum import Enum
from itertools import islice
from pathlib import Path

PREDICTED_SUFFIX = ".predicted.csv"
COPY_KEYWORDS = {"CYTOPROP": "labelled copy"}

_HEAD_BYTES = 2**16
_MOST_NAMES = 10_000
_TABLE_HEADINGS = (
    {"population", "proportion", "count"},
    {"sample", "population", "marker", "median"},
    {"sample", "population", "manual", "estimate"},
    {"population", "effect", "p_value", "fdr"},
    {"loss", "repeat", "squared_error"},
)
_SEAL = b"<!-- cytoprop sha256 %s -->\n"
_SEAL_BYTES = len(_SEAL % (b"0" * 64))
_SIGNED = re.compile(r"(.+?)([+-]|[+-]?\((?:lo|mid|hi)\))")


class Kind(Enum):
    """`RESULTS` are tables, JSON, reports and figures, but not estimates. All but they and `REPORT` are data too."""

    RESULTS = "a table or figure of this kind"
    ESTIMATES = "results"
    REPORT = "a report"
    STORED_RESULT = "a result of --out-dir"
    MODEL = "a model"
    GATES = "gates"
    EVENT_LABELS = "event labels"
    CLUSTER_LABELS = "cluster labels"
    FCS_COPY = "a labelled copy"
    FCS_KEY = "a key to the populations"
    SIMULATION = "a simulated study"

    def describes(self, path: Path) -> bool:
        try:
            return _RECOGNISERS[self](path)
        except (ValueError, csv.Error):
            return False


def sealed(xml: bytes) -> bytes:
    """With a closing comment that holds its checksum, which no longer fits once any program has changed it."""
    return xml + _SEAL % hashlib.sha256(xml).hexdigest().encode()


def checksum_path(labels: Path) -> Path:
    """A table of labels has no room for a seal, so its checksum lies hidden beside it."""
    return labels.with_name(f".{labels.name}.sum")


def table_rows(path: Path) -> Iterator[list[str]]:
    with path.open(encoding="utf-8-sig", newline="") as lines:
        yield from csv.reader(iter(lambda: lines.readline(_HEAD_BYTES * 16), ""))


def _head(path: Path, size: int = _HEAD_BYTES) -> bytes:
    with path.open("rb") as handle:
        return handle.read(size)


def _is_results(path: Path) -> bool:
    head = _head(path)
    is_figure = head.startswith((b"\x89PNG", b"%PDF")) or b"<!DOCTYPE svg" in head[:200]
    return is_figure or head.startswith(b'{\n  "schema": ') or _is_report(path) or _is_table(path)


def _is_estimates(path: Path) -> bool:
    """What `compare` reads."""
    head = _head(path)
    if head.startswith(b"{"):
        return b'\n  "sources": [' in head
    return not head.startswith((b"<", b"\x89PNG", b"%PDF")) and {"population", "count"} <= {*next(table_rows(path), ())}


def _is_report(path: Path) -> bool:
    return b'<meta name="generator" content="cytoprop ' in _head(path, 2048)


def _is_table(path: Path) -> bool:
    header, *rows = [*islice(table_rows(path), 100)] or [[]]
    if header == ["sample", "file", "reason"] or any(headings <= set(header) for headings in _TABLE_HEADINGS):
        return True
    # A wide table, whose other headings are the user's. A sheet names files.
    if header[:1] != ["sample"] or "status" not in header[:-1] or "file" in map(str.casefold, header):
        return False
    at = header.index("status")
    return all(
        row[at : at + 1] in (["ok"], ["check"], ["failed"]) and all(float(cell or 0) >= 0 for cell in row[at + 1 :])
        for row in rows
    )


def _is_sealed(path: Path) -> bool:
    content = path.read_bytes() if b"<" in _head(path, 4) else b""
    return sealed(content[:-_SEAL_BYTES]) == content


def _is_written_gates(path: Path) -> bool:
    """A simulated study's workspace stands for the user's own. It alone names its sample by a relative path."""
    return _is_sealed(path) and b'<DataSet uri="file:./' not in _head(path)


def _is_edited(labels: Path) -> bool:
    """Labels that were copied without their checksum, or come from release 0.1.0, go by their look alone."""
    with suppress(FileNotFoundError), labels.open("rb") as handle:
        return checksum_path(labels).read_text() != hashlib.file_digest(handle, "sha256").hexdigest()
    return False


def _is_event_labels(path: Path) -> bool:
    header, *rows = [*islice(table_rows(path), 100)] or [[]]
    is_gate_columns = all(cell in ("0", "1") for row in rows for cell in row)
    return path.name.endswith(PREDICTED_SUFFIX) and (header == ["population"] or is_gate_columns)


def _is_cluster_labels(path: Path) -> bool:
    """Clusters are named by signs that set them against each other. One name in words makes the file the user's."""
    if not _head(path).removeprefix(b"\xef\xbb\xbf").startswith(b"population\n"):
        return False
    names: set[str] = set()
    for row in islice(table_rows(path), 1, None):
        names.update(row)
        if len(names) > _MOST_NAMES:
            return False
    names = {re.sub(r" #\d+$", "", name) for name in names - {"NA"}}
    signs = defaultdict(set)
    for word in filter(None, map(_SIGNED.fullmatch, " ".join(names).split())):
        signs[word[1]].add(word[2])
    contrasted = len(names) == 1 or any(len(each) > 1 for each in signs.values())
    return names == {"All events"} or (contrasted and all(map(_SIGNED.fullmatch, names)))


def _fcs_text(path: Path) -> bytes:
    header = _head(path, 58)
    return _head(path, int(header[18:26]) + 1)[int(header[10:18]) :] if header.startswith(b"FCS3.1") else b""


def _is_fcs_copy(path: Path) -> bool:
    """Programs that export from a copy keep its keywords, but lay them out their own way."""
    text, ((keyword, value),) = _fcs_text(path), COPY_KEYWORDS.items()
    laid_out = re.match(rb"(.)\$BEGINDATA\1\d{15}\1\$ENDDATA\1\d{15}\1", text)
    return bool(laid_out and laid_out[1].join([keyword.encode(), value.encode()]) in text)


def _is_simulated(path: Path) -> bool:
    """Labels, gates and sheets go by the simulated source beside them, or one folder up."""
    if _head(path, 3) == b"FCS":
        return b"cytoprop simulate" in _fcs_text(path)
    sources = [folder / "source.fcs" for folder in path.absolute().parents[:2]]
    if not any(source.is_file() and b"cytoprop simulate" in _fcs_text(source) for source in sources):
        return False
    if path.suffix == ".wsp":
        return _is_sealed(path)
    header, *rows = [*table_rows(path)] if path.name == "samples.csv" else [["file"]]
    return header[:1] == ["file"] and all(row[0].startswith("targets/") for row in rows if row)


_RECOGNISERS: dict[Kind, Callable[[Path], bool]] = {
    Kind.RESULTS: lambda path: _is_results(path) and not _is_estimates(path),
    Kind.ESTIMATES: _is_results,
    Kind.REPORT: _is_report,
    Kind.STORED_RESULT: lambda path: _head(path, 11) == b'{"schema": ',
    Kind.MODEL: lambda path: _head(path, 15) == b"cytoprop model ",
    Kind.GATES: _is_written_gates,
    Kind.EVENT_LABELS: lambda path: _is_event_labels(path) and not _is_edited(path),
    Kind.CLUSTER_LABELS: lambda path: _is_cluster_labels(path) and not _is_edited(path),
    Kind.FCS_COPY: _is_fcs_copy,
    Kind.FCS_KEY: lambda path: [*islice(table_rows(path), 2)] == [["number", "population"], ["0", "NA"]],
    Kind.SIMULATION: _is_simulated,
}
