"""Checks a workflow as `umbel run` would, but asks no server, and holds its reading to the project folder."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace

from umbel.app.project import Project
from umbel.core.errors import shorten
from umbel.workflow.checks import Checked, check
from umbel.workflow.files_read import files_read
from umbel.workflow.fingerprints import stamp_of
from umbel.workflow.graph import Workflow
from umbel.workflow.problems import Problem, Problems
from umbel.workflow.tasks import Task, bind, needed_by


@dataclass(frozen=True)
class Examined:
    checked: Checked
    signatures: dict[str, str]  # each changes with whatever the node's result depends on

    def problems_of(self, node: str) -> list[Problem]:
        return [one for one in self.checked.problems if one.node == node]

    def runnable(self, names: list[str]) -> Checked:
        """Those of the nodes, and of what they need, that no problem stands in the way of."""
        tasks, faulty, sound = self.checked.tasks, {one.node for one in self.checked.problems}, dict[str, Task]()
        wanted = needed_by(names, tasks)
        for name, task in tasks.items():
            if name in wanted and name not in faulty and all(one in sound for one in task.needs):
                sound[name] = task
        return replace(self.checked, tasks=sound, problems=Problems())


def examined(project: Project, workflow: Workflow) -> Examined:
    refused = list(_outside(project, bind(workflow, (), Problems())))
    fields = {(one.node, one.field) for one in refused}
    nodes = {
        name: replace(node, options={key: value for key, value in node.options.items() if (name, key) not in fields})
        for name, node in workflow.nodes.items()
    }
    checked, signatures = check(replace(workflow, nodes=nodes), asks_servers=False), dict[str, str]()
    for name, task in checked.tasks.items():
        files, node = files_read(task, checked.tasks), workflow.nodes[name]
        refused += [_refusal(str(file), name, None) for file in files if not project.holds(file)][:1]
        inputs = sorted(
            (port, [(signatures.get(one.node), one.part) for one in own]) for port, own in task.links.items()
        )
        facts = node.step, sorted(node.options.items()), inputs, list(map(stamp_of, files))
        signatures[name] = hashlib.sha256(repr(facts).encode()).hexdigest()
    problems = [*refused, *(_for_the_canvas(one) for one in checked.problems if (one.node, one.field) not in fields)]
    return Examined(replace(checked, problems=Problems(problems)), signatures)


def _outside(project: Project, tasks: dict[str, Task]) -> Iterator[Problem]:
    for task in tasks.values():
        for option, place in task.reads():
            is_address = place.text.lower().startswith(("http:", "https:", "postgres"))
            if not (project.holds(place.path) if place.path else is_address):
                yield _refusal(place.text, task.name, option)


def _refusal(place: str, node: str, option: str | None) -> Problem:
    return Problem(f"{shorten(place, 100)} is outside the project folder. Copy or upload it there.", node, option)


def _for_the_canvas(problem: Problem) -> Problem:
    start, remedy, rest = problem.message.partition(" Name a node in inputs")
    if remedy:
        return replace(problem, message=f"Connect a node to {problem.field}{', or choose a file' * ('file' in rest)}.")
    return replace(problem, message=start.partition(" To allow that")[0].partition(" Run it with")[0])
