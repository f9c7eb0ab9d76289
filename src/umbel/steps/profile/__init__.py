"""The declaration of the `profile` step."""

from typing import TYPE_CHECKING, Unpack

from umbel.core.step import step
from umbel.steps.options import Place, Rows, Seed, Shared, read

if TYPE_CHECKING:
    from umbel.results.result import Result
    from umbel.steps.profile.summary import ProfileSummary


@step(group="Analysis")
def profile(
    source: Rows, *, out: Place | None = None, seed: Seed = 0, **options: Unpack[Shared]
) -> "Result[ProfileSummary]":
    """Say what is in a table: each column's kind and spread, correlations, and suspect values.

    Parameters
    ----------
    out
        The folder for report.html; it is named profile.html if the folder holds an analysis.
    seed
        Sets the sample from which a large table's correlations come.
    """
    from umbel.lazy.placement import lazy_if_elsewhere, stays_in_place
    from umbel.steps.profile.fit import profile_table
    from umbel.steps.profile.in_place import sample_of

    if (table := lazy_if_elsewhere(source, options)) is not None and stays_in_place(table):
        result = profile_table(sample_of(table, seed), seed, table.query)
    else:
        result = profile_table(read(source, options) if table is None else table.as_table(), seed)
    return result.saved_to(out)
