"""Keeps the target and the preparation apart: the one is not filled or scaled, and the other does not tell of it."""

from umbel.prepare.lazy_table import LazyTable
from umbel.prepare.plans.operations import Compute, Lookup
from umbel.prepare.plans.plan import Plan, Stage
from umbel.tables.lazy import sql

# These take every column unless they are told otherwise.
_SWEEPING = ("impute", "scale", "smooth")


def writes(stage: Stage, target: str) -> bool:
    return any(isinstance(one, Compute | Lookup) and target in one.columns for one in stage.operations)


def sparing(stage: Stage, target: str) -> Stage:
    if stage.step not in _SWEEPING or not writes(stage, target):
        return stage
    operations = [
        one.model_copy(update={"columns": {name: text for name, text in one.columns.items() if name != target}})
        if isinstance(one, Compute)
        else one
        for one in stage.operations
    ]
    return stage.model_copy(update={"operations": operations})


def with_target_spared(table: LazyTable, target: str) -> tuple[LazyTable, list[str]]:
    stages = [sparing(one, target) for one in table.plan.stages]
    if not (steps := [new.step for old, new in zip(table.plan.stages, stages, strict=True) if new is not old]):
        return table, []
    note = f"The target is taken as it was before {' and '.join(dict.fromkeys(steps))}."
    return LazyTable(Plan(source=table.plan.source, stages=stages), table.sources), [note]


def made_from(table: LazyTable, target: str) -> dict[str, str]:
    """The columns that a step computed from the target, and that step."""
    made = {target: ""}
    for stage in table.plan.stages:
        for one in stage.operations:
            if isinstance(one, Compute | Lookup):
                texts = one.columns if isinstance(one, Compute) else dict.fromkeys(one.columns, one.on)
                tells = {name: bool(made.keys() & set(sql.columns_in(text))) for name, text in texts.items()}
                made = {name: step for name, step in made.items() if tells.get(name, True) or name == target}
                made |= {name: made.get(name, stage.step) for name in tells if tells[name]}
    return {name: step for name, step in made.items() if name != target and name in table.columns}
