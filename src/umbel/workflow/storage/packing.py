"""A value as two blobs: a tree in JSON, and its arrays in Arrow's IPC format. Each table has two of its own."""

import json
import weakref
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from umbel.core.hints import Hint, Mention, concatenate
from umbel.tables.arrow.conversions import register_types_in
from umbel.tables.table import Table
from umbel.workflow.cache import Cache
from umbel.workflow.storage.codecs import VIEWS, CannotStore, codec_for, tag_of

_COMPRESSED = pa.ipc.IpcWriteOptions(compression="lz4")


@dataclass
class _Packing:
    origin: str
    arrays: list[Any] = field(default_factory=list)
    places: dict[int, int] = field(default_factory=dict)  # of the arrays, by identity
    blobs: list[str] = field(default_factory=list)  # of the tables within


class Packer:
    """A table that several results share is packed once, and is one object again when they are unpacked."""

    def __init__(self, blobs: Cache) -> None:
        self._blobs = blobs
        self._tables: weakref.WeakValueDictionary[tuple[str, ...], Table] = weakref.WeakValueDictionary()

    def pack(self, value: object, origin: str) -> list[str] | None:
        """The blobs that hold it, or None if it cannot be stored. `origin` tells its new tables from equal ones."""
        try:
            return self._packed(origin, lambda packing: self._tree(value, packing))
        except CannotStore:
            return None

    def unpack(self, blobs: list[str]) -> Any:
        with self._blobs.open(blobs[0]) as file:
            tree, sizes = json.load(file)
        with self._blobs.open(blobs[1]) as file:
            arrays = [_array_in(file.read(size)) for size in sizes]
        return self._value(tree, arrays)

    def pack_view(self, result: object) -> list[str] | None:
        name = next((cls.__name__ for cls in type(result).__mro__ if cls.__name__ in VIEWS), None)
        is_own = type(result).__module__.startswith("umbel.")
        return self.pack([name, VIEWS[name][0](result)], "") if name and is_own else None

    def unpack_view(self, blobs: list[str]) -> Any:
        """What Rich prints for the result."""
        name, facts = self.unpack(blobs)
        return VIEWS[name][1](facts)

    def _packed(self, origin: str, tree_of: Callable[[_Packing], Any]) -> list[str]:
        packing, sizes = _Packing(origin), list[int]()
        tree = tree_of(packing)
        arrays = self._blobs.put(lambda file: sizes.extend(file.write(_bytes_of(array)) for array in packing.arrays))
        return [self._blobs.put(lambda file: file.write(json.dumps([tree, sizes]).encode())), arrays, *packing.blobs]

    def _tree(self, value: Any, packing: _Packing) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, Hint):
            return {"hint": [part if isinstance(part, str) else [part.option, part.value] for part in value.parts]}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if type(value) is list:
            return [self._tree(item, packing) for item in value]
        if type(value) is tuple:
            return {"tuple": self._tree(list(value), packing)}
        if type(value) is dict:
            return {"dict": self._tree([list(value), list(value.values())], packing)}
        if isinstance(value, Path):
            return {"path": str(value)}
        if isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype.kind in "biuf":
            return {"numpy": _place(pa.array(value), packing)}
        if isinstance(value, pa.Array):
            return {"arrow": _place(value, packing)}
        if type(value) is Table:
            return {"table": self._table_name(value, packing)}
        return self._encoded(value, packing)

    def _encoded(self, value: object, packing: _Packing) -> Any:
        tag = tag_of(value)
        return {tag: self._tree(codec_for(tag).parts(value), packing)}

    def _table_name(self, table: Table, packing: _Packing) -> tuple[str, ...]:
        name = next((name for name, known in self._tables.items() if known is table), None)
        if name is None:
            blobs = self._packed(packing.origin, lambda own: self._encoded(table, own))
            name = (f"{packing.origin}:{len(packing.blobs)}", *blobs)
            self._tables[name] = table
        packing.blobs += name[1:]
        return name

    def _value(self, tree: Any, arrays: list[Any]) -> Any:
        if isinstance(tree, list):
            return [self._value(item, arrays) for item in tree]
        if not isinstance(tree, dict):
            return tree
        ((tag, content),) = tree.items()
        match tag:
            case "tuple":
                return tuple(self._value(content, arrays))
            case "dict":
                return dict(zip(*self._value(content, arrays), strict=True))
            case "hint":
                return concatenate(part if isinstance(part, str) else Mention(*part) for part in content)
            case "path":
                return Path(content)
            case "numpy":
                return arrays[content].to_numpy(zero_copy_only=False, writable=True)
            case "arrow":
                return arrays[content]
            case "table":
                known = self._tables.get(tuple(content))
                return self._tables.setdefault(tuple(content), self.unpack(content[1:])) if known is None else known
        return codec_for(tag).build(*self._value(content, arrays))


def _place(array: Any, packing: _Packing) -> int:
    """A column's values are often its cells too."""
    if id(array) not in packing.places:
        packing.places[id(array)] = len(packing.arrays)
        packing.arrays.append(array)
    return packing.places[id(array)]


def _bytes_of(array: Any) -> Any:
    batch, sink = pa.record_batch([array], ["array"]), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema, options=_COMPRESSED) as writer:
        writer.write_batch(batch)
    return sink.getvalue()


def _array_in(data: bytes) -> Any:
    register_types_in(pa.ipc.open_stream(data).schema)
    array = pa.ipc.open_stream(data).read_next_batch().column(0)
    array.validate(full=True)
    return array
