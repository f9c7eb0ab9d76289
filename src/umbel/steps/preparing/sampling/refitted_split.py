"""Runs the `split` step, which fits the steps before it on the training rows."""

from umbel.core.errors import listing
from umbel.lazy.table import LazyTable
from umbel.results.evaluation.refit import Refitting, fitted_steps, is_fitted_filter, without_operations
from umbel.results.evaluation.target import refuse_split
from umbel.steps.preparing.sampling import partitions


def split_and_refit(table: LazyTable, share: float, how: partitions.Dealing, order: str | None) -> partitions.Split:
    steps = fitted_steps(table)
    held = partitions.held_out(without_operations(table, is_fitted_filter), share, how, order, bool(steps))
    notes = [f"Fitted again, on the training rows alone: {listing(steps)}."] if steps else []
    refuse_split(table.plan)
    return partitions.split(Refitting(table).without([held.rows]), held, notes)
