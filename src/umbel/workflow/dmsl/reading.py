"""Turns a DMSL document's sections into a draft workflow, models, and what is left over."""

from collections import ChainMap
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from xml.etree.ElementTree import Element, tostring

from umbel.core.errors import UmbelError
from umbel.workflow.dmsl.document import unescaped
from umbel.workflow.dmsl.drafting import Draft
from umbel.workflow.dmsl.elements import attribute, discard, discard_if_empty, fold, is_empty, local, quoted
from umbel.workflow.dmsl.em_task import EmTask, is_em, take_task
from umbel.workflow.dmsl.fields import tables_in
from umbel.workflow.dmsl.free_form import StepElement, check_format, own_children, take_notes, take_steps
from umbel.workflow.dmsl.knowledge import MixtureContext, take_results
from umbel.workflow.graph import unused_name

MAX_SECTIONS = 5000

_DATA = ("dataminingmodel", "datamodel")
_TASKS = ("dataminingtask", "miningtask", "emclusteranalysis")
_SECTIONS = (*_DATA, *_TASKS, "domainknowledge", "knowledge")
_LABELS = ("name", "language", "type", "datamodelref", "version", "schemalocation", "nonamespaceschemalocation")


@dataclass
class DmslProject:
    draft: Draft
    knowledge: dict[str, str] = field(default_factory=dict)
    models: dict[str, str] = field(default_factory=dict)  # a file's name, and its text
    left_over: dict[str, str] = field(default_factory=dict)  # by title: what Umbel cannot run


def read_project(root: Element, stem: str, fields: list[str]) -> DmslProject:
    """Uses the tree up. `stem` starts the name of every file and folder."""
    check_format(root)
    root, project = _as_whole_project(root), DmslProject(Draft(stem, fields))
    sections = list(_sections(root))
    if max(len(sections), len(root)) > MAX_SECTIONS:
        raise UmbelError(f"It has more than {MAX_SECTIONS:,} sections, the limit for DMSL.")
    data = [section for kind in _DATA for _, section in sections if fold(section.tag) == kind]
    tables = tables_in(data)
    tasks = _read_nodes(data, [section for _, section in sections if fold(section.tag) in _TASKS], project.draft)
    can_run = bool(project.draft.nodes)
    for parent, section in sections:
        with _inside(section):
            for title, text in take_notes(section) if fold(section.tag) == "domainknowledge" else ():
                project.knowledge[unused_name(title, project.knowledge, " ")] = text
            if fold(section.tag) == "knowledge":
                context = MixtureContext(tables, _task_behind(section, tasks), fields)
                _read_results(section, context, project, should_assign=not can_run)
        discard(parent, section)
    others = list(root)
    for element in others:
        discard(root, element)
    for element in (*(section for _, section in sections), *others, root):
        _keep(element, project)
    if not project.draft.nodes:
        if not project.left_over and not project.knowledge:
            raise UmbelError("It holds no task, model or knowledge.")
        project.draft.add_source("")
        project.draft.notes.append("The file has no task that Umbel can run, so the workflow only reads a table.")
    return project


def _as_whole_project(root: Element) -> Element:
    if fold(root.tag) == "dmsl":
        return root
    project = Element("DMSL")
    project.append(root)
    if fold(root.tag) not in _SECTIONS and not any(fold(element.tag) == "emclusteranalysis" for element in root.iter()):
        raise UmbelError(f"It is XML, but not DMSL: its root is {quoted(local(root.tag))}.")
    return project


def _sections(parent: Element) -> Iterator[tuple[Element, Element]]:
    """Each with its parent, since a file may gather them in elements of its own."""
    for child in parent:
        if fold(child.tag) in _SECTIONS:
            yield parent, child
        else:
            yield from _sections(child)


def _read_nodes(data: list[Element], sections: list[Element], draft: Draft) -> list[tuple[str, EmTask]]:
    """Gives each EM task, with its section's name."""
    steps = [step for section in data for step in _take_matrices(section, draft)]
    tasks: list[tuple[str, EmTask, str | None]] = []
    for section in sections:
        with _inside(section):
            steps += (section_steps := take_steps(section))
            names = iter([step.name for step in section_steps if step.is_em_task])
            for task in _take_tasks(section):
                name = next(names, None)
                if name is not None:
                    task = replace(task, matrix=unescaped(task.matrix), primary_key=unescaped(task.primary_key))
                tasks.append((attribute(section, "name"), task, name))
    draft.add_steps(steps)
    for title, task, name in tasks:
        if name is None:
            draft.add_task(task, title)
        elif is_em(draft.nodes[name]):
            draft.follow(name, task)
        else:
            draft.notes.append(f"The node {quoted(name)} no longer fits a mixture, so its EM elements are not used.")
    return [(title, task) for title, task, _ in tasks]


def _take_matrices(section: Element, draft: Draft) -> list[StepElement]:
    steps = take_steps(section)
    for matrix in list(section):
        if matrix_steps := take_steps(matrix):
            steps += matrix_steps
            draft.matrices[matrix_steps[0].name] = unescaped(matrix.get("name", matrix_steps[0].name))
            for column in own_children(matrix, "Field"):
                discard(matrix, column)
            discard_if_empty(section, matrix, _LABELS)
    return steps


def _take_tasks(element: Element) -> list[EmTask]:
    if fold(element.tag) == "emclusteranalysis":
        return [take_task(element)]
    tasks = []
    for child in list(element):
        if nested := _take_tasks(child):
            tasks += nested
            discard_if_empty(element, child, _LABELS)
    return tasks


def _task_behind(section: Element, tasks: list[tuple[str, EmTask]]) -> EmTask:
    named = [task for title, task in tasks if title.casefold() == attribute(section, "name").casefold()]
    likely = named or [task for _, task in tasks]
    return likely[0] if len({(task.matrix, task.primary_key) for task in likely}) == 1 else EmTask()


def _read_results(section: Element, context: MixtureContext, project: DmslProject, should_assign: bool) -> None:
    for result in take_results(section, context):
        note = f"{_title(section)} {result.remark}."
        if result.model_text is not None:
            number = f"-{len(project.models) + 1}" if project.models else ""
            project.models[name := f"{project.draft.stem}-model{number}.json"] = result.model_text
            note += f" It is saved beside the workflow as {name}, for `umbel assign`."
            if should_assign:
                project.draft.add_assignment(name, result.table)
        project.draft.notes.append(note)


def _keep(element: Element, project: DmslProject) -> None:
    if is_empty(element, _LABELS if fold(element.tag) in (*_SECTIONS, "dmsl") else ()):
        return
    element.tail = None  # `discard` has handed it to the parent.
    prose = (element.text or "").strip()
    is_prose = prose and not len(element) and all(fold(name) in ("name", "language") for name in element.attrib)
    text = prose if is_prose else tostring(element, encoding="unicode")
    project.left_over[unused_name(_title(element), ChainMap(project.knowledge, project.left_over), " ")] = text


def _title(element: Element) -> str:
    name = attribute(element, "name")
    return f"{local(element.tag)} {quoted(name)}" if name else local(element.tag)


@contextmanager
def _inside(section: Element) -> Iterator[None]:
    try:
        yield
    except UmbelError as error:
        raise error.restated(f"In {_title(section)}: ") from None
