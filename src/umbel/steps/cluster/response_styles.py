"""Says when a survey's segments mainly reflect how people use its scale."""

import numpy as np

from umbel.columns.ratings import battery_of
from umbel.columns.roles import ColumnUsage
from umbel.core.hints import Hint
from umbel.core.kinds import Kind, Role
from umbel.methods.screening.response_styles import Style, response_style
from umbel.results.clustering import Clustering

_MOST_OF_THE_COLUMNS = 0.7
_NOTES = {
    Style.LEVEL: Hint(
        "The clusters differ mainly in how high people answer every question, which may only be how they use the "
        "scale. {centre} takes off each respondent's own mean, and clusters what is left."
    ),
    Style.EXTREMES: "The clusters differ mainly in how people use the scale: by its ends, or by its middle.",
}


def style_notes(result: Clustering) -> list[str]:
    rows, labels = result.table, result.labels
    used = [
        own for own in result.described if result.findings.columns[own.name] == Role.USED and own.name in rows.by_name
    ]
    columns = {own.name: rows.by_name[own.name].unscaled or rows.by_name[own.name] for own in used}
    battery = battery_of(
        {own.name: ColumnUsage(columns[own.name], Kind.MEASUREMENT, Role.USED, "", own) for own in used}
    )
    if not battery or len(battery) < _MOST_OF_THE_COLUMNS * len(used):
        return []
    style = response_style(np.column_stack([own.ranked().numbers(columns[own.name]) for own in battery]), labels - 1)
    return [_NOTES[style]] if style else []
