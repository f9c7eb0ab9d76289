"""The sheets that make a clustering's workbook ready to present: its clusters, and their profiles."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from umbel.core import wording
from umbel.core.errors import shorten
from umbel.report.colours import colour
from umbel.results.profile_table import ALL_ROWS, MOST_CLUSTERS, ProfileLine
from umbel.results.summary import ClusteringSummary
from umbel.tables.formats.workbooks import HEADER_STYLE, write_text

_DAYS_TO_1970 = 25_569  # from a sheet's day 0
_FIRST_FIGURE, _MOST_CHARTED, _MOST_BARS, _LONGEST_TEXT = 3, 8, 30, 2000
_MARKS = {1: "▲", -1: "▼", 0: ""}
_BLOCKS = ("mean", "index", "share of sum", "differs")
_KEY = (
    "Each cluster's mean or share comes first. The mean of an ordered answer counts its levels from 1.",
    "An index is the cluster's figure against the total, which is 100.",
    "A share of sum is the part of the column's sum, or of the level's rows, that falls in the cluster.",
    "▲ and ▼ mark a describing column that is really higher or lower than in the other rows (5% level, by Holm).",
    "The columns that formed the clusters differ by design, so they get no marks.",
)


class Sheets:
    def __init__(self, book: Any, summary: ClusteringSummary, lines: Sequence[ProfileLine]) -> None:
        self._book, self._styles = book, dict[str, Any]()
        self._summary, self._lines, self._clusters = summary, lines, summary.clusters[:MOST_CLUSTERS]

    def add(self) -> None:
        clusters, profiles = self._book.add_worksheet("clusters"), self._book.add_worksheet("profiles")
        last = self._summary.k
        self._fill_clusters(clusters)
        self._fill_profiles(profiles)
        clusters.insert_chart(last + 2, 0, self._chart_of_sizes(), {"description": "Each cluster's share of the rows"})
        if chart := self._chart_of_indices():
            clusters.insert_chart(last + 2, 4, chart, {"x_offset": 90, "description": "The most telling columns"})
        for sheet in (clusters, profiles):
            sheet.hide_gridlines(2)
            sheet.set_landscape()
            sheet.fit_to_pages(1, 0)
            sheet.repeat_rows(0)
        clusters.activate()

    def _style(self, **properties: object) -> Any:
        if (key := repr(properties)) not in self._styles:
            self._styles[key] = self._book.add_format({"valign": "top"} | properties)
        return self._styles[key]

    def _fill_clusters(self, sheet: Any) -> None:
        widths = {"cluster": 8, "name": 36, "size": 10, "share": 8, "rule": 56, "precision": 10, "recall": 8}
        widths |= {"stability": 10} if any(cluster.stability is not None for cluster in self._clusters) else {}
        widths |= {"what sets it apart": 72}
        for place, (title, width) in enumerate(widths.items()):
            sheet.set_column(place, place, width)
            side = {"align": "left", "indent": 1} if width > 20 else {"align": "right"}
            write_text(sheet, 0, place, title, self._style(**HEADER_STYLE, **side))
        sheet.freeze_panes(1, 2)
        line = {"bottom": 1, "bottom_color": "#e1e5e9"}
        for row, cluster in enumerate(self._summary.clusters, 1):
            traits = [f"{trait.headline} ({trait.detail})" for trait in cluster.traits] or cluster.gist
            lines = sum(math.ceil(len(trait) / 75) for trait in traits), len(cluster.rule) / 55, len(cluster.name) / 34
            sheet.set_row(row, 15 * math.ceil(min(max(*lines, 1), 12)) + 4)
            badge = self._style(bg_color=colour(cluster.cluster), font_color="white", bold=True, align="center")
            sheet.write_number(row, 0, cluster.cluster, badge)
            write_text(
                sheet, row, 1, cluster.name, self._style(bold=True, text_wrap=True, align="left", indent=1, **line)
            )
            figures = [(cluster.size, "#,##0"), (cluster.share, "0.0%"), (cluster.rule, ""), (cluster.precision, "0%")]
            figures += [(cluster.recall, "0%"), *([(cluster.stability, "0.00")] if "stability" in widths else [])]
            for place, (value, form) in enumerate([*figures, ("\n".join(traits), "")], 2):
                if form:
                    sheet.write(row, place, value, self._style(num_format=form, **line))
                else:
                    style = self._style(text_wrap=True, align="left", indent=1, **line)
                    write_text(sheet, row, place, shorten(str(value), _LONGEST_TEXT), style)

    def _fill_profiles(self, sheet: Any) -> None:
        """One row of headings, so that the sheet can be filtered, and read back as a table."""
        size, first = len(self._clusters), _FIRST_FIGURE + 1
        longest = max((len(line.column.title) for line in self._lines), default=0)
        sheet.set_column(0, 0, min(max(longest + 2, 14), 50))
        sheet.set_column(1, 1, 20)
        sheet.set_column(2, first + len(_BLOCKS) * size, 19)
        sheet.set_row(0, 15 * (2 + max(len(cluster.name) for cluster in self._clusters) // 15))
        sheet.freeze_panes(1, 2)
        for place, title in enumerate(("column", "level", "role", ALL_ROWS)):
            write_text(sheet, 0, place, title, self._style(**HEADER_STYLE))
        for block, title in enumerate(_BLOCKS):
            for place, cluster in enumerate(self._clusters):
                style = self._style(
                    **HEADER_STYLE | {"bg_color": colour(cluster.cluster), "text_wrap": True, "align": "right"}
                )
                heading = cluster.name if title == "mean" else f"{title}: {cluster.name}"
                write_text(sheet, 0, first + block * size + place, heading, style)
        for row, line in enumerate(self._lines, 1):
            self._fill_line(sheet, row, line, row == 1 or line.column != self._lines[row - 2].column)
        scale = {"type": "3_color_scale", "min_type": "num", "mid_type": "num", "max_type": "num"}
        scale |= {"min_color": "#f0b27a", "mid_color": "#ffffff", "max_color": "#7fb8dd"}
        limits = {"min_value": 25, "mid_value": 100, "max_value": 200}
        sheet.conditional_format(1, first + size, len(self._lines) or 1, first + 2 * size - 1, scale | limits)
        sheet.insert_textbox(
            len(self._lines) + 2, 0, "\n".join(_KEY), {"width": 860, "height": 105, "line": {"none": True}}
        )

    def _fill_line(self, sheet: Any, row: int, line: ProfileLine, opens_column: bool) -> None:
        size, border = len(self._clusters), {"top": 1, "top_color": "#c3c9cf"} if opens_column else {}
        faint = {"font_color": "#8d97a1"}
        write_text(
            sheet, row, 0, line.column.title, self._style(**border, **({"bold": True} if opens_column else faint))
        )
        write_text(sheet, row, 1, shorten(line.level or "", _LONGEST_TEXT), self._style(**border))
        write_text(sheet, row, 2, line.column.role, self._style(**border, **faint))
        marks = [""] * size if line.marks is None else [_MARKS[mark] for mark in line.marks[:size].tolist()]
        form, offset = _number_format(line), _DAYS_TO_1970 * line.is_date
        cells = [(line.overall + offset, form, False)]
        cells += [
            (mean + offset, f'"{mark} "{form}' if mark else form, bool(mark))
            for mean, mark in zip(line.means.tolist(), marks, strict=False)
        ]
        cells += [(index, "0", False) for index in line.indices[:size].tolist()]
        cells += [(share, "0%", False) for share in line.shares[:size].tolist()]
        for place, (value, form, is_bold) in enumerate(cells):
            edge = {"left": 1, "left_color": "#c3c9cf"} if (place - 1) % size == 0 else {}
            style = self._style(num_format=form, bold=is_bold, align="right", **border, **edge)
            sheet.write(row, _FIRST_FIGURE + place, value if math.isfinite(value) else None, style)
        for place, mark in enumerate(marks, _FIRST_FIGURE + len(cells)):
            sheet.write(row, place, mark or None, self._style(align="center", **border))

    def _chart(self, kind: str, title: str, width: int) -> Any:
        chart = self._book.add_chart({"type": kind})
        chart.set_title({"name": title, "name_font": {"size": 12}})
        chart.set_size({"width": width, "height": max(380, 26 * min(len(self._clusters), _MOST_BARS))})
        chart.set_chartarea({"border": {"none": True}})
        return chart

    def _chart_of_sizes(self) -> Any:
        chart, shown = self._chart("bar", "Share of the rows", 540), self._clusters[:_MOST_BARS]
        series = {"categories": ["clusters", 1, 1, len(shown), 1], "values": ["clusters", 1, 3, len(shown), 3]}
        series |= {"categories_data": [own.name for own in shown], "values_data": [own.share for own in shown]}
        points = [{"fill": {"color": colour(cluster.cluster)}} for cluster in shown]
        chart.add_series(series | {"points": points, "gap": 50, "data_labels": {"value": True, "num_format": "0%"}})
        chart.set_legend({"none": True})
        chart.set_x_axis({"visible": False, "major_gridlines": {"visible": False}, "min": 0})
        chart.set_y_axis({"reverse": True})
        return chart

    def _chart_of_indices(self) -> Any:
        """The lines are ranked, so the first that have an index are the most telling."""
        rows = [row for row, line in enumerate(self._lines, 1) if np.isfinite(line.indices).all()]
        if not rows or len(self._clusters) < 2:
            return None
        first, last = rows[0], min(rows[0] + _MOST_CHARTED - 1, rows[-1])
        has_levels = any(line.level is not None for line in self._lines[first - 1 : last])
        chart = self._chart("column", "Index against all the rows (100)", 940)
        for place, cluster in enumerate(self._clusters[:_MOST_CHARTED]):
            column = _FIRST_FIGURE + 1 + len(self._clusters) + place
            chart.add_series(
                {
                    "name": ["clusters", place + 1, 1],
                    "name_data": [cluster.name],
                    "categories": ["profiles", first, 0, last, int(has_levels)],
                    "values": ["profiles", first, column, last, column],
                    "fill": {"color": colour(cluster.cluster)},
                    "gap": 80,
                }
            )
        chart.set_legend({"position": "bottom"})
        chart.set_y_axis({"crossing": 100, "major_gridlines": {"visible": True, "line": {"color": "#e1e5e9"}}})
        chart.set_x_axis({"label_position": "low"})
        return chart


def _number_format(line: ProfileLine) -> str:
    if line.level is not None or line.is_date:
        return "yyyy-mm-dd" if line.is_date else "0%"
    written = wording.number(float(np.nanmax(np.abs(np.append(line.means, 0)))), 3)
    if "e" in written:
        return "0.00E+00"
    whole = "0" if line.column.kind == "year" else "#,##0"
    decimals = max(0, 3 - len(written.partition(".")[0])) if written[0] != "0" else max(len(written) - 2, 2)
    return f"{whole}.{'0' * decimals}" if decimals else whole
