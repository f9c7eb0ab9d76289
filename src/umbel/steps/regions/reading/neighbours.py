"""Which rows are neighbours, by the rule or the file that the user chose, and what is done about islands."""

import math
import re
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Literal, Protocol, runtime_checkable

import numpy as np

from umbel.core.arrays import Ints
from umbel.core.errors import UmbelError, counted, listing, shorten
from umbel.core.hints import Hint
from umbel.methods.spatial.graphs import Graph, graph_of, pieces_of
from umbel.methods.spatial.islands import island_links, with_links
from umbel.methods.spatial.nearest import nearest_graph
from umbel.methods.spatial.voronoi import voronoi_graph
from umbel.steps.regions.reading.locations import Places, row_names
from umbel.steps.regions.reading.neighbour_files import NeighbourList, read_neighbours
from umbel.tables.keys import key_of, keys_of, may_be_key
from umbel.tables.table import Column, Table

_RULES = ("voronoi", "queen", "rook", "knn")
_NEAREST = 6
_LINKS_TO_MEASURE = 5000
_MOST_NAMED_LINKS = 50


@runtime_checkable
class SparseMatrix(Protocol):
    def tocsr(self) -> Graph: ...


@dataclass(frozen=True)
class Neighbours:
    graph: Graph  # over the rows that have a location, island links included
    links: Ints  # the island links that were added, as pairs of positions in the graph
    pieces: int  # of `graph`; there were `pieces + len(links)` before linking
    how: str
    notes: list[str]


def find_neighbours(
    table: Table,
    places: Places | None,
    kind: object = None,
    id: Column | None = None,
    islands: Literal["link", "apart"] = "link",
    tolerance: float | None = None,
    skip_bad_lines: bool = False,
) -> Neighbours:
    if islands not in ("link", "apart"):
        raise UmbelError(Hint("{islands} takes link or apart."))
    matrix = kind.tocsr() if isinstance(kind, SparseMatrix) else None
    default = "queen" if places and places.shapes is not None else "voronoi"
    kind = "given" if matrix is not None else str(kind or default)
    rule, _, count = kind.strip().lower().partition(":")
    if tolerance is not None and rule not in ("queen", "rook"):
        raise UmbelError(Hint("{tolerance} applies only to the borders of polygons: {neighbours} queen or rook."))
    rows, notes = places.rows if places else np.arange(len(table)), list[str]()
    if matrix is not None:
        if matrix.shape != (len(table),) * 2:
            size = counted(len(table), "row")
            raise UmbelError(f"The matrix of neighbours has the shape {matrix.shape}, for {size}.")
        graph, how = graph_of(matrix.nonzero()[0], matrix.nonzero()[1], len(table))[rows][:, rows], "as given"
    elif rule in _RULES:
        graph, how = _by_rule(places, rule, count, tolerance)
    else:
        path = _existing(kind)
        listed = read_neighbours(path, skip_bad_lines)
        graph, how = _from_file(table, places, listed, path, id, notes)[rows][:, rows], f"listed in {path.name}"
    pieces = pieces_of(graph)[0]
    links: Ints = np.zeros((0, 2), np.intp)
    if pieces > 1 and islands == "link" and places:
        if places.shapes is not None and rule in ("queen", "rook") and pieces > max(len(rows) / 2, 5):
            notes.append(Hint("Most shapes touch no other. If thin gaps lie between them, {tolerance} closes those."))
        links = island_links(graph, places.points, None if rule == "knn" else places.shapes, places.spherical)
        notes.append(_links_note(table, rows[links], id))
        graph, pieces = with_links(graph, links), 1
    elif pieces > 1:
        why = "which are kept apart" if islands == "apart" else "and no coordinates by which to link them"
        notes.append(f"The map has {pieces:,} separate pieces, {why}.")
    return Neighbours(graph, links, pieces, how, notes)


def _by_rule(places: Places | None, rule: str, count: str, tolerance: float | None) -> tuple[Graph, str]:
    if places is None:
        remedy = "Give coordinates, a map, or a file of neighbours."
        raise UmbelError(f"Neighbours by {rule} need locations.", remedy=remedy)
    surface = " on the sphere" if places.spherical else ""
    if rule == "knn":
        if count and not re.fullmatch(r"\s*0*[1-9][0-9]{0,8}", count):
            raise UmbelError(f"knn takes a number of neighbours, as in knn:{_NEAREST}, not '{shorten(count)}'.")
        k = min(int(count or _NEAREST), max(len(places.rows) - 1, 1))
        return nearest_graph(places.points, k, places.spherical), f"the {k} nearest{surface}"
    if count:
        raise UmbelError(Hint("{neighbours} {} takes no number; only knn does.", rule))
    if rule == "voronoi":
        return voronoi_graph(places.points, places.spherical), f"Voronoi cells{surface}"
    if places.shapes is None:
        remedy = Hint("Use voronoi or knn, or {map}.")
        raise UmbelError(Hint("{neighbours} {} needs polygons, and these are points.", rule), remedy=remedy)
    from umbel.methods.spatial.borders import border_graph

    return border_graph(places.shapes, rule, places.spherical, tolerance), f"shared borders ({rule})"


def _existing(kind: str) -> Path:
    try:
        if (path := Path(kind).expanduser()).exists():
            return path
    except (OSError, RuntimeError):
        pass  # A name that no file could have.
    nearest, shown = get_close_matches(kind.lower(), _RULES, n=1), shorten(kind, 200)
    cause = Hint("{neighbours} takes voronoi, queen, rook, knn:N or a file, and there is no file '{}'.", shown)
    raise UmbelError(cause, remedy=f"Did you mean '{nearest[0]}'?" if nearest else None)


