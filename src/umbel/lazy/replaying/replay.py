"""Runs a plan's stages on new rows, or passes them by."""

from collections.abc import Callable
from dataclasses import dataclass, field

from umbel.core.errors import UmbelError, counted, shorten
from umbel.core.hints import Hint
from umbel.lazy.plans.grouping import Aggregate
from umbel.lazy.plans.operations import Compute, Filter, Window
from umbel.lazy.plans.plan import Join, Operation, Plan, PlanSource, Stage, Union, others_of, schema_of, with_others
from umbel.lazy.plans.redaction import redacted
from umbel.lazy.query import Query
from umbel.lazy.replaying.conforming import conforming, spellings_in
from umbel.lazy.statistics import count_where, counts_where
from umbel.lazy.table import LazyTable

CONFORMING = "conform"


@dataclass
class Replayed:
    start: LazyTable
    table: LazyTable
    notes: list[str] = field(default_factory=list)
    flagged: list[tuple[str, Query, str]] = field(default_factory=list)  # a note, the rows so far, and which earn it
    narrowed: list[tuple[str, Query]] = field(default_factory=list)  # a step that may drop rows, and what it leaves


def replay(plan: Plan, rows: LazyTable, related: Callable[[PlanSource], LazyTable]) -> Replayed:
    """`related` opens each other table that the plan joins."""
    done = _stages_done(plan, rows.plan)
    if not done and (maker := plan.source.made_by):
        cause = f"The model's rows came from the step {shorten(maker)}, which cannot be replayed."
        raise UmbelError(cause, remedy=Hint("Prepare the new rows as those were, and give {prepared}."))
    return _Replay(plan, rows, related).through(plan, done)


def _stages_done(plan: Plan, theirs: Plan) -> int:
    """How many of the plan's stages the rows have been through, as a test set split off midway has."""
    plan, theirs = redacted(plan), redacted(theirs)  # A model's own stages are.
    done, pending = 0, [stage for stage in theirs.stages if not _is_passed_by(stage)]
    for index, stage in enumerate(plan.stages):
        if _is_passed_by(stage):
            continue
        same = next((number for number, other in enumerate(pending) if _covers(other, stage)), None)
        if same is None:
            break
        done, pending = index + 1, pending[same + 1 :]
    steps_left = {stage.step for stage in plan.stages[done:]}
    if refitted := [stage.step for stage in pending if stage.learned and stage.step in steps_left]:
        cause = f"These rows went through {refitted[0]} with figures of their own, and the model has others."
        raise UmbelError(cause, remedy="Give it the rows from before that step.")
    return done


def _covers(done: Stage, expected: Stage) -> bool:
    """A classifier's stage leaves out the target, which the rows may have had treated too."""
    if done.step == expected.step and len(done.operations) == len(expected.operations):
        operations = [
            actual.model_copy(update={"columns": {name: actual.columns.get(name) for name in other.columns}})
            if isinstance(actual, Compute) and isinstance(other, Compute) and done.learned
            else actual
            for actual, other in zip(done.operations, expected.operations, strict=True)
        ]
        done = done.model_copy(update={"operations": operations})
    return signature(done) == signature(expected)


def _is_passed_by(stage: Stage) -> bool:
    return stage.picks_rows or stage.draws or stage.fitting_only or stage.step in (CONFORMING, "union")


def signature(stage: Stage) -> list[object]:
    """What it does, whichever files it joins."""

    def within(plan: Plan) -> list[object]:
        return [signature(inner) for inner in plan.stages if inner.step != CONFORMING]

    return [[op.model_dump(exclude={"other", "others"}), list(map(within, others_of(op)))] for op in stage.operations]


