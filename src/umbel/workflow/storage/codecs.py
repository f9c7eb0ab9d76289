"""The types that can be stored. An entry can name no other, so it can make Umbel run nothing."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import cached_property
from importlib import import_module
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from umbel.columns.encoding import Cycle, Input
from umbel.lazy.embedded import OnDisk
from umbel.lazy.plans.plan import Plan
from umbel.lazy.table import LazyTable
from umbel.report.summary import SUMMARY_TYPES
from umbel.results.analysis import Analysis
from umbel.results.baseline import Baseline
from umbel.results.model import Model
from umbel.results.model_file import kind_named, method_of
from umbel.results.reported_table import ReportedTable
from umbel.results.result import Result
from umbel.results.written import Written
from umbel.tables.table import Codebook, Column, Declared, Geometry, Reading, Table


class CannotStore(Exception):
    """The value has a part of no listed type."""


@dataclass(frozen=True)
class Codec:
    type: type[Any]
    parts: Callable[[Any], list[Any]]  # plain data, paths, arrays, or values that other codecs store
    build: Callable[..., Any]  # from the parts


def _of_dataclass(kind: type[Any]) -> Codec:
    return Codec(kind, lambda value: [_fields(value, kind)], lambda values: kind(**values))


def _fields(value: object, kind: type[Any]) -> dict[str, Any]:
    return {field.name: getattr(value, field.name) for field in fields(kind)}


def _of_attributes(kind: type[Any]) -> Codec:
    """For a class whose `__getstate__` gives attributes that can be stored. What it can work out again is left out."""

    def parts(value: Any) -> list[Any]:
        state = value.__getstate__()
        stored = [name for name in state if not isinstance(getattr(kind, name, None), cached_property)]
        return [{name: state[name] for name in stored}]

    def build(state: dict[str, Any]) -> Any:
        vars(value := object.__new__(kind)).update(state)
        return value

    return Codec(kind, parts, build)


def _of_pydantic(kind: type[BaseModel]) -> Codec:
    def parts(value: BaseModel) -> list[Any]:
        if kind.model_validate_json(text := value.model_dump_json()) != value:
            raise CannotStore
        return [text]

    return Codec(kind, parts, kind.model_validate_json)


def _model_parts(model: Model) -> list[Any]:
    return [method_of(model), json.dumps(model.stored().model_dump()), _fields(model, Model)]


def _model(method: str, own: str, common: dict[str, Any]) -> Model:
    return replace(kind_named(method).restored(json.loads(own), len(common["rules"])), **common)


def _geometry_parts(geometry: Geometry) -> list[Any]:
    import shapely

    return [_fields(geometry, Geometry) | {"shapes": pa.array(shapely.to_wkb(geometry.shapes), pa.large_binary())}]


def _geometry(values: dict[str, Any]) -> Geometry:
    import shapely

    return Geometry(**values | {"shapes": shapely.from_wkb(np.array(values["shapes"].to_pylist(), object))})


_CODECS = {
    codec.type.__name__: codec
    for codec in (
        *map(_of_dataclass, (Table, Column, Input, Cycle, Codebook, Declared, Reading, Written)),
        _of_pydantic(Baseline),
        _of_pydantic(Plan),
        _of_pydantic(OnDisk),
        Codec(Model, _model_parts, _model),
        Codec(Geometry, _geometry_parts, _geometry),
        Codec(LazyTable, lambda table: [table.plan, table.sources], LazyTable),
        *map(_of_attributes, (Analysis, ReportedTable, Result)),
    )
}
# Loading these loads Numba, which a workflow that only prepares rows has no use for.
_LOADED_ON_USE = {
    "Assignment": "umbel.results.assignment",
    "Clustering": "umbel.results.clustering",
    "Split": "umbel.steps.preparing.sampling.partitions",
}
_HOMES_OF_SUMMARIES = ("umbel.report.", "umbel.results.", "umbel.steps.")

# A result is printed from a small part of it, so a rerun that only prints loads no rows: that part, and how to draw it.
VIEWS: dict[str, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    "Clustering": (lambda result: result.findings, lambda summary: summary.__rich__()),
    "Assignment": (lambda result: result.summary, lambda summary: _loaded("Assignment").assignment_text(summary)),
}


def _loaded(tag: str) -> Any:
    return import_module(_LOADED_ON_USE[tag])


def tag_of(value: object) -> str:
    """A subclass may hold more than its parent's parts, so only the very type will do."""
    cls = type(value)
    if isinstance(value, Model) and cls.__module__.startswith("umbel."):
        return "Model"
    if cls in SUMMARY_TYPES and cls.__module__.startswith(_HOMES_OF_SUMMARIES):
        return f"{cls.__module__}:{cls.__name__}"
    if _LOADED_ON_USE.get(cls.__name__) == cls.__module__:
        return cls.__name__
    if cls.__name__ not in _CODECS or _CODECS[cls.__name__].type is not cls:
        raise CannotStore
    return cls.__name__


def codec_for(tag: str) -> Codec:
    """A summary's class registers when its module is imported. Raises `KeyError` for any other name."""
    module, _, name = tag.partition(":")
    if module.startswith(_HOMES_OF_SUMMARIES):
        with suppress(ImportError):
            if (cls := vars(import_module(module))[name]) in SUMMARY_TYPES:
                return _of_dataclass(cls)
    if tag in _LOADED_ON_USE:
        return (_of_dataclass if is_dataclass(cls := getattr(_loaded(tag), tag)) else _of_attributes)(cls)
    return _CODECS[tag]
