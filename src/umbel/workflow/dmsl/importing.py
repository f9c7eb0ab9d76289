"""Makes a workflow file, and the models beside it, from a DMSL file."""

import shlex
import shutil
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from umbel.core.errors import UmbelError, listing
from umbel.core.output import text_writer, write_together
from umbel.workflow.dmsl.document import parse_xml
from umbel.workflow.dmsl.drafting import Draft
from umbel.workflow.dmsl.elements import one_line, quoted
from umbel.workflow.dmsl.reading import DmslProject, read_project
from umbel.workflow.dmsl.rebasing import rebase
from umbel.workflow.file import load, text_of
from umbel.workflow.graph import Node, Workflow

# More would bury the nodes, and a workflow has a size limit.
_MAX_KEPT_IN_THE_WORKFLOW = 100_000
_COMMENT_WIDTH = 110


@dataclass(frozen=True)
class Imported:
    written: list[Path]  # the workflow first
    notes: list[str]


def import_dmsl(file: Path, out: Path, fields: Sequence[str] = ()) -> Imported:
    """Every file is named after `out`, whatever the DMSL file says."""
    if out.name in ("", ".."):
        raise UmbelError(f"Cannot write {out}: name the workflow's file, such as flow.toml.", "out")
    try:
        project = read_project(parse_xml(file), out.stem, list(fields))
    except UmbelError as error:
        raise UmbelError(f"Cannot import {file}. {one_line(str(error))}") from None
    draft, beside = project.draft, dict(project.models)
    kept, remarks = _kept(project, beside)
    notes = [one_line(note) for note in (*draft.notes, *remarks, *_source_notes(draft))]
    command = _command(draft, out)
    workflow = rebase(Workflow(draft.nodes, file, draft.positions, project.knowledge | kept), out)
    # Nodes that the file had keep their paths to its folder, and new ones already name files beside the workflow.
    nodes = {name: workflow.nodes[name] if name in draft.exported else node for name, node in draft.nodes.items()}
    text = text_of(Workflow(nodes, out, workflow.positions, workflow.knowledge))
    writers: dict[str, Callable[[Path], object]] = {
        out.name: partial(_write_workflow, _comments(notes, _command(draft, Path(out.name))) + text, file),
        **{name: text_writer(content) for name, content in beside.items()},
    }
    if _holds_another(out, nodes):
        writers[f"{out.name}.bak"] = partial(shutil.copyfile, out)
        notes.append(f"{out} held another workflow, which is kept as {out.name}.bak.")
    write_together(out.parent, writers, [file])
    return Imported([out.parent / name for name in writers], [*notes, f"Run it with: {command}"] if command else notes)


def _holds_another(path: Path, nodes: dict[str, Node]) -> bool:
    try:
        return load(path).nodes != nodes
    except UmbelError:
        return False


def _kept(project: DmslProject, beside: dict[str, str]) -> tuple[dict[str, str], list[str]]:
    """What goes into [knowledge], and a note about it. What is too long goes into a file `beside`."""
    if not (left := project.left_over):
        return {}, []
    if sum(len(title) + len(text) for title, text in left.items()) <= _MAX_KEPT_IN_THE_WORKFLOW:
        return left, [f"Umbel does not run these parts, and keeps them under [knowledge]: {listing(left, 40)}."]
    name = f"{project.draft.stem}-kept.txt"
    beside[name] = "\n".join(f"{title}\n\n{text}\n" for title, text in left.items())
    return {}, [f"Umbel does not run these parts, and keeps them in {name}: {listing(left, 40)}."]


def _source_notes(draft: Draft) -> list[str]:
    return [
        f"The node '{name}' needs a source: a file with the rows"
        + (f" of {quoted(table)}, or a database that has that table." if table else ".")
        for name, table in draft.unsourced.items()
    ]


def _command(draft: Draft, workflow: Path) -> str:
    settings = " ".join(f"--set {name}.source=FILE" for name in draft.unsourced)
    return settings and one_line(f"umbel run {shlex.quote(str(workflow))} {settings}")


def _comments(notes: list[str], command: str) -> str:
    lines = [line for note in notes for line in textwrap.wrap(note, _COMMENT_WIDTH, break_on_hyphens=False)]
    lines += [f"  {command}"] if command else []
    return "".join(f"# {line}\n" for line in lines) + ("\n" if lines else "")


def _write_workflow(text: str, source: Path, to: Path) -> None:
    text_writer(text)(to)
    try:
        load(to)
    except UmbelError as error:
        problem = str(error).replace(str(to), "The workflow")
        raise UmbelError(f"Cannot import {source}: it does not make a valid workflow. {problem}") from None
