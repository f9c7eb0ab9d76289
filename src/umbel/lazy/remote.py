"""Tables that lie elsewhere, and what an engine that holds them must do."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from umbel.core.errors import UmbelError
from umbel.lazy.dialects.dialect import Dialect, Relation
from umbel.lazy.fields import Field
from umbel.tables.writing.cell_forms import ColumnForms

WHOLE_ROW = "umbel_source"
"""A remote table's row as it is stored, which queries carry along until they make other rows."""


class Server(ABC):
    """Its methods take SQL in its own dialect, as `native` gives it."""

    dialect: Dialect
    title: str  # for messages; it has no password
    is_reachable = True

    def native(self, text: str, relations: Mapping[str, Any]) -> str:
        from umbel.lazy.dialects.translation import translated

        known = {
            name: relation.relation if isinstance(relation, Remote) else self.sent(relation)
            for name, relation in relations.items()
        }
        return translated(text, self.dialect, known)

    def sent(self, rows: pa.Table) -> Relation:
        """An Arrow table, for a query to use."""
        from umbel.lazy.dialects.translation import listed_rows

        return listed_rows(rows, self.dialect)

    @abstractmethod
    def arrow(self, native: str, relations: Mapping[str, Any]) -> pa.Table: ...

    @abstractmethod
    def batches(self, native: str, relations: Mapping[str, Any]) -> Iterator[pa.Table]:
        """There is at least one."""

    def materialise(self, relation: Relation) -> Relation:
        """A small result, worked out once if the server can, and left there until the session ends."""
        return relation

    def check_target(self, table: str, replace: bool) -> None:
        """Raises if the table cannot or must not be made."""
        raise UmbelError(f"Cannot make a table on {self.title}.", "into")

    def create(self, table: str, native: str, replace: bool) -> None:
        """Makes a table of the query's rows, whole or not at all."""
        self.check_target(table, replace)

    def upload(self, table: str, batches: Iterable[pa.Table], forms: ColumnForms, replace: bool) -> None:
        """Makes one of rows from here, likewise."""
        raise UmbelError(f"Cannot send these rows to {self.title}.", "into", remedy="Write them to a file.")


@dataclass(frozen=True)
class Remote:
    server: Server
    name: str
    relation: Relation  # gives the key, the fields and perhaps the whole row
    fields: dict[str, Field]
    key_limit: int
    format: str
    stored_names: dict[str, str] = field(default_factory=dict)  # of each field, in the whole row
    primary_key: tuple[str, ...] = ()
    path: None = None


def server_of(relations: Mapping[str, Any]) -> Server | None:
    """The one that a query must run on, if it is not the embedded engine."""
    servers = {relation.server for relation in relations.values() if isinstance(relation, Remote)}
    can_be_sent = all(isinstance(relation, Remote | pa.Table) for relation in relations.values())
    if len(servers) > 1 or (servers and not can_be_sent):
        cause = "These tables lie in different places, and are too large to send."
        raise UmbelError(cause, remedy="Write one to the other's server first.")
    return next(iter(servers), None)
