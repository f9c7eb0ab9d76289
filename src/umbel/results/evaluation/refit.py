"""Fits a table's preparation again without the held-out rows, which then go through what the others taught."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass

from umbel.core import progress
from umbel.core.errors import UmbelError, shorten
from umbel.core.hints import Hint
from umbel.core.registry import registry
from umbel.lazy.frozen_tables import frozen
from umbel.lazy.opening import lazy
from umbel.lazy.plans.grouping import Aggregate
from umbel.lazy.plans.operations import Filter
from umbel.lazy.plans.plan import Join, Operation, Plan, Stage, Union, others_of
from umbel.lazy.replaying.conforming import spellings_in
from umbel.lazy.replaying.replay import CONFORMING
from umbel.lazy.source_queries import TableSource
from umbel.lazy.table import LazyTable
from umbel.results.evaluation.row_sets import RowSet, extended, makes_new_rows, stage_inputs, with_origins_of
from umbel.tables.table import Table

is_refitting = ContextVar("is_refitting", default=False)
"""A step that is being fitted again can skip whatever only its report shows."""

_CANNOT_REFIT = (
    "A fair test needs the preparation fitted on the training rows alone, and then {} fails."
    " {} Split the rows first, prepare the training rows, and replay the test rows."
)

Adjustment = Callable[[Stage, Stage], Stage]
"""From a stage as it was refitted and as it first was, the stage to use."""


def fitted_stages(table: LazyTable) -> list[int]:
    """The stages that learned from these rows. A pivot only learns which columns to make, and a replay nothing."""
    stages = table.plan.stages
    start = max((index + 1 for index, stage in enumerate(stages) if stage.step == CONFORMING), default=0)
    return [
        index
        for index, stage in list(enumerate(stages))[start:]
        if (stage.learned and stage.step != "pivot")
        or any(_own_figures_plan(table, index, operation) for operation in stage.operations)
        or any(map(fitted_stages, _stacked(table, stage)))
    ]


def fitted_steps(table: LazyTable) -> list[str]:
    steps = []
    for stage in (table.plan.stages[index] for index in fitted_stages(table)):
        steps += [step for other in _stacked(table, stage) for step in fitted_steps(other)] or [stage.step]
    return list(dict.fromkeys(steps))


def _stacked(table: LazyTable, stage: Stage) -> list[LazyTable]:
    unions = (operation for operation in stage.operations if isinstance(operation, Union))
    return [LazyTable(plan, table.sources) for union in unions for plan in union.others]


def _own_figures_plan(table: LazyTable, index: int, operation: Operation) -> Plan | None:
    """If the operation joins figures of the table's own groups, the plan that works them out."""
    stages = table.plan.stages
    if not isinstance(operation, Join) or stages[index].draws:
        return None
    other = table.sources[operation.other.source.name]
    if operation.other.source.name.startswith("groups of "):
        return getattr(other, "preparation", None)
    # The source may have been opened twice. Once its rows are summed up, a join brings each sum figures of its own.
    if (
        other is not table.root
        and any(isinstance(inner, Aggregate) for stage in operation.other.stages for inner in stage.operations)
        and not any(makes_new_rows(operation) for stage in stages[:index] for operation in stage.operations)
        and (operation.other.source.types, operation.other.source.reading, other.path)
        == (table.plan.source.types, table.plan.source.reading, table.root.path)
        and (other.path or _have_equal_values(other, table.root))
    ):
        return operation.other
    return None


def _have_equal_values(first: TableSource, second: TableSource) -> bool:
    if not isinstance(first, Table) or not isinstance(second, Table):
        return False
    return all(ours.values.equals(theirs.values) for ours, theirs in zip(first.columns, second.columns, strict=True))


def without_operations(table: LazyTable, is_left_out: Callable[[Stage, Operation], bool]) -> LazyTable:
    """Only after the last step that makes rows into other rows, whose own keys must stay as they are."""
    stages = list(table.plan.stages)
    for index, stage in reversed(list(enumerate(stages))):
        if any(map(makes_new_rows, stage.operations)):
            break
        kept = [operation for operation in stage.operations if not is_left_out(stage, operation)]
        stages[index] = stage.model_copy(update={"operations": kept})
    if all(len(new.operations) == len(old.operations) for new, old in zip(stages, table.plan.stages, strict=True)):
        return table
    table = LazyTable(Plan(source=table.plan.source), table.sources)
    for stage in stages:
        table = table.then(_rekeyed(stage, table))
    return table


def is_fitted_filter(stage: Stage, operation: Operation) -> bool:
    """Which rows it drops may change with the fit, so those rows too need a side."""
    return stage.learned and isinstance(operation, Filter)


def _rekeyed(stage: Stage, table: LazyTable) -> Stage:
    if not stage.draws:
        return stage
    return stage.model_copy(update={"operations": with_origins_of(table.query, stage.operations)})


