"""The options that steps share. Declaring them imports no numerical library."""

import math
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeAlias

from pydantic import BeforeValidator, Field

from umbel.core.errors import UmbelError, shorten
from umbel.core.formats import row_format_names
from umbel.core.hints import Hint, flag
from umbel.core.outline import (
    COLUMN_PAIRS,
    COLUMNS,
    GROUP_COLUMN,
    OF_ANY_SOURCE,
    ONE_COLUMN,
    Outline,
    pairs_in,
)
from umbel.core.paths import expanded
from umbel.core.ports import TABLE, Access, Port
from umbel.core.shared_options import Count as Count
from umbel.core.shared_options import Metric as Metric
from umbel.core.shared_options import Shared as Shared
from umbel.core.shared_options import Text as Text
from umbel.core.shared_options import Texts as Texts
from umbel.core.shared_options import as_names, as_texts
from umbel.lazy.opening import read as read

if TYPE_CHECKING:
    from umbel.lazy.table import LazyTable
    from umbel.tables.table import Table


Prepared: TypeAlias = Annotated["LazyTable", TABLE]


def as_list(given: object) -> list[Any]:
    return list(given) if isinstance(given, list | tuple | Iterator) else [given]


def _as_pairs(given: object) -> list[str]:
    return [f"{name}={value}" for name, value in given.items()] if isinstance(given, Mapping) else as_texts(given)


def _as_definitions(given: object) -> dict[str, str]:
    if isinstance(given, Mapping):
        return {str(name): _as_word(value) for name, value in given.items()}
    parts = [text.partition("=") for text in as_texts(given)]
    if not all(name.strip() and value.strip() for name, _, value in parts):
        raise ValueError("it should be NAME=VALUE")
    if len(defined := {name.strip(): value.strip() for name, _, value in parts}) < len(parts):
        raise ValueError("it gives one name twice")
    return defined


def _as_tables(given: object) -> object:
    return given if isinstance(given, Mapping) else _as_definitions(given)


def _as_word(given: object) -> str:
    if isinstance(given, Iterable) and not isinstance(given, str):
        return ",".join(map(_as_word, given))
    return str(given).lower() if isinstance(given, bool) else str(given)


def _as_path(given: Any) -> Any:
    is_path = isinstance(given, os.PathLike) or (isinstance(given, str) and "://" not in given)
    return expanded(given) if is_path else given


Words: TypeAlias = Annotated[str, BeforeValidator(_as_word)]  # several are joined by commas
Pairs: TypeAlias = Annotated[list[str], BeforeValidator(_as_pairs)]
Definitions: TypeAlias = Annotated[dict[str, str], BeforeValidator(_as_definitions)]  # a mapping, or NAME=VALUE words
Place: TypeAlias = Annotated[Path | str, BeforeValidator(_as_path), Access.WRITES]
Column: TypeAlias = Annotated[Text, ONE_COLUMN]
Columns: TypeAlias = Annotated[Texts, COLUMNS]
AnyColumn: TypeAlias = Annotated[Text, OF_ANY_SOURCE]
AnyColumns: TypeAlias = Annotated[Texts, OF_ANY_SOURCE]
Rows: TypeAlias = Annotated[
    Any,
    Port(TABLE),
    "A file, a database address, or - for standard input. In Python also a data frame (pandas, Polars or Spark), an "
    "Arrow table or an array.",
]
Seed: TypeAlias = Annotated[int, Field(ge=0)]
if TYPE_CHECKING:
    RowFormat: TypeAlias = str
else:
    RowFormat = Literal[tuple(row_format_names())]

Linkage: TypeAlias = Literal["ward", "average", "complete", "single", "centroid", "midpoint"]

