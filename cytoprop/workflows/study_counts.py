"""The counts of a study, from any form in which `estimate` or `cluster` gives them, with a sheet's columns added."""

import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path, PureWindowsPath

import msgspec

from cytoprop.batch.merge import merge_folder
from cytoprop.batch.sheet import FILE_HEADINGS
from cytoprop.errors import InputError, some_of
from cytoprop.formats.access import read_bytes
from cytoprop.formats.cells import MAX_TABLE_BYTES
from cytoprop.formats.numbers import parse_number
from cytoprop.formats.tables import Table, read_table
from cytoprop.stats.design import CountedSample
from cytoprop.store.results import SCHEMA, Run, Status

_COLUMNS = ("sample", "population", "count", "parent", "events", "status", "file")
_NO_VALUE = ("", "NA")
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


@dataclass(frozen=True)
class _Result:
    """What every kind of results says of a sample."""

    sample: str
    populations: tuple[_Population, ...]
    file: str = ""
    status: Status = Status.OK
    covariates: dict[str, str] = field(default_factory=dict)
    events: int | None = None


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
    # As we spell it first, since a sheet may have had its own `Status` or `Population`.
    places = {name: table.header.index(name) if name in table.header else table.column(name) for name in _COLUMNS}
    if lacking := [name for name in ("sample", "population", "count") if places[name] is None]:
        raise InputError(f"{origin}: has no column headed {lacking[0]!r}. {_WHAT_TO_GIVE}")
    rows_of = defaultdict(list)
    for line, row in zip(table.lines, table.rows, strict=True):
        cells = [_GUARDED_FORMULA.sub("", cell) if cell[:1] == "'" else cell for cell in row]
        known = {name: "" if place is None else cells[place] for name, place in places.items()}
        if known["sample"] and (known["population"] or known["sample"].casefold().rstrip(":") not in ("total", "sum")):
            rows_of[known["sample"]].append((f"{origin}: line {line}", known, cells))
        elif known["population"]:
            raise InputError(f"{origin}: line {line} has no sample. Fill it in, or delete the line.")

    results, varying = [], set(places.values())
    for sample, rows in rows_of.items():
        values = [set(column) - {""} for column in zip(*(cells for _, _, cells in rows), strict=True)]
        varying.update(place for place, own in enumerate(values) if len(own) > 1)
        where, first, _ = rows[0]
        status = first["status"].casefold() or Status.OK
        if status not in tuple(Status):
            raise InputError(f"{where}: the status {first['status']!r} is not ok, check or failed. Correct it.")
        populations = tuple(
            _Population(
                own["population"], _whole(own["count"], at), None if own["parent"] in _NO_VALUE else own["parent"]
            )
            for at, own, _ in rows
            if status != Status.FAILED
        )
        covariates = {name: min(own, default="") for name, own in zip(table.header, values, strict=True)}
        events = None if first["events"] in _NO_VALUE else _whole(first["events"], where)
        results.append(_Result(sample, populations, first["file"], Status(status), covariates, events))
    # A sheet's column that has the name of one of ours was written with a prefix.
    names = {name: name for place, name in enumerate(table.header) if place not in varying}
    names |= {name[6:]: name for name in names if name.startswith("sheet_") and table.column(name[6:]) is not None}
    return _study(
        tuple(replace(each, covariates={new: each.covariates[old] for new, old in names.items()}) for each in results),
        origin,
    )


def with_sheet(study: CountedStudy, sheet: Path) -> CountedStudy:
    """Rows are matched by `sample`, else by `file`. A sheet's column replaces one of the same name."""
    table = read_table(sheet, ["sample", *FILE_HEADINGS])
    named, filed = table.column("sample"), table.column(*FILE_HEADINGS)
    columns = {name: place for place, name in enumerate(table.header) if place not in (named, filed)}
    by_name, by_file = defaultdict(list), defaultdict(list)
    for row in table.rows:
        if named is not None:
            by_name[row[named]].append(row)
        if filed is not None:
            by_file[PureWindowsPath(row[filed]).name].append((PureWindowsPath(row[filed]).parts, row))

    replaced = {name.casefold() for name in columns}
    samples, unlisted = [], []
    for sample in study.samples:
        file = PureWindowsPath(sample.file)
        ends = [row for parts, row in by_file[file.name] if parts and parts == file.parts[-len(parts) :]]
        rows = by_name[sample.name] or ends or [row for _, row in by_file[file.name]] or by_name[file.name]
        found = {tuple(row[place] for place in columns.values()) for row in rows if file.name or by_name[sample.name]}
        if len(found) > 1:
            raise InputError(f"{sheet}: has {len(found)} different rows for {sample.name!r}. Keep one.")
        unlisted += [sample.name] * (not found)
        kept = {name: value for name, value in sample.covariates.items() if name.casefold() not in replaced}
        added = zip(columns, found.pop() if found else [""] * len(columns), strict=True)
        samples.append(replace(sample, covariates=kept | {name: _plain(cell) for name, cell in added}))
    if len(unlisted) == len(samples):
        raise InputError(
            f"{sheet}: lists none of the samples ({some_of(unlisted, 3)}). Put these in a `sample` column."
        )
    warnings = (f"{sheet}: does not list {some_of(unlisted)}.",) * bool(unlisted)
    return CountedStudy(tuple(samples), study.parents, (*study.files, sheet), study.warnings + warnings)


def _plain(text: str) -> str:
    """Text that looks alike is alike, or it would split a group in two."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def _whole(cell: str, where: str) -> int:
    number = parse_number(re.sub(r"\D", "", cell) if _THOUSANDS.fullmatch(cell) else cell)
    if number is None or number < 0 or not number.is_integer():
        raise InputError(f"{where}: {cell!r} is not a number of events. Use the results as cytoprop wrote them.")
    return int(number)


def _study(results: tuple[_Result, ...], origin: str) -> CountedStudy:
    parents = {each.name: each.parent for result in results for each in result.populations}
    if not parents:
        raise InputError(f"{origin}: has no sample with counts. {_WHAT_TO_GIVE}")
    samples = []
    for result in results:
        counts = {each.name: each.count for each in result.populations}
        if len(counts) < len(result.populations):
            raise InputError(f"{origin}: lists a population of {result.sample!r} twice. Give each sample its own name.")
        if counts and (lacking := [name for name in parents if name not in counts]):
            raise InputError(
                f"{origin}: {result.sample!r} lacks {some_of(lacking, 3)}, which other samples have. "
                "Compare samples that were estimated with the same gates."
            )
        events = result.events or sum(count for name, count in counts.items() if not parents[name])
        covariates = {name: _plain(value) for name, value in result.covariates.items()}
        status = result.status if counts else Status.FAILED
        samples.append(CountedSample(result.sample, result.file, status, covariates, events, counts))
    return CountedStudy(tuple(samples), parents)