@dataclass
class Refitting:
    table: LazyTable
    adjust: Adjustment = lambda new, old: new

    def __post_init__(self) -> None:
        self._stages, self._fitted = self.table.plan.stages, fitted_stages(self.table)
        self._inputs = stage_inputs(self.table) if self._fitted else []

    def without(self, held_out: Sequence[RowSet]) -> LazyTable:
        """All the rows, prepared by steps that learned nothing from those that are held out."""
        if not self._fitted:
            return self.table
        unseen, lost = self._traced(held_out), set[str]()
        tables = self._inputs[: self._fitted[0] + 1]
        token = is_refitting.set(True)
        try:
            for index in range(self._fitted[0], len(self._stages)):
                old = self._stages[index]
                try:
                    with progress.speaking(False):
                        tables.append(self._next(tables, unseen, lost))
                except UmbelError as error:
                    raise UmbelError(Hint(_CANNOT_REFIT, old.step, error.message)) from None
                if old.step == "discretise":
                    lost |= _texts(self.table, old) - _texts(self.table, tables[-1].plan.stages[-1])
        finally:
            is_refitting.reset(token)
        return tables[-1]

    def _traced(self, held_out: Sequence[RowSet]) -> dict[int, list[RowSet]]:
        """The rows that must stay unseen, as they are before each stage, and last after all."""
        sets, traced = list(held_out), {len(self._stages): list(held_out)}
        has_figures = any(self._stages[index].step == "join" for index in self._fitted)
        for index in reversed(range(0 if has_figures else self._fitted[0], len(self._stages))):
            stage, before = self._stages[index], self._inputs[index]
            if stage.step == "split":  # An earlier test set stays unseen too.
                sets = [*sets, RowSet.of_table(RowSet.of_table(self._inputs[index + 1]).complement().within(before))]
            for count, operation in reversed(list(enumerate(stage.operations))):
                if makes_new_rows(operation):
                    sets = [rows.before(extended(before, *stage.operations[:count]), operation) for rows in sets]
            traced[index] = sets
        return traced

    def _next(self, tables: list[LazyTable], unseen: dict[int, list[RowSet]], lost: set[str]) -> LazyTable:
        """The next stage, on the last of `tables`. `lost` are the names of bins that are no longer there."""
        index, table = len(tables) - 1, tables[-1]
        old, first_input = self._stages[index], self._inputs[index]
        if table.query.spread != first_input.query.spread and any(map(makes_new_rows, old.operations)):
            raise UmbelError("The partial rows before it are not those that it first had.")
        if index in self._fitted and old.learned:
            return table.then(self.adjust(_called_again(old, _seen(table, unseen[index])), old))
        if index in self._fitted:
            return self._with_others_refitted(tables, unseen)
        is_stale = table.columns != first_input.columns or lost & _texts(table, old)
        if is_stale and old.options is not None and not any(map(others_of, old.operations)) and old.step != "split":
            old = _called_again(old, table)
        if gone := sorted(lost & _texts(table, old)):
            raise UmbelError(f"It names the bin '{shorten(gone[0])}', which those rows do not give.")
        try:
            return table.then(_rekeyed(old, table))
        except KeyError as error:
            raise UmbelError(f"It needs the column {error}, which those rows do not give.") from None

    def _with_others_refitted(self, tables: list[LazyTable], unseen: dict[int, list[RowSet]]) -> LazyTable:
        """For a stage that stacks prepared tables, or joins figures of the table's own groups."""
        index, table = len(tables) - 1, tables[-1]
        stage, operations = self._stages[index], list[Operation]()
        for count, operation in enumerate(stage.operations):
            if isinstance(operation, Union):
                top, plans = extended(self._inputs[index], *stage.operations[:count]), []
                for number, plan in enumerate(operation.others):
                    held_out = [rows.in_branch(top, operation, number) for rows in unseen[index + 1]]
                    other = Refitting(LazyTable(plan, table.sources), self.adjust).without(held_out)
                    table, other = table.beside(other)
                    plans.append(other.plan)
                operation = operation.model_copy(update={"others": plans})
            elif isinstance(operation, Join) and (figures_plan := _own_figures_plan(self.table, index, operation)):
                figures = frozen(self._own_figures(figures_plan, tables, unseen), f"groups of {table.plan.source.name}")
                table, other = table.beside(figures)
                operation = operation.model_copy(update={"other": other.plan})
            operations.append(operation)
        return table.then(stage.model_copy(update={"operations": operations}))

    def _own_figures(self, plan: Plan, tables: list[LazyTable], unseen: dict[int, list[RowSet]]) -> LazyTable:
        """They are worked out from where their plan leaves the table's own."""
        pairs = enumerate(zip(plan.stages, self._stages[: len(tables) - 1], strict=False))
        limit = min(len(plan.stages), len(tables) - 1)
        shared = next((index for index, (theirs, ours) in pairs if theirs != ours), limit)
        table = _seen(LazyTable(tables[shared].plan, tables[-1].sources), unseen[shared])
        for stage in plan.stages[shared:]:
            table = table.then(_called_again(stage, table) if stage.learned else _rekeyed(stage, table))
        return table


def _seen(table: LazyTable, unseen: Sequence[RowSet]) -> LazyTable:
    for rows in unseen:
        table = rows.complement().within(table)
    if not table.query.server:  # A step asks many questions of its rows.
        table = extended(table)
        table.query = table.query.materialise()
    return table


def _texts(table: LazyTable, stage: Stage) -> set[str]:
    kept = [operation for operation in stage.operations if not others_of(operation)]
    alone = stage.model_copy(update={"operations": kept})
    return spellings_in(Plan(source=table.plan.source, stages=[alone]))


def _called_again(stage: Stage, table: LazyTable) -> Stage:
    if stage.options is None or stage.step not in registry().steps:
        raise UmbelError("It cannot be run again, since its options are not plain values or paths.")
    stages = lazy(registry().steps[stage.step](table, **stage.options)).plan.stages[len(table.plan.stages) :]
    return stages[-1].model_copy(update={"operations": [operation for each in stages for operation in each.operations]})
