"""The counts of a study, from any form in which `estimate` or `cluster` gives them, with a sheet's columns added."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec

from cytoprop.batch.merge import merge_folder
from cytoprop.batch.sheet import look_up
from cytoprop.errors import InputError, some_of
from cytoprop.formats.access import read_bytes
from cytoprop.formats.cells import MAX_TABLE_BYTES
from cytoprop.formats.columns import find_column, is_blank, spelt_alike
from cytoprop.formats.numbers import either_way, find_marks, parse_number
from cytoprop.formats.tables import Table, read_table
from cytoprop.stats.question import CountedSample
from cytoprop.store.results import SCHEMA, Run, Status

_COLUMNS = (
    "sample",
    "population",
    "count",
    "parent",
    "events",
    "status",
    "file",
    "flags",
    "negative_for",
    "net_of_parent",
)
_NAMES = ("sample", "population", "marker")
_THOUSANDS = re.compile(r"\d{1,3}([,. '\u00a0\u202f]\d{3})+")
_GUARDED_FORMULA = re.compile(r"^'(?=\s*[=+\-@])")
_WHAT_TO_GIVE = "Give the CSV (not --wide) or JSON of estimate, or of cluster on several files, or an --out-dir."


@dataclass(frozen=True)
class CountedStudy:
    """`parents` has every population, in order. `files` are those that the counts came from."""

    samples: tuple[CountedSample, ...]
    parents: dict[str, str | None]
    files: tuple[Path, ...] = ()
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Population:
    name: str
    count: int
    parent: str | None = None
    net_of_parent: float | None = None


@dataclass(frozen=True)
class _Result:
    """What every kind of results says of a sample."""

    sample: str
    populations: tuple[_Population, ...]
    file: str = ""
    status: Status = Status.OK
    covariates: dict[str, str] = field(default_factory=dict)
    events: int | None = None
    flags: tuple[str, ...] = ()
    negative_for: tuple[str, ...] = ()
    combinations: tuple[_Population, ...] = ()


@dataclass(frozen=True)
class _Document:
    results: tuple[_Result, ...]
    schema: int = SCHEMA


def read_study(path: Path) -> CountedStudy:
    if path.is_dir():
        merged = merge_folder(path, previews=False)
        return replace(study_of_run(merged.run, str(path)), files=merged.files, warnings=merged.warnings)
    if path.suffix.lower() != ".json":
        return replace(study_of_table(read_table(path, ["population", "sample"]), str(path)), files=(path,))
    try:
        document = msgspec.json.decode(read_bytes(path, MAX_TABLE_BYTES), type=_Document)
    except (msgspec.DecodeError, RecursionError) as fault:
        raise InputError(f"{path}: is not the results of several samples ({fault}). {_WHAT_TO_GIVE}") from fault
    if document.schema > SCHEMA:
        raise InputError(f"{path}: was written by a later release of cytoprop. Upgrade it.")
    return replace(_study(document.results, str(path)), files=(path,))


def study_of_run(run: Run, origin: str) -> CountedStudy:
    return _study(msgspec.convert(run.results, tuple[_Result, ...], from_attributes=True), origin)


def study_of_table(table: Table, origin: str) -> CountedStudy:
    """Any column that has one value for each sample can be a covariate, wherever the user has added it."""
    places = _places(table, origin, _COLUMNS, 3, _WHAT_TO_GIVE)
    rows_of = defaultdict(list)
    for where, known, cells in _rows(table, origin, places):
        rows_of[known["sample"]].append((where, known, cells))

    results, varying = [], set(places.values())
    for sample, rows in rows_of.items():
        values = [set(column) - {""} for column in zip(*(cells for _, _, cells in rows), strict=True)]
        varying.update(place for place, own in enumerate(values) if len(own) > 1)
        where, first, _ = rows[0]
        status = first["status"].casefold() or Status.OK
        if status not in tuple(Status):
            raise InputError(f"{where}: the status {first['status']!r} is not one of {', '.join(Status)}. Correct it.")
        populations = tuple(
            _Population(
                own["population"], _whole(own["count"], at), own["parent"] or None, _number(own["net_of_parent"], at)
            )
            for at, own, _ in rows
            if status in (Status.OK, Status.CHECK)
        )
        covariates = {name: min(own, default="") for name, own in zip(table.header, values, strict=True)}
        events = _whole(first["events"], where) if first["events"] else None
        flags, negative_for = ((first[name],) * bool(first[name]) for name in ("flags", "negative_for"))
        results.append(
            _Result(sample, populations, first["file"], Status(status), covariates, events, flags, negative_for)
        )
    # A sheet's column that has the name of one of ours was written with a prefix.
    names = {name: name for place, name in enumerate(table.header) if place not in varying}
    names |= {name[6:]: name for name in names if name.startswith("sheet_") and table.column(name[6:]) is not None}
    return _study(
        tuple(replace(each, covariates={new: each.covariates[old] for new, old in names.items()}) for each in results),
        origin,
    )


def with_sheet(study: CountedStudy, sheet: Path) -> CountedStudy:
    """A sheet's column replaces one of the same name."""
    listed = look_up(sheet, {sample.name: sample.file for sample in study.samples})
    unlisted = [sample.name for sample in study.samples if sample.name not in listed]
    if not listed:
        raise InputError(
            f"{sheet}: lists none of the samples ({some_of(unlisted, 3)}). Put these in a `sample` column."
        )
    blank, samples = dict.fromkeys(next(iter(listed.values())), ""), []
    for sample in study.samples:
        kept = {name: value for name, value in sample.covariates.items() if not find_column(name, blank)}
        samples.append(replace(sample, covariates=kept | listed.get(sample.name, blank)))
    warnings = (f"{sheet}: does not list {', '.join(unlisted)}.",) * bool(unlisted)
    return CountedStudy(tuple(samples), study.parents, (*study.files, sheet), study.warnings + warnings)


