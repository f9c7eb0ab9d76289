"""Everything that can be known to be wrong before any row is read."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Any, cast

from umbel.core.errors import UmbelError, shorten
from umbel.core.outline import UNKNOWN, Outline
from umbel.core.ports import TABLE
from umbel.core.shared_options import Shared
from umbel.steps.options import as_list
from umbel.tables.read_options import read_options_of
from umbel.workflow.graph import Workflow
from umbel.workflow.locations import Location
from umbel.workflow.overrides import Overrides, apply_overrides
from umbel.workflow.problems import Problem, Problems, exact_name
from umbel.workflow.safety import WriteGuard
from umbel.workflow.tasks import READING_OPTIONS, Task, bind, needed_by

_MAX_NAMES_IN_A_CYCLE = 12


@dataclass(frozen=True)
class CheckedWorkflow:
    workflow: Workflow  # with the overrides applied
    tasks: dict[str, Task]  # each after those that it needs
    outlines: dict[str, Outline]  # the columns that each node will give
    guard: WriteGuard
    problems: Problems
    inputs: dict[str, dict[str, list[Outline]]]  # the columns that will come to each node, by port


def check(
    workflow: Workflow,
    overrides: Overrides = (),
    *,
    only: Iterable[str] = (),
    allow_write: Iterable[str | os.PathLike[str]] = (),
    needs_files: bool = True,
    asks_servers: bool = True,
) -> CheckedWorkflow:
    """Lists the problems and does not raise them, since a workflow that is being built always has some.

    Parameters
    ----------
    only
        Check these nodes and what they need. By default all.
    needs_files
        Whether a source that is absent or cannot be read is a problem.
    asks_servers
        Whether a server is asked for its columns.
    """
    workflow, set_by_user = apply_overrides(workflow, overrides)
    problems = Problems()
    tasks = bind(workflow, set_by_user, problems)
    guard = WriteGuard(workflow, tasks, [os.fspath(place) for place in allow_write])
    guard.check(problems)
    wanted = needed_by([exact_name(name, workflow.nodes, "node") for name in only] or workflow.nodes, tasks)
    ordered = {name: tasks[name] for name in _in_order(tasks, problems) if name in wanted}
    if needs_files:
        _check_sources(ordered.values(), workflow, guard, problems)
        guard.check_folders(ordered.values(), problems)
    outlines: dict[str, Outline] = {}
    inputs: dict[str, dict[str, list[Outline]]] = {}
    faulty = {problem.node for problem in problems}
    for name, task in ordered.items():
        tables = _input_outlines(task, outlines, problems if needs_files else Problems(), asks_servers)
        inputs[name] = {port: as_list(outline) for port, outline in tables.items() if outline}
        arguments = task.arguments | tables
        outlines[name] = _output_outline(task, arguments, name not in faulty, problems)
    file_order = {name: index for index, name in enumerate(workflow.nodes)}
    relevant = [problem for problem in problems if problem.node in wanted]
    relevant.sort(key=lambda problem: file_order[str(problem.node)])
    return CheckedWorkflow(workflow, ordered, outlines, guard, Problems(relevant), inputs)


def _in_order(tasks: Mapping[str, Task], problems: Problems) -> list[str]:
    """Each cycle is reported and cut, so that the other checks can go on."""
    needs = {name: [needed for needed in task.needs if needed in tasks] for name, task in tasks.items()}
    while True:
        try:
            TopologicalSorter(needs).prepare()
        except CycleError as error:
            cycle = error.args[1]
            problems.append(_cycle_problem(cycle, tasks))
            needs[cycle[1]].remove(cycle[0])
        else:
            return _in_file_order(needs)


def _in_file_order(needs: Mapping[str, list[str]]) -> list[str]:
    """As the file has them, except that a node waits for those that it needs."""
    sorter, file_order = TopologicalSorter(needs), {name: index for index, name in enumerate(needs)}
    sorter.prepare()
    order: list[str] = []
    ready: set[str] = set()
    while sorter.is_active():
        ready.update(sorter.get_ready())
        order.append(min(ready, key=file_order.__getitem__))
        ready.remove(order[-1])
        sorter.done(order[-1])
    return order


def _cycle_problem(cycle: Sequence[str], tasks: Mapping[str, Task]) -> Problem:
    port = next(port for port, links in tasks[cycle[1]].links.items() if any(link.node == cycle[0] for link in links))
    names = [shorten(name) for name in cycle]
    if len(names) > _MAX_NAMES_IN_A_CYCLE:
        names[_MAX_NAMES_IN_A_CYCLE - 2 : -1] = ["…"]
    return Problem(f"The nodes form a cycle: {' -> '.join(names)}.", cycle[1], port)


def _check_sources(tasks: Iterable[Task], workflow: Workflow, guard: WriteGuard, problems: Problems) -> None:
    reader_of_stdin = None
    for task in tasks:
        for name, location in task.reads():
            with problems.at(task.name, name):
                if location.text == "-":
                    if reader_of_stdin:
                        raise UmbelError(f"Standard input can be read once, and '{shorten(reader_of_stdin)}' reads it.")
                    reader_of_stdin = task.name
                elif location.path and not os.path.exists(location.path):  # noqa: PTH110 (as for Path.is_dir)
                    node = location.path.name if location.path.name in workflow.nodes else None
                    node = guard.writer_of(location.path) or node
                    hint = f" To use the node '{shorten(node)}', name it in inputs." if node else ""
                    raise UmbelError(f"Cannot read {location.path}. There is no such file.{hint}")


def _input_outlines(
    task: Task, outlines: Mapping[str, Outline], problems: Problems, asks_servers: bool
) -> dict[str, Any]:
    """What stands in for each port's value: an outline for a table, and None for anything else."""
    by_port: dict[str, Any] = {}
    for name, option in task.step.options.items():
        if not option.port or not (option.is_required or name in task.links or name in task.options):
            continue
        if option.port.type != TABLE:
            by_port[name] = None
            continue
        if name in task.links:
            tables = [outlines.get(link.node, UNKNOWN) for link in task.links[name]]
        else:
            values = task.options.get(name, [None]) if option.port.many else [task.options.get(name)]
            tables = [_peek_outline(task, name, value, problems, asks_servers) for value in values]
        by_port[name] = tables if option.port.many else tables[0]
    return by_port


