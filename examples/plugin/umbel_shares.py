"""Two steps for Umbel. Numerical libraries are imported inside them, which keeps `umbel --help` quick."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Unpack

from pydantic import Field
from rich.text import Text

import umbel
from umbel.core.outline import Outline
from umbel.core.output import write_together
from umbel.core.step import step
from umbel.core.wording import printable
from umbel.steps.options import Column, Columns, Place, Rows, Shared, read
from umbel.steps.preparing.opening import Prepared, lazy


def _with_shares(given: Any) -> Outline:
    source: Outline = given.source
    return source.adding(f"{name}_share" for name in source.pick_all(given.columns))


@step(group="Shares", outline=_with_shares)
def shares(source: Rows, *, columns: Columns, **options: Unpack[Shared]) -> Prepared:
    """Add each column's share of the row's total.

    Parameters
    ----------
    columns
        The parts of the total: a,b.
    """
    table = lazy(source, options)
    quoted = {name: '"' + name.replace('"', '""') + '"' for name in table.outline.pick_all(columns)}
    total = " + ".join(quoted.values())
    return umbel.derive(table, columns={f"{name}_share": f"{one} / nullif({total}, 0)" for name, one in quoted.items()})


@dataclass
class Concentration:
    summary: dict[str, Any]
    notes: list[str]
    written: list[Path] = field(default_factory=list)

    def save(self, folder: str | Path) -> None:
        name = "concentration.json"
        write_together(Path(folder), {name: lambda path: path.write_text(json.dumps(self.summary), encoding="utf-8")})
        self.written = [Path(folder, name)]

    def __rich__(self) -> Text:
        return Text(printable("The top {top:.0%} of the rows hold {share:.0%} of {column}.".format(**self.summary)))


@step(group="Shares")
def concentration(
    source: Rows,
    *,
    column: Column,
    top: Annotated[float, Field(gt=0, le=1)] = 0.2,
    out: Place | None = None,
    **options: Unpack[Shared],
) -> Concentration:
    """Say how much of a column's total its largest rows hold.

    Parameters
    ----------
    column
        The amounts.
    top
        The share of the rows that count as the largest.
    out
        The folder for concentration.json.
    """
    import numpy as np

    found = read(source, options).column(column)
    amounts = np.sort(found.numbers[~np.isnan(found.numbers)]) if found.is_number else np.zeros(1)
    if not amounts.sum() > 0 or amounts[0] < 0:
        raise umbel.UmbelError(f"'{found.name}' must hold amounts: none below 0, and some above.", "column")
    share = amounts[-max(1, round(top * len(amounts))) :].sum() / amounts.sum()
    notes = ["Blanks are left out."] if found.values.null_count else []
    result = Concentration({"column": found.name, "top": top, "share": float(share)}, notes)
    if out is not None:
        result.save(out)
    return result