def with_medians(study: CountedStudy, path: Path, column: str) -> CountedStudy:
    table, advice = (
        read_table(path, ["marker", "population"]),
        "Give the file that estimate or merge wrote as --medians.",
    )
    rows = list(
        _rows(table, str(path), _places(table, str(path), ("sample", "population", "marker", column), 4, advice))
    )
    marks, medians = find_marks([[known[column] for _, known, _ in rows]]), defaultdict[str, dict](dict)
    for where, known, _ in rows:
        cell, row = known[column], (known["population"], known["marker"])
        if marks.doubtful and re.fullmatch(either_way(marks.doubtful), cell):
            raise InputError(f"{where}: {cell!r} could be in thousands or have decimals. {advice}")
        if row in medians[known["sample"]]:
            raise InputError(f"{where}: repeats the median of {': '.join(row)} in {known['sample']}. {advice}")
        if cell and row[0] in study.parents:
            medians[known["sample"]][row] = _number(cell.replace(marks.thousands, ""), where)
    if not any(medians[sample.name] for sample in study.samples):
        raise InputError(f"{path}: has no {column} of these results' samples and populations. {advice}")
    samples = tuple(replace(sample, medians=medians[sample.name]) for sample in study.samples)
    return replace(study, samples=samples, files=(*study.files, path))


def _places(table: Table, origin: str, names: tuple[str, ...], needed: int, advice: str) -> dict[str, int | None]:
    # As we spell it first, since a sheet may have had its own `Status` or `Population`.
    places = {name: table.header.index(name) if name in table.header else table.column(name) for name in names}
    if lacking := [name for name in names[:needed] if places[name] is None]:
        raise InputError(f"{origin}: has no column headed {lacking[0]!r}. {advice}")
    return places


def _rows(table: Table, origin: str, places: dict[str, int | None]) -> Iterator[tuple[str, dict[str, str], list[str]]]:
    """Where each row is, its cells in those `places`, and all its cells. R writes an empty cell as NA."""
    for line, row in zip(table.lines, table.rows, strict=True):
        cells = [_GUARDED_FORMULA.sub("", cell) if cell[:1] == "'" else cell for cell in row]
        known = {name: "" if place is None else cells[place] for name, place in places.items()}
        known |= {name: "" for name, cell in known.items() if is_blank(cell) and name not in _NAMES}
        if known["sample"] and (known["population"] or known["sample"].casefold().rstrip(":") not in ("total", "sum")):
            yield f"{origin}: line {line}", known, cells
        elif known["population"]:
            raise InputError(f"{origin}: line {line} has no sample. Fill it in, or delete the line.")


def _number(cell: str, where: str) -> float | None:
    number = parse_number(cell)
    if cell and (number is None or not math.isfinite(number)):
        raise InputError(f"{where}: {cell!r} is not a number. Use the results as cytoprop wrote them.")
    return number


def _whole(cell: str, where: str) -> int:
    number = parse_number(re.sub(r"\D", "", cell) if _THOUSANDS.fullmatch(cell) else cell)
    if number is None or number < 0 or not number.is_integer():
        raise InputError(f"{where}: {cell!r} is not a number of events. Use the results as cytoprop wrote them.")
    return int(number)


def _study(results: tuple[_Result, ...], origin: str) -> CountedStudy:
    results = tuple(replace(each, populations=each.populations + each.combinations) for each in results)
    parents = {each.name: each.parent for result in results for each in result.populations}
    if not parents:
        raise InputError(f"{origin}: has no sample with counts. {_WHAT_TO_GIVE}")
    columns = dict.fromkeys(name for result in results for name in result.covariates)
    cells = {name: spelt_alike([result.covariates.get(name, "") for result in results]) for name in columns}
    samples = []
    for place, result in enumerate(results):
        counts = {each.name: each.count for each in result.populations}
        if len(counts) < len(result.populations):
            raise InputError(f"{origin}: lists a population of {result.sample!r} twice. Give each sample its own name.")
        if counts and (lacking := [name for name in parents if name not in counts]):
            raise InputError(
                f"{origin}: {result.sample!r} lacks {some_of(lacking, 3)}, which other samples have. "
                "Compare samples that were estimated with the same gates."
            )
        events = result.events or sum(count for name, count in counts.items() if not parents[name])
        covariates = {name: own[place] for name, own in cells.items()}
        net = {each.name: each.net_of_parent for each in result.populations if each.net_of_parent is not None}
        known = events, counts, result.flags, result.negative_for, net
        samples.append(CountedSample(result.sample, result.file, result.status, covariates, *known))
    return CountedStudy(tuple(samples), parents)
