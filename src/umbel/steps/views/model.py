"""What a clustering of views keeps for new subjects: each view's axes, and means of known subjects on them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from umbel.columns.encoding import Input, encode
from umbel.core.arrays import Floats, Ints
from umbel.core.errors import UmbelError, listing
from umbel.core.hints import Hint
from umbel.core.kinds import NO_EVIDENCE, UNLIKE
from umbel.core.shared_options import Shared
from umbel.methods.compiling import serial_blas
from umbel.methods.microaggregation import microaggregate
from umbel.methods.multiview.embedding import ViewSpace, Voters, impute_views, is_present, view_factor
from umbel.methods.prototypes import fit_offsets, rows_to_summarise
from umbel.results.model import Labels, Model, Stored, StoredColumns
from umbel.results.privacy import without_rare_levels
from umbel.steps.options import as_list
from umbel.steps.views.align import joined, named_tables
from umbel.steps.views.open_answers import OpenAnswers, StoredAnswers
from umbel.tables.table import Table

_TOO_SMALL = "in a group too small to be a cluster"


@dataclass(frozen=True)
class KnownView:
    name: str
    inputs: list[Input]
    own_names: list[str]  # in a table of its own
    space: ViewSpace
    examples: Floats


@dataclass(frozen=True)
class ViewModel(Model):
    views: list[KnownView]
    example_clusters: Ints  # from 0; -1 for none
    id: str | None
    offsets: Floats | None = None  # None where the examples are subjects: while fitting, and in format 1
    answers: list[OpenAnswers] = field(default_factory=list)
    has_proba = True
    takes_several = True

    @property
    def needs(self) -> list[str]:
        made_from = {topic: own.column for own in self.answers for topic in own.topics}
        return list(dict.fromkeys(made_from.get(own.name, own.name) for view in self.views for own in view.inputs))

    def labelled(self, source: object, options: Shared) -> tuple[Table, Labels]:
        tables = named_tables(as_list(source), self._reading_options(options))
        if len(tables) == 1:
            ((name, table),) = tables.items()
            names = {name: {column: column for column in table.by_name}}
        else:
            has_id = self.id and all(self.id.casefold() in map(str.casefold, part.by_name) for part in tables.values())
            table, names = (aligned := joined(tables, self.id if has_id else None)).table, aligned.columns
        table = self._with_topics(table, names)
        return table, self._labels(table, self._match_inputs(names))

    def label(self, table: Table) -> Labels:
        names = {"": {name: name for name in table.by_name}}
        if any(topic not in table.by_name for own in self.answers for topic in own.topics):
            table = self._with_topics(table, names)
        return self._labels(table, self._match_inputs(names))

    def _with_topics(self, table: Table, sources: dict[str, dict[str, str]]) -> Table:
        """Their columns' names are added to the source that has the texts."""
        views = {view.name.casefold() for view in self.views}
        for own in self.answers:
            for source, names in sources.items():
                folded = {old.casefold(): new for old, new in names.items()}
                is_anothers = source.casefold() in views - {own.view.casefold()}
                if column := folded.get(
                    own.column.casefold(), None if is_anothers else folded.get(own.own_name.casefold())
                ):
                    table = own.added_to(table, column)
                    names.update({topic: topic for topic in own.topics})
                    break
        return table

    def predict_proba(self, table: Table) -> Floats:
        return self._votes(table, [view.inputs for view in self.views])[0][:, :-1]

    def _match_inputs(self, sources: dict[str, dict[str, str]]) -> list[list[Input] | None]:
        """Each view's inputs under the names that they have here. A source of its name comes first."""
        view_inputs: list[list[Input] | None] = [None] * len(self.views)
        for source, names in sources.items():
            folded = {old.casefold(): new for old, new in names.items()}
            exact = [_renamed(view, [column.name for column in view.inputs], folded) for view in self.views]
            by_own_names = (_renamed(view, view.own_names, folded) for view in self.views)
            loose = {index: match for index, match in enumerate(by_own_names) if match}
            named = [index for index in loose if self.views[index].name.casefold() == source.casefold()]
            others = {name.casefold() for name in sources} - {source.casefold()}
            loose = {index: loose[index] for index in loose if self.views[index].name.casefold() not in others}
            if not any(exact) and len(named or loose) > 1:
                views = listing(self.views[index].name for index in loose)
                remedy = Hint("Say which it is with {related} VIEW=FILE.")
                raise UmbelError(f"{source} has the columns of several views: {views}.", remedy=remedy)
            for index, match in enumerate(exact) if any(exact) else ((index, loose[index]) for index in named or loose):
                view_inputs[index] = match or view_inputs[index]
        if not any(view_inputs):
            needs = "; ".join(f"{view.name} needs {listing(view.own_names, 6)}" for view in self.views)
            raise UmbelError(f"The rows have the columns of no view: {needs}.")
        return view_inputs

    def _votes(self, table: Table, inputs: Sequence[list[Input] | None]) -> tuple[Floats, dict[str, Ints]]:
        points, noted = list[Floats](), dict[str, Ints]()
        with serial_blas():
            for view, columns in zip(self.views, inputs, strict=True):
                data, remarks = encode(table, columns) if columns else (None, {})
                shape = len(table), view.examples.shape[1]
                points.append(view.space.place(data).round(4) if data else np.full(shape, np.nan))
                noted |= remarks | ({f"not in {view.name}": np.flatnonzero(~is_present(points[-1]))} if columns else {})
            examples, size = [view.examples for view in self.views], len(self.rules) or self.example_clusters.max() + 1
            voters = Voters(examples, _factors(examples), self.example_clusters, size, self.offsets)
            shares, is_far = voters.predict_proba(points)
        is_empty = ~np.any([is_present(in_view) for in_view in points], axis=0)
        noted = {note: rows[~is_empty[rows]] for note, rows in noted.items()}
        return shares, noted | {NO_EVIDENCE: np.flatnonzero(is_empty), UNLIKE: np.flatnonzero(is_far)}

    def _labels(self, table: Table, inputs: Sequence[list[Input] | None]) -> Labels:
        shares, noted = self._votes(table, inputs)
        labels, probabilities = (shares.argmax(axis=1) + 1) % shares.shape[1], shares.max(axis=1)
        probabilities[noted[UNLIKE]] = np.minimum(probabilities[noted[UNLIKE]], 0.5)
        noted[_TOO_SMALL] = np.setdiff1d(np.flatnonzero(labels == 0), noted[NO_EVIDENCE])
        used = [view.name for view, columns in zip(self.views, inputs, strict=True) if columns]
        notes = [f"Assigned by {listing(used)} alone."] if len(used) < len(self.views) else []
        return Labels(labels, np.where(labels > 0, probabilities, np.nan), noted, notes)

    def with_prototypes(self, table: Table, labels: Ints) -> Self:
        """With means of the table's subjects for its examples. Their `labels` are from 0, and -1 for none."""
        views = [view for view in (_with_common_levels(view, table) for view in self.views) if view.inputs]
        if not views:
            return replace(self, is_withheld=True)
        rows = rows_to_summarise(labels, sum(len(view.space.shrinkage) for view in views))
        with serial_blas():
            points = [view.space.place(encode(table, view.inputs).data.take(rows)).round(4) for view in views]
            is_known = np.any([is_present(in_view) for in_view in points], axis=0)
            points, labels = impute_views([in_view[is_known] for in_view in points]), labels[rows[is_known]]
            # Subjects with no cluster have means too, so that others like them get none.
            groups = microaggregate(_side_by_side(points, _factors(points)), labels + 1)
            if not groups.clusters.any():
                return replace(self, is_withheld=True)
            means, clusters = [groups.means(in_view).round(4) for in_view in points], groups.clusters - 1
            known, subjects = (_side_by_side(sides, _factors(means)) for sides in (means, points))
            offsets = fit_offsets(known, clusters, subjects, labels, "euclidean")
        views = [replace(view, examples=examples) for view, examples in zip(views, means, strict=True)]
        return replace(self, views=views, example_clusters=clusters, offsets=offsets)

    def stored(self) -> Stored:
        views = [
            _View.keys_for(view.inputs, view.space.scales)
            | {name: getattr(view.space, name).tolist() for name in ("centre", "directions", "shrinkage")}
            | {"name": view.name, "own_names": view.own_names, "examples": view.examples.T.tolist()}
            for view in self.views
        ]
        return _StoredViewModel.model_validate(
            {"id": self.id, "views": views, "example_clusters": (self.example_clusters + 1).tolist()}
            | {"offsets": None if self.offsets is None else self.offsets.tolist()}
            | {"answers": [own.stored() for own in self.answers]}
        )

    @classmethod
    def restored(cls, stored: object, clusters: int) -> Self:
        file, views = _StoredViewModel.model_validate(stored), []
        for view in file.views:
            space = ViewSpace(view.scales(), *map(np.array, (view.centre, view.directions, view.shrinkage)))
            inputs, examples = view.inputs(), np.array(view.examples).T
            width, axes = sum(len(each.levels) or 1 for each in inputs), len(view.shrinkage)
            shapes = space.directions.shape, examples.shape, len(view.centre), len(view.own_names)
            if shapes != ((axes, width), (len(file.example_clusters), axes), width, len(inputs)):
                raise ValueError(f"the parts of the view {view.name} do not match")
            views.append(KnownView(view.name, inputs, view.own_names, space, examples))
        if not any(file.example_clusters) or not set(file.example_clusters) <= set(range(clusters + 1)):
            raise ValueError("the examples do not match the clusters")
        if file.offsets and len(file.offsets) != len(file.example_clusters):
            raise ValueError("the offsets do not match the examples")
        offsets = None if file.offsets is None else np.array(file.offsets)
        return cls(
            views, np.array(file.example_clusters) - 1, file.id, offsets, [*map(OpenAnswers.restored, file.answers)]
        )


