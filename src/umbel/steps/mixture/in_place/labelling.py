"""The query that gives rows their cluster, probability and note."""

from collections.abc import Mapping

from umbel.core.kinds import NO_EVIDENCE, RESULTS, UNLIKE
from umbel.lazy import sql
from umbel.lazy.query import Query
from umbel.lazy.remote import WHOLE_ROW
from umbel.lazy.sql import ROW
from umbel.methods.auto.model import ClusterModel
from umbel.steps.mixture.in_place.inputs import Cells, Census
from umbel.steps.mixture.in_place.query_chain import Stages
from umbel.steps.mixture.in_place.scoring import scored

_LEFT_OUT = "left out by the preparation"


def labelled_sql(
    cells: Cells,
    model: ClusterModel,
    census: Census,
    fields: Mapping[str, str],
    stored: Mapping[str, str] | None = None,
    votes: bool = False,
    in_order: bool = False,
    start: Query | None = None,
    stored_as_text: bool = False,
) -> str:
    """Before the results come the whole row's `stored` columns and the expressions in `fields`, each under a new name.

    With no `stored` but "*", all of them come. With `votes`, the parts of a row give it one label. The rows
    of `start` that the query has dropped come too, with no cluster.
    """
    query, quote = cells.query, cells.query.engine.dialect.quote
    passed = {f"umbel_f{place}": term for place, term in enumerate(fields.values())}
    remarks = {f"umbel_r{place}": condition for place, condition in enumerate(cells.remarks.values())}
    keys = {name: name for name in (*[ROW] * (votes or in_order or bool(start)), *[WHOLE_ROW] * bool(stored))}
    stages, values, codes = cells.stages(passed | remarks | keys)
    found = scored(stages, values, codes, cells.levels, model, census)
    cluster, probability = found.cluster, found.probability
    if votes and query.spread > 1:
        cluster, probability = _voted(stages, cluster, probability, query.spread, "umbel_w" if cells.weight else "1")
    notes = {NO_EVIDENCE: f"{cluster} IS NULL", UNLIKE: found.is_unlike} | dict(
        zip(cells.remarks, remarks, strict=True)
    )
    texts = ", ".join(sql.cases([(condition, stages.dialect.text(note))]) for note, condition in notes.items())
    cell = "CAST({} AS TEXT)" if stored_as_text else "{}"
    own = [
        f"{stages.dialect.parts_of.format(WHOLE_ROW)}.*"
        if old == "*"
        else f"{cell.format(stages.dialect.cell_of(WHOLE_ROW, old))} AS {quote(new)}"
        for new, old in (stored or {}).items()
    ]
    own += [f"{term} AS {quote(name)}" for name, term in zip(fields, passed, strict=True)]
    results = (
        f"CAST({cluster} AS INTEGER)",
        f"FLOOR({probability} * 10000 + {stages.number(0.5)}) / {stages.number(10000)}",
        f"NULLIF(CONCAT_WS('; ', {texts}), '')",
    )
    named = [f"{term} AS {quote(name)}" for name, term in zip(RESULTS, results, strict=True)]
    if not start:
        return stages.select([*own, *named], f"ORDER BY {ROW}" * in_order)
    copies, dialect = query.spread // start.spread, stages.dialect
    kept = query.native(f"SELECT {ROW} - {ROW} % {copies} AS umbel_kept FROM {query.table}")
    every = start.native(f"SELECT {ROW} * {copies} AS {ROW}, {WHOLE_ROW} FROM {start.table}")
    blanks = [*own[: len(stored or {})], *["NULL"] * (len(fields) + 2), dialect.text(_LEFT_OUT), ROW]
    joined = f"({every}) AS umbel_every LEFT JOIN ({kept}) AS umbel_left ON umbel_kept = {ROW}"
    dropped = f"SELECT {', '.join(blanks)} FROM {joined} WHERE umbel_kept IS NULL"
    both = f"SELECT * FROM ({stages.select([*own, *named, ROW])}) AS umbel_labelled UNION ALL {dropped}"
    names = ", ".join(map(quote, (*(stored or {}), *fields, *RESULTS)))
    return f"SELECT {names} FROM ({both}) AS umbel_both" + f" ORDER BY {ROW}" * in_order


def _voted(stages: Stages, cluster: str, probability: str, spread: int, weight: str) -> tuple[str, str]:
    row = f"{ROW} - {ROW} % {spread}"
    votes = f"SUM({weight} * {probability}) OVER (PARTITION BY {row}, {cluster})"
    (share,) = stages.add([f"{votes} / SUM({weight}) OVER (PARTITION BY {row})"])
    (rank,) = stages.add([f"ROW_NUMBER() OVER (PARTITION BY {row} ORDER BY {share} DESC NULLS LAST, {cluster}, {ROW})"])
    stages.add([], f"WHERE {rank} = 1")
    return cluster, share
