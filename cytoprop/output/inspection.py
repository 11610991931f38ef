"""What `cytoprop inspect` found, as tables for the eye."""

from typing import Any

import numpy as np
from rich.text import Text

from cytoprop.output.terminal import print_table
from cytoprop.output.text import printable
from cytoprop.settings import ModelSettings, PanelSettings
from cytoprop.settings.parsing import option_name, requested_settings

_LARGEST_SPILLS = 8

Record = dict[str, Any]


def print_inspection(name: str, contents: Record) -> None:
    datasets = contents.get("datasets", ())
    for number, dataset in enumerate(datasets, 1):
        _print_dataset(f"{name}, data set {number}" if len(datasets) > 1 else name, dataset)
    if "populations" in contents:
        events = contents.get("events") or datasets[0]["events"]
        _print_populations(
            "Populations" if datasets else f"{name}: labels of {events:,} events", contents["populations"], events
        )
    if "gates" in contents:
        _print_gates(f"{name}: Gating-ML", contents["gates"])
    if "samples" in contents:
        _print_workspace(name, contents["samples"])
    if "sources" in contents:
        _print_model(name, contents)


def _print_model(name: str, model: Record) -> None:
    usual = requested_settings(PanelSettings(), ModelSettings())
    options = model["options"].items()
    chosen = [f"{option_name(key)} {value}" for key, value in options if value not in (None, usual.get(key))]
    lines = [f"{name}: a model saved by cytoprop {model['release']}", f"Checksum {model['model_sha256']}"]
    title = "\n".join(map(printable, [*lines, f"Options: {', '.join(chosen) or 'the defaults'}", model["auto"]]))
    rows = [[each["channel"], each["name"], _treatment(each)] for each in model["markers"]]
    print_table(Text(title), ["Channel", "Marker", "Treatment"], rows, text_columns=3)
    for source in model["sources"]:
        populations = [{"name": each.name, "parent": each.parent, "events": each.count} for each in source.populations]
        _print_populations(f"{source.file}: {source.events:,} events", populations, source.events)


def _print_dataset(name: str, dataset: Record) -> None:
    form = f"FCS {dataset['fcs_version']}" if "fcs_version" in dataset else "table"
    title = Text.assemble(
        (printable(f"{name}: {form}, {dataset['events']:,} events"), "bold"), "\n", printable(dataset["auto"])
    )
    rows = [
        [channel["name"], channel["marker"] or "", _treatment(channel), _number(channel["median"])]
        for channel in dataset["channels"]
    ]
    print_table(title, ["Channel", "Marker", "Treatment", "Median"], rows, text_columns=3)
    if spillover := dataset["spillover"]:
        names, matrix = spillover["channels"], np.array(spillover["matrix"])
        np.fill_diagonal(matrix, 0)
        largest = [divmod(int(at), len(names)) for at in np.argsort(-np.abs(matrix), axis=None)[:_LARGEST_SPILLS]]
        percent = (100 * matrix).round(1)
        rows = [[names[dye], names[into], f"{percent[dye, into]:.1f}"] for dye, into in largest if percent[dye, into]]
        summary = "the largest spills" if rows else "all spills are zero"
        print_table(
            f"Spillover matrix of {len(names)} channels: {summary}", ["From", "Into", "%"], rows, text_columns=2
        )


def _treatment(channel: Record) -> str:
    if not channel.get("used", True):
        return f"not used ({channel['role']})" if channel["role"] in ("time", "bookkeeping") else "not used"
    if channel["cofactor"]:
        return f"{channel['transform']}, cofactor {_number(channel['cofactor'])}"
    return str(channel["values"])


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:z.4g}"


def _count(events: int | None) -> str:
    return "" if events is None else f"{events:,}"


def _print_populations(title: str, populations: list[Record], events: int) -> None:
    from_flowjo = any("flowjo_events" in population for population in populations)
    depths: dict[str | None, int] = {}
    rows = []
    for population in populations:
        depth = depths[population["name"]] = depths.get(population["parent"], -1) + 1
        share = f"{100 * population['events'] / events:.2f}"
        recorded = [_count(population.get("flowjo_events"))] * from_flowjo
        rows.append(["  " * depth + population["name"], share, _count(population["events"]), *recorded])
    print_table(title, ["Population", "% of all", "Events", *["In FlowJo"] * from_flowjo], rows)


def _print_gates(title: str, gates: list[Record]) -> None:
    counted = any("events" in gate for gate in gates)
    rows = [
        ["  " * (len(gate["path"]) - 1) + gate["name"], ", ".join(gate["channels"]) or "other gates"]
        + [_count(gate.get("events"))] * counted
        for gate in gates
    ]
    print_table(title, ["Gate", "Drawn on", *["Events"] * counted], rows, text_columns=2)


def _print_workspace(name: str, samples: list[Record]) -> None:
    rows = [
        [sample["name"], sample["compensation"] or "none", _count(sample["events"]), str(len(sample["gates"]))]
        for sample in samples
    ]
    print_table(f"{name}: FlowJo workspace", ["Sample", "Compensation", "Events", "Gates"], rows, text_columns=2)
    trees: dict[str, list[Record]] = {}
    for sample in samples:
        if sample["gates"]:
            trees.setdefault(repr([gate["path"] for gate in sample["gates"]]), []).append(sample)
    for first, *others in trees.values():
        _print_gates(
            f"Gates of {first['name']}" + f" ({len(others)} more have this tree)" * bool(others), first["gates"]
        )