def _renamed(view: KnownView, needed: Sequence[str], by_folded_name: dict[str, str]) -> list[Input] | None:
    names = [by_folded_name[name.casefold()] for name in needed if name.casefold() in by_folded_name]
    if len(names) < len(needed):
        return None
    return [replace(column, name=name) for column, name in zip(view.inputs, names, strict=True)]


def _factors(examples: Sequence[Floats]) -> list[float]:
    return [view_factor(points, 0.25) for points in examples]


def _side_by_side(views: Sequence[Floats], factors: Sequence[float]) -> Floats:
    return np.hstack([points * factor for points, factor in zip(views, factors, strict=True)])


def _with_common_levels(view: KnownView, table: Table) -> KnownView:
    inputs, is_kept = without_rare_levels(table, view.inputs)
    columns, names = np.append(np.ones(len(view.space.scales), bool), is_kept), {column.name for column in inputs}
    own_names = [name for name, column in zip(view.own_names, view.inputs, strict=True) if column.name in names]
    space = replace(view.space, centre=view.space.centre[columns], directions=view.space.directions[:, columns])
    return replace(view, inputs=inputs, own_names=own_names, space=space)


class _View(StoredColumns):
    name: str
    own_names: list[str]
    centre: list[float]
    directions: list[list[float]]
    shrinkage: list[float]
    examples: list[list[float]]  # axis by axis


class _StoredViewModel(Stored):
    id: str | None
    views: Annotated[list[_View], Field(min_length=1)]
    example_clusters: list[int]
    offsets: list[float] | None = None
    answers: list[StoredAnswers] = Field(default_factory=list)
