"""The commands that take a workflow."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter
from cyclopts.validators import Number
from rich.text import Text

from umbel.cli.console import print_json, say, show, spinning
from umbel.cli.without_pandas import put_off_pandas
from umbel.core.errors import UmbelError, counted, shorten
from umbel.core.wording import printable
from umbel.workflow import api, checks, outcomes
from umbel.workflow.problems import Problem, WorkflowError

Switch = Annotated[bool, Parameter(negative=(), show_default=False)]
Words = Annotated[list[str] | None, Parameter(negative=(), json_list=False)]


def run(
    workflow: str,
    /,
    *,
    set: Words = None,
    only: Words = None,
    check: Switch = False,
    allow_write: Words = None,
    no_cache: Switch = False,
    threads: Annotated[int | None, Parameter(validator=Number(gte=1))] = None,
    quiet: Switch = False,
    json: Switch = False,
) -> None:
    """Run a workflow. Nodes that have not changed come from its cache.

    Parameters
    ----------
    workflow
        A TOML file.
    set
        Change an option for this run: NODE.OPTION=VALUE. May be repeated.
    only
        Run this node and what it needs. May be repeated.
    check
        Check the workflow, and run nothing.
    allow_write
        A folder, besides its own, in which the workflow may write. May be repeated.
    no_cache
        Run every node, and leave the cache as it is.
    threads
        How many threads to use. The answer is the same with any number.
    quiet
        Show no progress and no notes.
    json
        Print each node's status and summary as JSON.
    """
    put_off_pandas()
    with _each_problem_on_a_line(json):
        checked = checks.check(api.open_workflow(workflow), set or (), only=only or (), allow_write=allow_write or ())
        checked.problems.raise_any()
    if check:
        if json:
            _print_json({}, [])
        else:
            print(f"No problem found in {counted(len(checked.tasks), 'node')}.")
        return
    from umbel.workflow.runner import Include, execute

    with spinning(quiet) as spinner:
        listener = outcomes.NodeListener() if quiet else outcomes.NodePrinter(spinner)
        include = Include.SUMMARIES if json else Include.VIEWS
        finished = execute(checked, include, listener, cache=not no_cache, threads=threads)
    problems = [outcome.problem for outcome in finished.values() if outcome.problem]
    if json:
        _print_json(finished, problems)
    else:
        problems += _show_results([outcome for outcome in finished.values() if outcome.view is not None])
    if problems:
        with _each_problem_on_a_line():
            raise WorkflowError(problems)


def export(
    workflow: str,
    /,
    *,
    to: Literal["python", "dmsl"],
    out: str,
    set: Words = None,
    unfitted: Switch = False,
    allow_write: Words = None,
    no_cache: Switch = False,
    quiet: Switch = False,
) -> None:
    """Write a workflow as a Python script or as DMSL.

    Parameters
    ----------
    workflow
        A TOML file.
    to
        The language.
    out
        The file to write.
    set
        Change an option first: NODE.OPTION=VALUE. May be repeated.
    unfitted
        Leave the fitted mixtures out of the DMSL, and read no rows.
    allow_write
        A folder, besides its own, in which the workflow may write. May be repeated.
    no_cache
        Fit the mixtures afresh, and leave the cache as it is.
    quiet
        Show no progress and no notes.
    """
    overrides, dirs, cache = set or (), allow_write or (), not no_cache
    with _each_problem_on_a_line():
        path = api.export(workflow, to, out, overrides, unfitted=unfitted, allow_write=dirs, cache=cache, quiet=quiet)
    if not quiet:
        say(f"Wrote {path}")


def import_(dmsl_file: Path, /, *, out: Path, fields: str = "", quiet: Switch = False) -> None:
    """Make a workflow from a DMSL file.

    Parameters
    ----------
    dmsl_file
        The XML file to read.
    out
        The workflow to write.
    fields
        The columns of the file's mixture or EM task, in the order of its means: a,b.
    quiet
        Show no notes.
    """
    from umbel.workflow.dmsl.importing import import_dmsl

    with _each_problem_on_a_line():
        imported = import_dmsl(dmsl_file, out, [name.strip() for name in fields.split(",") if name.strip()])
    if not quiet:
        for note in imported.notes:
            say(f"Note: {note}")
        say(f"Wrote {', '.join(map(str, imported.written))}")


def _show_results(analyses: list[outcomes.Outcome]) -> list[Problem]:
    """Several results are told apart by their nodes' names."""
    problems = []
    for index, outcome in enumerate(analyses):
        if len(analyses) > 1:
            show(Text(("\n" if index else "") + printable(f"[{shorten(outcome.node)}]"), "bold underline"))
        try:
            show(outcome.view)
        except OSError:
            raise
        except Exception as error:  # A plug-in's result can fail to draw in any way.
            problems.append(Problem(f"Its result cannot be shown: {type(error).__name__}: {error}", outcome.node))
    return problems


def _print_json(finished: dict[str, outcomes.Outcome], problems: Iterable[Problem]) -> None:
    nodes = {
        name: {key: getattr(outcome, key) for key in ("step", "status", "summary", "notes")}
        | {"written": list(map(str, outcome.written))}
        for name, outcome in finished.items()
    }
    records = [{"message": problem.message, "node": problem.node, "field": problem.field} for problem in problems]
    print_json({"nodes": nodes, "problems": records})


@contextmanager
def _each_problem_on_a_line(as_json: bool = False) -> Iterator[None]:
    try:
        yield
    except WorkflowError as error:
        if as_json:
            _print_json({}, error.problems)
        for problem in error.problems[:-1]:
            say(f"Error: {problem}")
        raise UmbelError(str(error.problems[-1])) from None
