"""Parts a prepared table so that what its steps learned is learned again, from the training rows alone."""

from umbel.core import progress
from umbel.core.registry import registry
from umbel.prepare.lazy_table import LazyTable
from umbel.prepare.plans.grouping import Aggregate
from umbel.prepare.plans.operations import Draw, Filter, Window
from umbel.prepare.plans.plan import Plan, Stage, Union
from umbel.steps.mining.target import sparing, writes
from umbel.steps.preparing.opening import lazy
from umbel.tables.lazy import sql


def _repeats_rows(stage: Stage) -> bool:
    return any(isinstance(one, Draw) for one in stage.operations)


class Refitting:
    """A step before one that mixes rows, such as aggregate, cannot be refitted: no fold exists there yet."""

    def __init__(self, table: LazyTable, target: str, seed: int) -> None:
        stages, self._target, self._seed = table.plan.stages, target, seed
        fixed = [
            place + 1
            for place, stage in enumerate(stages)
            if any(isinstance(one, Aggregate | Window | Union) for one in stage.operations)
            or (self._must_refit(stage) and stage.options is None)
        ]
        after = range(max(fixed, default=0), len(stages))
        start = next((place for place in after if self._must_refit(stages[place])), len(stages))
        self._before, self._stages = (
            LazyTable(Plan(source=table.plan.source, stages=stages[:start]), table.sources),
            stages[start:],
        )
        self.refitted = list(dict.fromkeys(one.step for one in self._stages if self._must_refit(one)))
        self.leaking = list(
            dict.fromkeys(one.step for one in stages[:start] if self._must_refit(one) and one.step != "pivot")
        )

    def _must_refit(self, stage: Stage) -> bool:
        """A step that makes the classes must make the same in every fold."""
        return (stage.learned or _repeats_rows(stage)) and not writes(stage, self._target)

    def parted(self, low: float, high: float) -> tuple[LazyTable, LazyTable]:
        """The training rows, and the test rows: those whose seeded lot lies from `low` up to `high`."""
        lot = sql.uniform(f"{self._seed}:classify")
        is_test = f"({lot} >= {sql.value(low)} AND {lot} < {sql.value(high)})"
        train, test = (
            self._before.then(Stage(step="folds", account="", operations=[Filter(where=one)], draws=True))
            for one in (f"NOT {is_test}", is_test)
        )
        for stage in self._stages:
            if not self._must_refit(stage):
                train, test = train.then(stage), test.then(stage)
                continue
            with progress.speaking(False):
                refitted = lazy(registry().steps[stage.step](train, **stage.options or {}))
            for new in (sparing(one, self._target) for one in refitted.plan.stages[len(train.plan.stages) :]):
                train, test = train.then(new), test if _repeats_rows(new) else test.then(new)
        return train, test
