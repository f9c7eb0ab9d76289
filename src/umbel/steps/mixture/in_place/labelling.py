"""The query that gives rows their cluster, probability and note."""

from collections.abc import Mapping

from umbel.core.kinds import NO_EVIDENCE, UNLIKE
from umbel.lazy import sql
from umbel.lazy.query import Query
from umbel.lazy.remote import WHOLE_ROW
from umbel.lazy.sql import ROW
from umbel.steps.mixture.in_place.query_chain import QueryChain
from umbel.steps.mixture.in_place.scoring import scored
from umbel.steps.mixture.in_place.sql_columns import ColumnStats, SqlColumns
from umbel.steps.mixture.model import MixtureModel

_LEFT_OUT = "left out by the preparation"


def labelled_sql(
    columns: SqlColumns,
    model: MixtureModel,
    stats: ColumnStats,
    fields: Mapping[str, str],
    stored: Mapping[str, str] | None = None,
    votes: bool = False,
    in_order: bool = False,
    start: Query | None = None,
    stored_as_text: bool = False,
    probabilities: bool = False,
) -> str:
    """Before the results come the whole row's `stored` columns and the expressions in `fields`, each under a new name.

    With no `stored` but "*", all of them come. With `votes`, the parts of a row give it one label. The rows
    of `start` that the query has dropped come too, with no cluster.
    """
    query, quote = columns.query, columns.query.engine.dialect.quote
    passed = {f"umbel_f{index}": term for index, term in enumerate(fields.values())}
    remarks = {f"umbel_r{index}": condition for index, condition in enumerate(columns.remarks.values())}
    keys = {ROW: ROW} if votes or in_order or start else {}
    keys |= {WHOLE_ROW: WHOLE_ROW} if stored else {}
    chain, values, codes = columns.chain(passed | remarks | keys)
    labels = scored(chain, values, codes, columns.levels, model.clusters, stats)
    cluster, probability = labels.cluster, labels.probability
    if votes and query.spread > 1:
        cluster, probability = _voted(chain, cluster, probability, query.spread, "umbel_w" if columns.weight else "1")
    notes = {NO_EVIDENCE: f"{cluster} IS NULL", UNLIKE: labels.is_unlike}
    notes |= dict(zip(columns.remarks, remarks, strict=True))
    texts = ", ".join(sql.cases([(condition, chain.dialect.text(note))]) for note, condition in notes.items())
    cell = "CAST({} AS TEXT)" if stored_as_text else "{}"
    terms = [
        f"{chain.dialect.parts_of.format(WHOLE_ROW)}.*"
        if old == "*"
        else f"{cell.format(chain.dialect.cell_of(WHOLE_ROW, old))} AS {quote(new)}"
        for new, old in (stored or {}).items()
    ]
    terms += [f"{term} AS {quote(name)}" for name, term in zip(fields, passed, strict=True)]
    whens = " ".join(f"WHEN {number} THEN {chain.dialect.text(name)}" for number, name in enumerate(model.names, 1))
    each = (
        [*labels.probabilities, *[chain.number(0)] * (len(model.rules) - model.clusters.size)] if probabilities else []
    )
    results = [
        f"CAST({cluster} AS INTEGER)",
        *([f"CASE {cluster} {whens} END"] if model.names else []),
        *(f"FLOOR({share} * 10000 + {chain.number(0.5)}) / {chain.number(10000)}" for share in (probability, *each)),
        f"NULLIF(CONCAT_WS('; ', {texts}), '')",
    ]
    named = [f"{term} AS {quote(name)}" for name, term in zip(model.results(probabilities), results, strict=True)]
    if not start:
        return chain.select([*terms, *named], f"ORDER BY {ROW}" if in_order else "")
    copies, dialect = query.spread // start.spread, chain.dialect
    kept = query.native(f"SELECT {ROW} - {ROW} % {copies} AS umbel_kept FROM {query.table}")
    every = start.native(f"SELECT {ROW} * {copies} AS {ROW}, {WHOLE_ROW} FROM {start.table}")
    blanks = [*terms[: len(stored or {})], *["NULL"] * (len(fields) + len(results) - 1), dialect.text(_LEFT_OUT), ROW]
    joined = f"({every}) AS umbel_every LEFT JOIN ({kept}) AS umbel_left ON umbel_kept = {ROW}"
    dropped = f"SELECT {', '.join(blanks)} FROM {joined} WHERE umbel_kept IS NULL"
    both = f"SELECT * FROM ({chain.select([*terms, *named, ROW])}) AS umbel_labelled UNION ALL {dropped}"
    names = ", ".join(map(quote, (*(stored or {}), *fields, *model.results(probabilities))))
    return f"SELECT {names} FROM ({both}) AS umbel_both" + (f" ORDER BY {ROW}" if in_order else "")


def _voted(chain: QueryChain, cluster: str, probability: str, spread: int, weight: str) -> tuple[str, str]:
    row = f"{ROW} - {ROW} % {spread}"
    votes = f"SUM({weight} * {probability}) OVER (PARTITION BY {row}, {cluster})"
    (share,) = chain.add([f"{votes} / SUM({weight}) OVER (PARTITION BY {row})"])
    (rank,) = chain.add([f"ROW_NUMBER() OVER (PARTITION BY {row} ORDER BY {share} DESC NULLS LAST, {cluster}, {ROW})"])
    chain.add([], f"WHERE {rank} = 1")
    return cluster, share
