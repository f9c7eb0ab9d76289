"""What a hierarchy keeps for labelling new rows. It has no formula, so it keeps means and places to compare with."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from umbel.columns.distance_matrix import DistanceEncoder
from umbel.columns.encoding import encode
from umbel.core.arrays import Floats, Ints
from umbel.core.errors import UmbelError, counted
from umbel.core.kinds import NO_EVIDENCE, UNLIKE
from umbel.core.shared_options import Shared
from umbel.methods.neighbours.search import nearest_rows
from umbel.methods.prototypes import Prototypes
from umbel.results.distance_input import StoredAttributes
from umbel.results.model import Labels, Model, Stored
from umbel.steps.regions.territory import NO_LOCATION, StoredTerritory, Territory
from umbel.tables.sources import path_of
from umbel.tables.table import Table

_ROWS_FOR_THE_REACH = 1000


@dataclass(frozen=True)
class TreeModel(Model):
    attributes: DistanceEncoder
    prototypes: Prototypes  # in the attributes' matrix
    reach: float | None  # a row further from its prototype is unlike any cluster; format 1 has none
    territory: Territory | None = None

    @property
    def needs(self) -> list[str]:
        return [column.name for column in self.attributes.inputs]

    def read(self, source: object, given: Shared) -> Table:
        """A model of data in long form takes new data in that form too."""
        form, path = self.territory and self.territory.long_form, path_of(source)
        if form and path and path.is_dir():
            return form.model_copy(update={"columns": []}).widened(source, self._reading_options(given))
        table = super().read(source, given)
        if form and form.columns and set(map(str.casefold, form.columns)) <= set(map(str.casefold, table.by_name)):
            return form.widened(table, {})
        return table

    def label(self, table: Table) -> Labels:
        """A region takes a row by its location, or else its id. Failing those, the nearest prototype decides."""
        labels: Ints = np.zeros(len(table), np.intp)
        noted, notes = dict[str, Ints](), list[str]()
        present = {name.casefold() for name in table.by_name}
        has_columns = all(column.name.casefold() in present for column in self.attributes.inputs)
        if self.territory:
            matrix = self.attributes.matrix(encode(table, self.attributes.inputs).data) if has_columns else None
            labels, noted, notes = self.territory.label(table, matrix, self.prototypes)
            if labels.all() or (labels.any() and not has_columns):
                return Labels(labels, None, noted | {NO_LOCATION: np.flatnonzero(labels == 0)}, notes)
        try:
            data, remarks = encode(table, self.attributes.inputs)
        except UmbelError as error:
            raise error.restated("No row has a location or a known id. " if self.territory else "") from None
        has_values = ~np.isnan(data.values).all(axis=1) | (data.codes >= 0).any(axis=1)
        rows = np.flatnonzero((labels == 0) & has_values)
        nearest, distances = self._nearest(self.attributes.matrix(data.take(rows)))
        labels[rows] = self.prototypes.clusters[nearest]
        if (reach := self.reach) is None:  # Twice as far as the loneliest prototype is from the next.
            some = self.prototypes.points[:: 1 + len(self.prototypes) // _ROWS_FOR_THE_REACH]
            reach = 2 * self._nearest(some, place=2)[1].max()
        noted |= {NO_EVIDENCE: np.flatnonzero(labels == 0), UNLIKE: rows[distances > reach]} | remarks
        if self.territory:
            noted["assigned by its columns"] = rows
        metric = self.attributes.metric
        rule = f"{counted(len(rows), 'row')} took the cluster of the nearest known rows, by {metric} distance."
        return Labels(labels, None, noted, [*notes, rule])

    def _nearest(self, rows: Floats, place: int = 1) -> tuple[Ints, Floats]:
        space, known = self.attributes, self.prototypes
        return nearest_rows(
            known.points, rows, space.metric, space.categorical, space.matrix_weights, place, offsets=known.offsets
        )

    def stored(self) -> Stored:
        fields = {"reach": self.reach, "territory": self.territory and self.territory.stored()}
        return _TreeFile.model_validate(_TreeFile.keys_of(self.attributes, self.prototypes) | fields)

    @classmethod
    def restored(cls, stored: object, clusters: int) -> Self:
        if not (file := _TreeFile.model_validate(stored)).example_clusters:
            raise ValueError("it has no examples")
        parts = file.parts(range(1, clusters + 1))
        return cls(*parts, file.reach, Territory.restored(file.territory, clusters) if file.territory else None)


class _TreeFile(StoredAttributes):
    reach: Annotated[float, Field(ge=0)] | None = None
    territory: StoredTerritory | None
