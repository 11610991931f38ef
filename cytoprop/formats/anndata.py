"""Events in an AnnData object, as readfcs and pytometry lay them out. The package itself is not needed."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from cytoprop.errors import InputError
from cytoprop.formats.channels import LARGEST_LOGARITHM, Channel, Role, detector_key, name_key
from cytoprop.formats.event_table import TableSample, from_array
from cytoprop.formats.fcs import amplified
from cytoprop.formats.numbers import parse_number
from cytoprop.formats.spillover import Spillover, in_fractions, parse_spillover_keyword


def is_anndata(value: object) -> bool:
    return all(hasattr(value, name) for name in ("X", "var", "obs", "uns"))


def from_anndata(name: str, data: Any) -> TableSample:
    """`name` stands for the file in messages."""
    if data.X is None:
        raise InputError(f"{name}: has no values in X. Put the layer to use there.")
    values = data.X if hasattr(data.X, "toarray") else data.X[:]  # A backed X is read by slicing it.
    values = np.asarray(values.toarray() if hasattr(values, "toarray") else values)
    index = _texts(data.var.index)
    markers = _texts(data.var["marker"]) if "marker" in data.var else index
    channels = _texts(data.var["channel"]) if "channel" in data.var else index
    headings = [f"{channel or own} :: {marker}" for own, channel, marker in zip(index, channels, markers, strict=True)]
    meta = data.uns.get("meta", {})
    keywords = {str(key).lower().removeprefix("$"): text for key, text in meta.items() if isinstance(text, str)}
    moved = _moved_to_obs(data.obs, keywords, channels)
    if moved:
        values = np.column_stack([values, *(np.asarray(data.obs[column]) for column in moved)])
    sample = _made_linear(from_array(name, headings + list(moved.values()), values), data.var, keywords)
    try:
        spillover = _spillover(meta.get("spill", meta.get("spillover")), sample.channels)
    except (ValueError, TypeError):
        return replace(sample, spillover_damaged=True)
    time_step = parse_number(keywords.get("timestep", "")) or 1.0
    return replace(sample, spillover=spillover, time_step=time_step, keywords=keywords)


def _made_linear(sample: TableSample, var: Any, keywords: dict[str, str]) -> TableSample:
    """readfcs gives values as they are stored, before $PnE and $PnG. Those that were transformed since stay."""
    numbers = {name: key[1:-1] for key, name in keywords.items() if re.fullmatch(r"p\d+n", key)}
    listed = {letter: _texts(var.get(f"Pn{letter.upper()}", [])) for letter in "reg"}
    values, channels = sample.values, list(sample.channels)
    for at, channel in enumerate(channels):
        top, logarithmic, gain = (
            cells[at] if at < len(cells) else keywords.get(f"p{numbers.get(channel.name)}{letter}", "")
            for letter, cells in listed.items()
        )
        column = values[:, at]
        is_float = keywords.get("datatype", "I").upper() != "I" or bool((column[:1000] % 1).any())
        storage = amplified(top, logarithmic, gain, 8, is_float=is_float, timed=channel.role is Role.TIME)
        if (storage.range if storage.decades else storage.gain != 1) and (column > LARGEST_LOGARITHM).any():
            values = values.astype(float) if values is sample.values else values
            values[:, at] = storage.linear(values[:, at])
            channels[at] = replace(channel, log_amplified=storage.decades > 0, gain=storage.gain)
    return replace(sample, values=values, channels=tuple(channels))


def _texts(cells: Any) -> list[str]:
    return [
        cell.strip() if isinstance(cell, str) else "" if cell != cell or cell is None else str(cell) for cell in cells
    ]


def _moved_to_obs(obs: Any, keywords: dict[str, str], taken: list[str]) -> dict[str, str]:
    """The headings of the columns of `obs` that are channels: pytometry moves scatter, time and heights there."""
    known: dict[str, str] = {}
    for key, channel in keywords.items():
        if key[:1] == "p" and key[-1:] == "n" and key[1:-1].isdecimal() and channel not in taken:
            marker = keywords.get(f"{key[:-1]}s", "")
            known |= dict.fromkeys(map(name_key, (channel, marker)), f"{channel} :: {marker}")
    moved = {}
    for column in obs.columns:
        text = str(column)
        evident = Channel(text).role in (Role.SCATTER, Role.TIME, Role.CLEAN_UP) and text not in taken
        if getattr(obs[column].dtype, "kind", "") in tuple("fiu") and (
            evident or name_key(text) in known.keys() - {""}
        ):
            moved[column] = known.get(name_key(text), text)
    return moved


def _spillover(stored: Any, channels: tuple[Channel, ...]) -> Spillover | None:
    """The keyword's text, or a data frame that readfcs has indexed by marker."""
    if stored is None or isinstance(stored, str):
        return parse_spillover_keyword(stored or "", [channel.name for channel in channels])
    by_marker = {detector_key(channel.label): channel.name for channel in channels}
    names = _texts(stored.columns)
    matrix = np.asarray(stored, float)
    if matrix.shape != (len(names), len(names)) or not np.isfinite(matrix).all():
        raise ValueError("not a square of numbers")
    own = {channel.name for channel in channels}
    listed = tuple(name if name in own else by_marker.get(detector_key(name), name) for name in names)
    return Spillover(listed, in_fractions(matrix)) if names else None
