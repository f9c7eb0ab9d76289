"""What a clustering's model may keep of its rows: only summaries of several, since the file is sent to other people."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from umbel.columns.distance_matrix import METRICS_OF_CODES, DistanceEncoder
from umbel.columns.encoding import Input, encode
from umbel.columns.roles import ColumnUsage
from umbel.core.arrays import Bools, Ints
from umbel.core.kinds import MIN_GROUP_SIZE
from umbel.core.wording import percent
from umbel.methods.compiling import serial_blas
from umbel.methods.prototypes import PrototypeFit, fit_prototypes, rows_to_summarise
from umbel.methods.screening.scales import Scale
from umbel.results.description import features_of, for_rules
from umbel.results.distance_input import DistanceInput, DistanceOptions
from umbel.results.model import origins
from umbel.results.summary import Cluster
from umbel.tables.table import Column, Table

WITHHELD_RULE = f"withheld, as it tells of fewer than {MIN_GROUP_SIZE} rows"
_GOOD_AGREEMENT = 0.99
_FOR_BLANKS = ("blank", "unknown")  # levels that steps make, which are nobody's value


def model_fields(
    table: Table, missing: list[str], clusters: Sequence[Cluster], usages: Mapping[str, ColumnUsage]
) -> dict[str, Any]:
    """The fields that every `Model` has. A rule is left out if its cluster is small or it names a rare value."""
    used = [feature.usage for feature in for_rules(features_of(usages.values())) if feature.input.levels]
    rare = [repr(level) for usage in used for level, is_common in _common_levels(usage.column).items() if not is_common]
    rules = [
        WITHHELD_RULE if cluster.size < MIN_GROUP_SIZE or any(level in cluster.rule for level in rare) else cluster.rule
        for cluster in clusters
    ]
    return origins(table, missing) | {"rules": rules, "is_withheld": sum(c.size for c in clusters) < MIN_GROUP_SIZE}


def without_rare_levels(table: Table, inputs: Sequence[Input]) -> tuple[list[Input], Bools]:
    """The inputs that are left, and which of all their levels are. To the model a rare value is then an unseen one."""
    kept, is_kept = [], []
    for column in inputs:
        is_common = _common_levels(table.column(column.name)) if column.levels else {}
        levels = tuple(level for level in column.levels if is_common.get(level))
        is_kept += [level in levels for level in column.levels]
        if levels or not column.levels:
            kept.append(replace(column, levels=levels))
    return kept, np.array(is_kept, bool)


def _common_levels(column: Column) -> dict[str, bool]:
    """Whether each is common enough to be named."""
    codes, levels = column.categories
    counts = np.bincount(codes[codes >= 0], minlength=len(levels))
    return {level: count >= MIN_GROUP_SIZE or level in _FOR_BLANKS for level, count in zip(levels, counts, strict=True)}


def agreement_notes(agreement: float) -> list[str]:
    if agreement >= _GOOD_AGREEMENT:
        return []
    if not agreement:
        return [f"A model holds only summaries of at least {MIN_GROUP_SIZE} rows, so this one cannot label new rows."]
    return [
        f"The model holds only summaries of at least {MIN_GROUP_SIZE} rows, so assign would give "
        f"{percent(math.floor(100 * agreement) / 100)} of these rows the same label."
    ]


def summarise_as_prototypes(
    table: Table, encoded: DistanceInput, labels: Ints, options: DistanceOptions, noise_reach: float | None = None
) -> tuple[DistanceEncoder, PrototypeFit] | None:
    """The clusters as prototypes, and their encoder. None if there are too few rows, or no column may be kept."""
    encoder = _without_codes(_anonymised_encoder(table, encoded, options), encoded)
    if not encoder.inputs:
        return None
    rows = rows_to_summarise(labels, encoder.width)
    data = encoded.data.take(rows)
    if encoder.inputs != encoded.encoder.inputs:
        data = encode(table, encoder.inputs).data.take(encoded.rows[rows])
    with serial_blas():
        fit = fit_prototypes(encoder.matrix(data), labels[rows], encoder.metric, noise_reach)
    return (encoder, fit) if fit else None


def holds_only_summaries(table: Table, encoded: DistanceInput, options: DistanceOptions) -> bool:
    """Whether the encoder may be kept as it is."""
    return _anonymised_encoder(table, encoded, options) == encoded.encoder


def _anonymised_encoder(table: Table, encoded: DistanceInput, options: DistanceOptions) -> DistanceEncoder:
    """Without rare levels, nearly blank columns, or the exact extremes of a column."""
    old, inputs, scales, fills = encoded.encoder, list[Input](), list[Scale](), list[float]()
    for column, scale, fill, cells in zip(old.inputs, old.scales, old.fills, encoded.data.values.T, strict=False):
        if len(known := cells[~np.isnan(cells)]) < MIN_GROUP_SIZE:
            continue
        if options.blanks in ("min", "max"):
            ends = np.sort(known)[:: 1 if options.blanks == "min" else -1][:MIN_GROUP_SIZE]
            fill = float(scale.apply(ends).mean())
        if options.scale == "range":
            digits = 1 - math.floor(math.log10(scale.spread))
            rough = Scale(round(scale.centre, digits), round(scale.spread, digits))
            scale, fill = rough, float(rough.apply(scale.undo(np.array(fill))))
        inputs.append(column)
        scales.append(scale)
        fills.append(fill)
    old_fills = zip(old.inputs, old.fills, strict=True)
    commonest = {column.name: column.levels[int(fill)] for column, fill in old_fills if column.levels}
    for column in without_rare_levels(table, old.inputs[len(old.scales) :])[0]:
        inputs.append(column)
        fills.append(float(column.levels.index(level)) if (level := commonest[column.name]) in column.levels else 0.0)
    weights = dict(zip((column.name for column in old.inputs), old.weights, strict=True))
    return DistanceEncoder(inputs, scales, fills, [weights[column.name] for column in inputs], old.metric)


def _without_codes(encoder: DistanceEncoder, encoded: DistanceInput) -> DistanceEncoder:
    """Codes have no mean. Gower's distance is Manhattan's over ranges and 0/1 columns, which have."""
    if encoder.metric not in METRICS_OF_CODES:
        return encoder
    cells = dict(zip((column.name for column in encoded.encoder.inputs), encoded.data.values.T, strict=False))
    measurements = zip(encoder.inputs, encoder.scales, strict=False)
    scaled = (scale.apply(cells[column.name]) for column, scale in measurements)
    ranges = [float(f"{np.nanmax(values) - np.nanmin(values):.2g}") or 1.0 for values in scaled]
    ranges += [2.0] * (len(encoder.inputs) - len(ranges))
    weights = [weight / extent for weight, extent in zip(encoder.weights, ranges, strict=True)]
    return replace(encoder, weights=weights, metric="manhattan")
