"""Starts a mixture's search from an earlier model, and says what the new rows call for."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from umbel.columns.encoding import Input, plain_level
from umbel.columns.roles import ColumnUsage
from umbel.core.errors import UmbelError, counted, shorten
from umbel.core.hints import Hint
from umbel.core.kinds import Role
from umbel.core.wording import percent
from umbel.methods.auto.refit import Earlier, RefitSearch
from umbel.methods.mixture.model import Mixture
from umbel.results.drift import drift_of, observed_in
from umbel.steps.mixture.model import MixtureModel
from umbel.tables.table import Table

_NEW_SHARE = 0.01


def carried_over(model: MixtureModel, table: Table, usages: Mapping[str, ColumnUsage]) -> tuple[list[Input], Earlier]:
    """Its inputs under the new table's names, and its clusters. A category gains the values that are new."""
    known, inputs = {name.casefold(): usage for name, usage in usages.items()}, []
    for column in model.inputs:
        usage, old = known[column.name.casefold()], set(map(plain_level, column.levels))
        if usage.role != Role.USED:
            raise UmbelError(
                f"The earlier model uses '{shorten(column.name)}', which is now " + usage.reason + ".", "like"
            )
        offered = usage.input.levels if usage.input and column.levels and not column.is_ordered else ()
        levels = (*column.levels, *(level for level in offered if plain_level(level) not in old))
        inputs.append(replace(column, name=usage.column.name, levels=levels))
    counts = [(len(old.levels), len(new.levels)) for old, new in zip(model.inputs, inputs, strict=True) if old.levels]
    clusters = replace(model.clusters, mixture=_widened(model.clusters.mixture, counts), steadiness=())
    ordered, baseline = tuple(column.is_ordered for column in inputs if column.levels), model.baseline
    has_drifted = not baseline or drift_of(baseline, baseline.sizes, observed_in(table, baseline))["changed"]
    return inputs, Earlier(clusters, len(model.rules), ordered, has_drifted)


def _widened(mixture: Mixture, counts: list[tuple[int, int]]) -> Mixture:
    parts = np.split(mixture.shares, np.cumsum([old for old, _ in counts], dtype=int), axis=1)
    padded = (
        np.pad(part, ((0, 0), (0, new - old)), constant_values=_NEW_SHARE)
        for part, (old, new) in zip(parts, counts, strict=False)
    )
    shares = np.hstack([parts[-1], *(part / part.sum(axis=1, keepdims=True) for part in padded)])
    return replace(mixture, shares=shares, background=mixture.background and _widened(mixture.background, counts))


def findings_of(search: RefitSearch, model: MixtureModel, rows: int) -> tuple[list[str], int]:
    """Sentences, and how many of the rows are in a new group."""
    k, natural, share = search.earlier.k, search.discovery(None).model.size, float(search.strangers.mean())
    sentences, strangers = list[str](), round(share * rows)
    if strangers:
        group = f"{'about ' if search.is_sampled else ''}{counted(strangers, 'row')} ({percent(share)})"
        sentences.append(f"There is a new group of {group}, unlike any earlier cluster. It did not shape the refit.")
    # The earlier k may have been asked for, so another is news only if the evidence itself has changed.
    before = (model.baseline.natural_k if model.baseline else None) or k
    if strangers or (natural not in (k, before) and search.speaks_against({k, before})):
        natural = max(natural, k + 1) if strangers else natural
        wanted = f"{natural} clusters" if natural > 1 else "one group"
        sentences.append(Hint("The new rows call for {} in place of {}: run it without {like} to see that.", wanted, k))
    return sentences, strangers