Format: TypeAlias = Annotated[
    RowFormat | None,
    "The format of the labelled rows. By default csv; for Spark parquet, and for PostgreSQL none are written. "
    "A clustering's xlsx also has its clusters and profiles.",
]
TableFormat: TypeAlias = Annotated[RowFormat | None, "The format of the tables that are written. By default csv."]
Into: TypeAlias = Annotated[Text | None, "Make this table of keys and labels, in the source's database."]
Names: TypeAlias = Annotated[
    Annotated[dict[str, str], BeforeValidator(as_names)] | None,
    "Names for clusters, by their numbers: 1=Premium,2=Thrifty. The others are named by their traits.",
]
Probabilities: TypeAlias = Annotated[bool, "Give the rows a column of probabilities for each cluster."]
Pictures: TypeAlias = Annotated[
    Literal["svg", "png"] | None, "Also write pictures of the clusters, their profiles and their sizes, in this format."
]
Ignore: TypeAlias = Annotated[Columns | None, "Leave these columns out: a,b."]
Id: TypeAlias = Annotated[Column | None, "The column that names each row."]
Group: TypeAlias = Annotated[
    Annotated[Text, GROUP_COLUMN] | None,
    "The column whose values name subjects, such as patients, whose rows are never tested on each other. "
    "By default an identifier that repeats; none turns that off.",
]
Weight: TypeAlias = Annotated[Column | None, "A column that says how much each row counts."]
Scaling: TypeAlias = Annotated[
    Literal["z", "range", "log", "none"],
    "The scale for distances: z-scores, 0 to 1, or z-scores after a log of skewed columns.",
]
ColumnWeights: TypeAlias = Annotated[Pairs | None, COLUMN_PAIRS, "How much columns count in a distance: a=2,b=0.5."]
Blanks: TypeAlias = Annotated[
    Literal["mean", "min", "max", "drop"], "What fills a column's blanks in a distance; drop leaves the column out."
]
Bindings: TypeAlias = Annotated[
    bool, "Give the rows a column for each cluster of a mixture: 1 at its centre, and 0 outside."
]
Cut: TypeAlias = Annotated[
    Literal["silhouette", "gap"], "Without k or height, cut a hierarchy at its best silhouette or its largest gap."
]
Truth: TypeAlias = Annotated[Column | None, "A column of known classes, to score the clusters against. It is not used."]
Row: TypeAlias = Annotated[
    Text | None, "The row to explain: its id, or with no id its number from 1. By default the first."
]
Contributions: TypeAlias = Annotated[
    Literal["ime", "explain"], "How a column's contribution is found: Shapley values by IME, or the quicker EXPLAIN."
]
Height: TypeAlias = Annotated[
    Annotated[float, Field(ge=0, allow_inf_nan=False)] | None, "Cut a hierarchy at this height."
]
Related: TypeAlias = Annotated[
    Annotated[dict[str, Any], BeforeValidator(_as_tables)] | None,
    Access.READS,
    "NAME=FILE: new rows for a table that the preparation joins. May be repeated. By default a file of the same name "
    "beside the source, or else the original.",
]
Resembles: TypeAlias = Annotated[
    Text | None, "If tables were prepared in different ways and then stacked: the one that the new rows are like."
]


def at_most_one(**given: object) -> None:
    if len(named := [name for name, value in given.items() if value is not None]) > 1:
        first, second = (name.replace("_", "-") for name in named[:2])
        raise UmbelError(Hint("Give {} or {}, not both.", flag(first), flag(second)), named[1])


def column_names(table: "Table", given: list[str]) -> list[str]:
    return Outline(tuple(table.by_name)).pick_all(given)


def labelled(source: Outline) -> Outline:
    """The columns of a table once its rows have clusters."""
    return source.adding(["cluster", "cluster_name", "probability", "note"], ["cluster_", "probability_", "note_"])


def column_numbers(table: "Table", given: list[str], option: str) -> dict[str, float]:
    """Reads a=2,b=0.5."""
    numbers = {}
    for name, value in pairs_in(given):
        try:
            number = float(value)
        except ValueError:
            number = math.nan
        if not name or not 0 < number < math.inf:
            pair = f"{name}={value}".removeprefix("=")
            raise UmbelError(
                Hint("{} takes COLUMN=NUMBER with a number above 0, not '{}'.", flag(option), shorten(pair))
            )
        numbers[table.column(name).name] = number
    return numbers