def _links_note(table: Table, links: Ints, id: Column | None) -> str:
    names = row_names(table, links[:_MOST_NAMED_LINKS].ravel(), id)
    named = "; ".join(f"{shorten(start)} to {shorten(end)}" for start, end in zip(names[::2], names[1::2], strict=True))
    more = f"; and {len(links) - _MOST_NAMED_LINKS:,} more" if len(links) > _MOST_NAMED_LINKS else ""
    return f"The map has {len(links) + 1:,} separate pieces. Each was linked to its nearest land: {named}{more}."


def _from_file(
    table: Table, places: Places | None, listed: NeighbourList, path: Path, id: Column | None, notes: list[str]
) -> Graph:
    """A graph over all the table's rows."""
    notes += listed.notes
    keys = {label: key_of(label) for label in listed.lines}
    name, row_keys = _id_keys(table, places, listed, set(keys.values()), id, path)
    rows: dict[str | None, int] = {}
    for row, key in enumerate(row_keys):
        if key is not None and rows.setdefault(key, row) != row:
            cause = f"The id '{shorten(key)}' is in both {table.place(rows[key])} and {table.place(row)} of {name}."
            remedy = Hint("{} needs an id for each row; choose its column with {id}.", path.name)
            raise UmbelError(cause, remedy=remedy)
    pairs, unknown = listed.pairs, [label for label, key in keys.items() if key not in rows]
    if listed.format == "edge list" and _is_header(pairs, unknown):
        pairs, unknown = pairs[1:], [label for label in unknown if label not in pairs[0]]
    if unknown:
        named = listing((f"'{shorten(label, 30)}' (line {listed.lines[label]:,})" for label in unknown), 6)
        raise UmbelError(f"{path.name} has {counted(len(unknown), 'id')} not found in {name}: {named}.")
    if id is None or name != f"column '{id.name}'":
        notes.append(f"The ids in {path.name} were matched to {name}.")
    mentioned = [rows[key] for key in keys.values() if key in rows]
    if len(absent := np.setdiff1d(np.arange(len(table)), mentioned)):
        named = listing(row_names(table, absent, id), 6)
        notes.append(f"{path.name} does not mention {counted(len(absent), 'row')}: {named}.")
    ends = np.array([(rows[keys[start]], rows[keys[end]]) for start, end in pairs], np.intp).reshape(-1, 2)
    graph = graph_of(ends[:, 0], ends[:, 1], len(table))
    if listed.format == "GAL" and (one_way := graph.nnz - len(np.unique(ends[ends[:, 0] != ends[:, 1]], axis=0))):
        notes.append(f"{path.name} lists {counted(one_way, 'pair')} in one direction only; each counts both ways.")
    return graph


def _is_header(pairs: list[tuple[str, str]], unknown: list[str]) -> bool:
    """Two words that are no ids, and stand nowhere else."""
    return all(
        word in unknown and not word.isdecimal() and not any(word in pair for pair in pairs[1:]) for word in pairs[0]
    )


def _id_keys(
    table: Table, places: Places | None, listed: NeighbourList, ids: set[str], id: Column | None, path: Path
) -> tuple[str, list[str | None]]:
    """What the file's ids refer to, and each row's key there."""
    declared = [column for column in table.columns if column.name.casefold() == (listed.id_name or "").casefold()]
    named = [(f"column '{column.name}'", keys_of(column)) for column in ([id] if id else []) + declared]
    if named:  # --id may only be there to name the rows, while the header says what the file goes by.
        best = max(named, key=lambda option: len(ids.intersection(option[1])))
        if id or ids.intersection(best[1]):
            return best
    options = [(f"column '{column.name}'", keys_of(column)) for column in table.columns if may_be_key(column)]
    options = [(name, keys) for name, keys in options if len(set(keys) - {None}) >= 0.9 * len(table)]
    matches = [len(ids.intersection(keys)) for _, keys in options]
    best_count = max(matches, default=0)
    numbers = {key for key in ids if key.isdecimal()}
    counting: list[list[str | None]] = [[str(row + start) for row in range(len(table))] for start in (0, 1)]
    for start, keys in enumerate(counting):
        if numbers != set(keys):
            continue
        in_order = f"the rows in their order, counted from {start}", keys
        # A rank or another numbering fits such a file as well as the rows' order does.
        fitting = [option for option, count in zip(options, matches, strict=True) if count >= len(numbers) - 1]
        rivals = [option for option in fitting if option[1] not in counting]
        if rivals and places:
            return min([in_order, *rivals], key=lambda option: _mean_link(places, listed, option[1]))
        if not rivals and best_count < len(numbers):
            return in_order
    if best_count < max(len(ids) / 2, 1):
        cause = f"No column of {table.name} has the ids in {path.name} ({listing(listed.lines, 4)})."
        raise UmbelError(cause, remedy=Hint("Name it with {id}."))
    leaders = [option for option, count in zip(options, matches, strict=True) if count == best_count]
    if any(keys != leaders[0][1] for _, keys in leaders):
        names = listing(name for name, _ in leaders)
        raise UmbelError(f"The ids in {path.name} fit {names}.", remedy=Hint("Choose one with {id}."))
    return leaders[0]


def _mean_link(places: Places, listed: NeighbourList, keys: list[str | None]) -> float:
    """How far apart the file's neighbours lie, if its ids mean these keys. The right reading keeps them close."""
    at = {keys[row]: point for row, point in zip(places.rows.tolist(), places.points, strict=True)}
    ends = [(key_of(start), key_of(end)) for start, end in listed.pairs[:_LINKS_TO_MEASURE]]
    lengths = [math.dist(at[start], at[end]) for start, end in ends if start in at and end in at]
    return sum(lengths) / len(lengths) if lengths else math.inf
