"""What the methods of `impute` have in common: the columns to fill, and what each method adds to the stage."""

from dataclasses import dataclass, field

from umbel.core.kinds import Kind
from umbel.lazy import cells
from umbel.lazy.cells import Cell
from umbel.lazy.fields import Field
from umbel.lazy.plans.plan import Operation
from umbel.lazy.table import LazyTable


@dataclass
class Fills:
    """The operations add working columns. One last operation fills every column from them, and drops them."""

    table: LazyTable
    operations: list[Operation] = field(default_factory=list)
    values: dict[str, str] = field(default_factory=dict)  # SQL for each column's blanks
    shown: dict[str, Cell] = field(default_factory=dict)  # the same, for people
    working: list[str] = field(default_factory=list)
    may_lack: list[str] = field(default_factory=list)
    weight_factors: list[str] = field(default_factory=list)
    flags: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    redactions: dict[str, str] = field(default_factory=dict)  # as a `Stage` has them

    def redact(self, column: Field, shared: str) -> None:
        """A model fills the column's blanks with this SQL instead."""
        self.redactions[f"{column.sql}, {self.values[column.name]})"] = f"{column.sql}, {shared})"

    def working_column(self) -> str:
        self.working.append(self.table.free_name(f"working {len(self.working)}"))
        return self.working[-1]


def is_category(table: LazyTable, column: Field) -> bool:
    """Whether its values are names or codes, of which only one that exists can fill a blank."""
    return not cells.has_amounts(column.type) or table.kinds[column.name] == Kind.CATEGORY


def is_informative(table: LazyTable, column: Field) -> bool:
    """Identifiers and free text say nothing about other rows."""
    return table.kinds[column.name] not in (Kind.ID, Kind.TEXT)
