"""Decides whether a step leaves its rows where they are."""

from umbel.core.protocols import has_table
from umbel.core.shared_options import Shared
from umbel.lazy.embedded import OnDisk
from umbel.lazy.on_disk import on_disk
from umbel.lazy.opening import lazy
from umbel.lazy.servers.addresses import is_remote
from umbel.lazy.table import LazyTable
from umbel.tables.read_options import read_options_of
from umbel.tables.sources import path_of

CELLS_IN_MEMORY = 20_000_000


def lazy_if_elsewhere(source: object, options: Shared, always: bool = False) -> LazyTable | None:
    """None for a source that is simply read."""
    is_lazy = always or has_table(source) or is_remote(source, options.get("spark"))
    return lazy(source, options) if is_lazy or on_disk(path_of(source), read_options_of(options)) else None


def stays_in_place(table: LazyTable) -> bool:
    if table.query.server:
        return True
    is_on_disk = any(isinstance(source, OnDisk) for source in table.sources.values())
    return is_on_disk and len(table) * len(table.columns) > CELLS_IN_MEMORY
