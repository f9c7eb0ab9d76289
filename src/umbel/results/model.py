"""What every kind of model offers, and the parts of model.json that they share."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from umbel.columns.encoding import Cycle, Input
from umbel.core import progress
from umbel.core.arrays import Floats, Ints
from umbel.core.errors import UmbelError
from umbel.core.hints import Hint
from umbel.core.protocols import has_table
from umbel.core.shared_options import Shared
from umbel.lazy.opening import lazy, read, with_blanks
from umbel.lazy.plans.plan import Plan
from umbel.lazy.plans.redaction import redacted
from umbel.methods.screening.scales import Scale
from umbel.results.baseline import Baseline
from umbel.results.naming import with_given
from umbel.tables.named_blanks import remembered
from umbel.tables.table import Table

Positive = Annotated[float, Field(gt=0)]


@dataclass(frozen=True)
class Labels:
    labels: Ints  # from 1; 0 for a row that belongs nowhere
    probability: Floats | None
    noted_rows: dict[str, Ints]
    notes: list[str] = field(default_factory=list)
    amounts: Floats | None = None  # if a number is predicted; a row that has one has the label 1


class Stored(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class StoredScale(Stored):
    centre: float
    spread: Positive
    anchor: float
    width: float


class StoredMeasurement(Stored):
    name: str
    type: Literal["number", "date"]
    placeholders: list[float]
    scale: StoredScale
    cycle: Cycle | None = None
    element: Annotated[int, Field(ge=0)] | None = None
    length: int = 0
    ranks: list[str] = Field(default_factory=list)
    is_centred: bool = False

    @model_validator(mode="after")
    def _is_in_its_list(self) -> Self:
        if self.element is not None and self.element >= self.length:
            raise ValueError("an element lies past the end of its list")
        return self


class StoredCategory(Stored):
    name: str
    levels: Annotated[list[str], Field(min_length=1)]
    is_ordered: bool = False


class StoredColumns(Stored):
    measurements: list[StoredMeasurement]
    categories: list[StoredCategory]

    @staticmethod
    def keys_for(inputs: Sequence[Input], scales: Sequence[Scale]) -> dict[str, object]:
        pairs = zip(inputs, scales, strict=False)
        measurements = [asdict(column) | {"scale": asdict(scale)} for column, scale in pairs]
        return {"measurements": measurements, "categories": [asdict(column) for column in inputs[len(scales) :]]}

    def inputs(self) -> list[Input]:
        measurements = [
            Input(
                column.name,
                column.type,
                (),
                tuple(column.placeholders),
                column.cycle,
                column.element,
                column.length,
                ranks=tuple(column.ranks),
                is_centred=column.is_centred,
            )
            for column in self.measurements
        ]
        return measurements + [
            Input(column.name, "category", tuple(column.levels), is_ordered=column.is_ordered)
            for column in self.categories
        ]

    def scales(self) -> list[Scale]:
        return [Scale(**column.scale.model_dump()) for column in self.measurements]


@dataclass(frozen=True, kw_only=True)
class Model(ABC):
    rules: list[str] = field(default_factory=list)  # one for each cluster
    names: list[str] = field(default_factory=list)  # likewise; an older model has none
    baseline: Baseline | None = None  # likewise
    options: dict[str, Any] = field(default_factory=dict)  # the options that a refit takes over
    missing: list[str] = field(default_factory=list)  # what the user named as blanks
    path: Path | None = None
    source_name: str | None = None  # of the table that it was fitted on
    preparation: Plan | None = None  # takes raw rows to the columns that the model knows
    related_tables: dict[str, Any] = field(default_factory=dict)  # those that it joins and no file holds
    is_withheld: bool = False  # it rests on too few rows to be summed up, so its file holds none of it
    shows_bindings: bool = False  # among its results; this is not stored

    predicts: ClassVar[Literal["clusters", "classes", "a number"]] = "clusters"
    has_proba: ClassVar[bool] = False
    has_bindings: ClassVar[bool] = False
    takes_several: ClassVar[bool] = False  # tables at once, by their names

    @property
    def classes(self) -> list[str]:
        """The names of its labels, if they are not just clusters."""
        return []

    def results(self, probabilities: bool = False) -> list[str]:
        """The columns that it may add."""
        if self.predicts == "a number":
            return ["prediction", "note"]
        label = ["prediction"] if self.classes else ["cluster", "cluster_name"] if self.names else ["cluster"]
        each = [*self.one_for_each("probability") * probabilities, *self.one_for_each("binding") * self.shows_bindings]
        return [*label, "probability", *each, "note"]

    def one_for_each(self, what: str) -> list[str]:
        return [f"{what}_{own}" for own in self.classes or range(1, len(self.rules) + 1)]

    def with_bindings(self, are_shown: bool) -> Self:
        if are_shown and not self.has_bindings:
            raise UmbelError("Only a mixture has bindings.", "bindings")
        return replace(self, shows_bindings=are_shown)

    def bindings(self, table: Table) -> Floats:
        """Each row's to each cluster, if it `has_bindings`."""
        raise UmbelError("Only a mixture has bindings.", "bindings")

    def named(self, given: Mapping[str, str]) -> Self:
        if self.predicts != "clusters":
            raise UmbelError(Hint("{names} are for clusters, and this model predicts {}.", self.predicts), "names")
        usual = self.names or [f"Cluster {number + 1}" for number in range(len(self.rules))]
        return replace(self, names=with_given(usual, given))

    def with_options(self, options: dict[str, Any]) -> Self:
        return replace(self, options=options)

    def probabilities(self, table: Table) -> Floats | None:
        """Each row's for each label, if it has any."""
        return self.predict_proba(table) if self.has_proba else None

    def predict_proba(self, table: Table) -> Floats:
        """Each row's probability of each label, if it `has_proba`."""
        raise NotImplementedError

    @property
    @abstractmethod
    def needs(self) -> list[str]:
        """The columns that it labels by."""

    @abstractmethod
    def label(self, table: Table) -> Labels: ...

    @abstractmethod
    def stored(self) -> Stored:
        """The keys of model.json that are this kind's own."""

    @classmethod
    @abstractmethod
    def restored(cls, stored: object, clusters: int) -> Self:
        """Raises a `ValueError`, such as pydantic's, if the keys are damaged."""

    def labelled(self, source: object, options: Shared) -> tuple[Table, Labels]:
        table = self.read(source, options)
        progress.stage("Labelling the rows")
        return table, self.label(table)

    def read(self, source: object, options: Shared) -> Table:
        """Read new rows as the old ones were: what meant a blank in fitting still does."""
        if has_table(source):
            return with_blanks(lazy(source, options), remembered(self.missing)).as_table()
        return read(source, self._reading_options(options))

    def _reading_options(self, options: Shared) -> Shared:
        return {**options, "missing": [*remembered(self.missing), *options.get("missing", ())]}


def origins(table: Table, missing: list[str]) -> dict[str, Any]:
    """What a model keeps about how its rows were read and prepared."""
    plan: Plan | None = table.preparation
    if plan and (plan.stages or plan.source.made_by):
        return {"preparation": redacted(plan), "related_tables": table.related}
    name = table.reading.choices.get("table") or (table.path.name.partition(".")[0] if table.path else None)
    name = name or (plan.source.name if plan and plan.source.reading.get("table") else None)
    return {"missing": list(plan.source.reading.get("missing", ())) if plan else missing, "source_name": name}