def _peek_outline(task: Task, port: str, value: object, problems: Problems, asks_servers: bool) -> Outline:
    if not isinstance(value, Location) or not (os.path.exists(value.path) if value.path else asks_servers):  # noqa: PTH110
        return UNKNOWN
    is_main = port == task.step.main_port
    if (task.replays and not is_main) or task.reads_documents:  # The file may be a model, or a feed.
        return UNKNOWN
    from umbel.lazy.peek import outline_of

    shared = {name for name, option in task.step.options.items() if option.is_shared and is_main}
    reading = {name: task.arguments[name] for name in READING_OPTIONS if name in shared and name in task.arguments}
    try:
        return outline_of(value.text, read_options_of(cast(Shared, reading)))
    except UmbelError as error:
        # Only then is it sure that the step reads the file in the same way.
        if is_main and task.is_built_in and shared:
            problems.append(Problem.of(error, task.name, error.option or port))
        return UNKNOWN


def _output_outline(task: Task, arguments: dict[str, Any], is_valid: bool, problems: Problems) -> Outline:
    before = len(problems)
    try:
        for name, option in task.step.options.items():
            if option.columns and name in task.arguments and isinstance(arguments.get(option.columns.port), Outline):
                with problems.at(task.name, name):
                    option.columns.find(arguments[option.columns.port], arguments[name])
        if is_valid and len(problems) == before:
            with problems.at(task.name):
                return task.step.infer_schema(arguments)
    except Exception as error:  # A plug-in's outline can fail in any way.
        problems.append(Problem(f"{task.step_name} failed in its checks: {type(error).__name__}: {error}", task.name))
    return UNKNOWN
