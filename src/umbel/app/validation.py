"""Checks a workflow as `umbel run` would, but asks no server, and holds its reading to the project folder."""

import hashlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from umbel.app.project import Project
from umbel.core.errors import shorten
from umbel.core.hints import RUN_OPTIONS, mentions_in, options_in
from umbel.core.paths import stamp_of
from umbel.workflow.checks import CheckedWorkflow, check
from umbel.workflow.files_read import files_read
from umbel.workflow.graph import Workflow
from umbel.workflow.locations import Location
from umbel.workflow.problems import MissingInput, Problem, Problems
from umbel.workflow.tasks import Task, bind, needed_by


@dataclass(frozen=True)
class Validation:
    checked: CheckedWorkflow
    signatures: dict[str, str]  # each changes with whatever the node's result depends on
    sheets: dict[str, list[str]]  # of each node that reads a workbook

    def problems_of(self, node: str) -> list[Problem]:
        return [problem for problem in self.checked.problems if problem.node == node]

    def runnable(self, names: list[str]) -> CheckedWorkflow:
        """Those of the nodes, and of what they need, that no problem stands in the way of."""
        tasks, valid = self.checked.tasks, dict[str, Task]()
        faulty = {problem.node for problem in self.checked.problems}
        wanted = needed_by(names, tasks)
        for name, task in tasks.items():
            if name in wanted and name not in faulty and valid.keys() >= set(task.needs):
                valid[name] = task
        return replace(self.checked, tasks=valid, problems=Problems())


def validate(project: Project, workflow: Workflow, servers: Collection[str] = ()) -> Validation:
    """`servers` are those that the user has let it write to."""
    refused = list(_outside(project, bind(workflow, (), Problems())))
    fields = {(problem.node, problem.field) for problem in refused}
    nodes = {
        name: replace(node, options={key: value for key, value in node.options.items() if (name, key) not in fields})
        for name, node in workflow.nodes.items()
    }
    checked, signatures = (
        check(replace(workflow, nodes=nodes), allow_write=servers, asks_servers=False),
        dict[str, str](),
    )
    for name, task in checked.tasks.items():
        files, node = files_read(task, checked.tasks), workflow.nodes[name]
        refused += [_refusal(str(file), name, None) for file in files if not project.contains(file)][:1]
        inputs = {
            port: [(signatures.get(link.node), link.part) for link in links] for port, links in task.links.items()
        }
        facts = node.step, sorted(node.options.items()), sorted(inputs.items()), list(map(stamp_of, files))
        signatures[name] = hashlib.sha256(repr(facts).encode()).hexdigest()
    others = [problem for problem in checked.problems if (problem.node, problem.field) not in fields]
    return Validation(replace(checked, problems=Problems([*refused, *others])), signatures, _sheets(checked))


def _sheets(checked: CheckedWorkflow) -> dict[str, list[str]]:
    from umbel.lazy.peek import sheets_in

    places = {name: task.options.get("source") for name, task in checked.tasks.items()}
    return {name: sheets_in(own.path) for name, own in places.items() if isinstance(own, Location) and own.path}


def _outside(project: Project, tasks: dict[str, Task]) -> Iterator[Problem]:
    for task in tasks.values():
        for option, location in task.reads():
            is_address = location.text.lower().startswith(("http:", "https:", "postgres"))
            if not (project.contains(location.path) if location.path else is_address):
                yield _refusal(location.text, task.name, option)


def _refusal(place: str, node: str, option: str | None) -> Problem:
    return Problem(f"{shorten(place, 100)} is outside the project folder. Copy or upload it there.", node, option)


def for_the_canvas(problem: Problem) -> Problem:
    """With no remedy that only the command line offers."""
    if isinstance(problem, MissingInput):
        alternative = ", or choose a file" if problem.takes_file else ""
        return Problem(f"Connect a node to {problem.field}{alternative}.", problem.node, problem.field)
    if server := server_to_allow(problem):
        return Problem(f"This would write to {server}. Allow that in the node's settings.", problem.node)
    return replace(problem, remedy="") if RUN_OPTIONS.intersection(options_in(problem.remedy)) else problem


def server_to_allow(problem: Problem) -> str | None:
    return next((own.value for own in mentions_in(problem.remedy) if own.option == "allow_write"), None)
