"""Results as JSON, and back."""

import json
from dataclasses import fields, is_dataclass, replace
from functools import cache
from types import NoneType, UnionType
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

from cytoprop.results import SCHEMA, Run

Record = TypeVar("Record")

_field_types = cache(get_type_hints)


def json_text(record: Any, indent: int | None = 2) -> str:
    """A dataclass or a dict as a JSON document that states its schema."""
    content = {"schema": SCHEMA} | (_as_dict(record) if is_dataclass(record) else record)
    return json.dumps(content, default=_as_dict, indent=indent, allow_nan=False) + "\n"


def without_previews(run: Run) -> Run:
    return replace(run, preview=None, results=tuple(replace(result, preview=None) for result in run.results))


def parse_document(kind: type[Record], text: str | bytes) -> Record:
    """The inverse of `json_text`. Keys that `kind` lacks are ignored. Raises `ValueError` with the cause."""
    try:
        content = json.loads(text, parse_constant=_refuse_constant)
        if content["schema"] > SCHEMA:
            raise ValueError("it was written by a later release of cytoprop")
        return _build(kind, content)
    except (TypeError, KeyError, RecursionError, OverflowError) as fault:
        raise ValueError("it lacks the fields that cytoprop writes") from fault


def _as_dict(record: Any) -> dict[str, Any]:
    content = {field.name: getattr(record, field.name) for field in fields(record)}
    if content.get("preview") is None:
        content.pop("preview", None)
    return content


def _build(kind: Any, value: Any) -> Any:
    if kind is Any:
        return value
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is UnionType:
        return None if value is None and NoneType in arguments else _build(arguments[0], value)
    if origin is tuple:
        return tuple(_build(arguments[0], item) for item in _checked(value, list))
    if origin is dict:
        return {key: _build(arguments[1], item) for key, item in _checked(value, dict).items()}
    if hasattr(kind, "__dataclass_fields__"):
        types = _field_types(kind)
        return kind(**{key: _build(types[key], item) for key, item in _checked(value, dict).items() if key in types})
    return kind(_checked(value, str if issubclass(kind, str) else (int, kind)))


def _checked(value: Any, expected: type | tuple[type, ...]) -> Any:
    if not isinstance(value, expected):
        raise TypeError(value)
    return value


def _refuse_constant(name: str) -> None:
    raise ValueError(f"it holds {name}")