class _Replay:
    def __init__(self, plan: Plan, rows: LazyTable, related: Callable[[PlanSource], LazyTable]) -> None:
        self._main, self._rows, self._related = plan, rows, related
        self._can_look = not rows.query.server or rows.query.server.is_reachable
        self._spellings = spellings_in(plan) if self._can_look else set()

    def through(self, plan: Plan, done: int = 0) -> Replayed:
        is_new = plan.source.name == self._main.source.name
        if is_new and plan is not self._main and not done:
            done = _stages_done(plan, self._rows.plan)
        start = self._rows if is_new else self._related(plan.source)
        result = Replayed(start, start)
        self._conform(result, schema_of(plan.until(done)))
        alone = self._rows_stand_alone(plan)
        for index, stage in list(enumerate(plan.stages))[done:]:
            gathers = is_new and (stage.draws or any(isinstance(operation, Union) for operation in stage.operations))
            if gathers or stage.fitting_only or (stage.picks_rows and alone[index]):
                self._pass_by(result, plan.until(index + 1))
            else:
                self._run(result, stage, alone[index])
        return result

    def _rows_stand_alone(self, plan: Plan) -> list[bool]:
        """For each stage, whether no row's values will depend on which other rows it lets through."""
        alone, backwards = plan is self._main, []
        for stage in reversed(plan.stages):
            backwards.append(alone)
            if not (stage.fitting_only or stage.draws or (stage.picks_rows and alone)):
                alone = alone and not any(isinstance(operation, Aggregate | Window) for operation in stage.operations)
        return backwards[::-1]

    def _conform(self, result: Replayed, expected: Query, among: set[str] | None = None) -> None:
        types = {name: field.type for name, field in expected.fields.items() if among is None or name in among}
        if operations := conforming(result.table.query, types, self._spellings, result.start.name):
            result.table = result.table.extended(CONFORMING, *operations)

    def _pass_by(self, result: Replayed, so_far: Plan) -> None:
        """Later stages may still name the columns that this one added."""
        after, before = schema_of(so_far), result.table.query.fields
        if after.weight and after.weight != result.table.query.weight:
            ones = Compute(columns={after.weight: "1e0"}, weight=after.weight, aside={after.weight: "the weight"})
            result.table = result.table.extended(CONFORMING, ones)
        types = {name: field.type for name, field in before.items()}
        changed = {name for name, field in after.fields.items() if types.get(name) != field.type}
        self._conform(result, after, changed)

    def _run(self, result: Replayed, stage: Stage, alone: bool) -> None:
        before, table, operations = result.table.query, result.table, list[Operation]()
        flags = {note: test for note, test in stage.flags.items() if self._can_look and not before.doubt_in(test)}
        for (note, condition), count in zip(flags.items(), counts_where(before, list(flags.values())), strict=True):
            if count:
                result.flagged.append((note, before, condition))
        for operation in stage.operations:
            condition = operation.where if alone and isinstance(operation, Filter) else ""
            if condition and (doubt := table.preview(operations).doubt_in(condition)):
                lacking = doubt.replace("The model needs", "It needs")
                result.notes.append(f"A condition of {stage.step} was not applied. {lacking}")
                continue
            if isinstance(operation, Aggregate) and self._can_look:
                operation.verify(table.preview(operations))
            plans = []
            for other in others_of(operation):
                inner = self.through(other)
                result.notes += [*inner.notes, *flag_counts(inner)]
                if isinstance(operation, Join) and self._can_look:
                    operation.verify(inner.table.query)
                table, joined = table.beside(inner.table)
                plans.append(joined.plan)
            operation = with_others(operation, plans)
            if self._can_look and isinstance(operation, Join) and (lone := _unmatched(table, operations, operation)):
                result.notes.append(f"{counted(lone, 'row')} had no partner in {operation.other.source.name}.")
            operations.append(operation)
        result.table = table.then(stage.model_copy(update={"operations": operations, "notes": [], "facts": {}}))
        if any(map(_may_drop_rows, operations)):
            result.narrowed.append((stage.step, result.table.query))


def _may_drop_rows(operation: Operation) -> bool:
    return isinstance(operation, Filter) or (isinstance(operation, Join) and not operation.keeps_unmatched)


def _unmatched(table: LazyTable, earlier: list[Operation], join: Join) -> int:
    before = table.preview(earlier)
    if join.expands or before.doubt_in(*(own for own, _ in join.on)):
        return 0
    try:
        return before.size - table.preview([*earlier, join.model_copy(update={"keeps_unmatched": False})]).size
    except UmbelError:  # The other table's key is in doubt, which only matters if the model needs its columns.
        return 0


def flag_counts(result: Replayed) -> list[str]:
    """For where the flagged rows are not the ones that get labels."""
    return [
        f"{counted(count_where(query, condition), 'row')} of {result.start.name} noted '{note}'."
        for note, query, condition in result.flagged
    ]
