"""What a node gave, as files that the page can show and offer."""

import codecs
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from umbel.core.errors import UmbelError
from umbel.core.hints import as_key
from umbel.core.output import MODEL_NAME, REPORT_NAME
from umbel.core.ports import TABLE, PortType

MAX_SHOWN, MAX_OFFERED, _MAX_FROM_A_SERVER = 50_000, 2_000_000, 1000


@dataclass(frozen=True)
class TablePreview:
    """A table, of which the first rows are in NAME.arrow and the profile in NAME.html."""

    rows: int
    columns: list[str]
    has_profile: bool


@dataclass(frozen=True)
class NodeOutput:
    folder: Path
    tables: dict[str, TablePreview] = field(default_factory=dict)
    has_report: bool = False
    downloads: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    text: str = ""  # of a result that has neither a report nor a table

    def page(self, table: str, first: int, count: int) -> list[list[object]]:
        import pyarrow as pa

        with pa.memory_map(str(self.folder / f"{table}.arrow")) as file:
            rows = pa.ipc.open_file(file).read_all().slice(first, count)
            return list(map(list, zip(*(column.to_pylist() for column in rows.columns), strict=True)))


def store_output(result: Any, gives: PortType, folder: Path, home: Path) -> NodeOutput:
    """`home` is the workflow's folder, from which a model's related tables are found."""
    from umbel.results.analysis import Analysis
    from umbel.results.assignment import Assignment
    from umbel.results.clustering import Clustering
    from umbel.results.model import Model
    from umbel.results.model_file import model_text

    folder.mkdir()
    if has_report := callable(getattr(result, "report", None)):
        (folder / REPORT_NAME).write_text(result.report(), "utf-8")
    if isinstance(model := getattr(result, "model", None), Model):
        (folder / MODEL_NAME).write_text(model_text(model, home), "utf-8")
    tables = {part: getattr(result, part) for part in gives.parts} or ({"rows": result} if gives.fits(TABLE) else {})
    if isinstance(result, Analysis) and len(result.tables) > 1:
        tables = dict(result.tables)
    shown, remarks = {}, list[str]()
    for name, table in tables.items():
        try:
            shown[name] = _store_table(table, folder / name, remarks)
        except UmbelError as error:
            if not has_report:
                raise
            remarks.append(f"The rows are not shown. {error.worded(as_key)}")
    if isinstance(result, Clustering) and isinstance(result.rows, Assignment) and result.table.geometry:
        result.rows.write_rows(folder / "rows.geojson", "geojson")
    offered = [*(f"{name}.csv" for name in shown), "rows.geojson", MODEL_NAME, REPORT_NAME]
    downloads = [name for name in offered if (folder / name).exists()]
    is_bare = not (has_report or shown or getattr(result, "written", None))
    text = json.dumps(getattr(result, "summary", str(result)), indent=1, default=str) if is_bare else ""
    return NodeOutput(folder, shown, has_report, downloads, remarks, text)


def _store_table(source: Any, stem: Path, remarks: list[str]) -> TablePreview:
    import pyarrow as pa

    from umbel.lazy.opening import lazy
    from umbel.steps.mixture.in_place.labelled_rows import LabelledRows
    from umbel.steps.profile import profile

    if isinstance(getattr(source, "rows", source), LabelledRows):
        remarks.append("The rows stay where they are. To write them, set the node's out.")
        return TablePreview(0, [], False)
    table = lazy(source)
    is_near = len(table) <= MAX_OFFERED and not table.query.server
    rows = table.fetch(_MAX_FROM_A_SERVER if table.query.server else MAX_SHOWN)
    with pa.ipc.new_file(str(stem.with_suffix(".arrow")), rows.schema) as file:
        file.write_table(rows)
    if is_near:
        table.save(csv := stem.with_suffix(".csv"))
        if not (content := csv.read_bytes()).isascii():  # Without this mark, Excel takes it for the local code page.
            csv.write_bytes(codecs.BOM_UTF8 + content)
    else:
        remarks.append("To get all of these rows, connect a write step.")
    if has_profile := len(table) > 0:
        stem.with_suffix(".html").write_text(profile(table, quiet=True).report(), "utf-8")
    return TablePreview(len(table), table.columns, has_profile)
