"""A file format for Umbel: Arrow's own, which is also called Feather."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from umbel.core.formats import FileFormat


def is_feather(source: Any) -> bool:
    return bool(source.head.startswith(b"ARROW1"))


def read_feather(source: Any) -> Any:
    import pyarrow.feather

    return pyarrow.feather.read_table(source.path)


def write_feather(batches: Iterable[Any], forms: Any, path: Path) -> None:
    import pyarrow.feather

    pyarrow.feather.write_feather(pyarrow.concat_tables(batches), path)


feather = FileFormat("Feather", (".feather",), is_feather, read_feather, write=write_feather)
