"""What is wrong with a workflow, in a form that a front end can show beside the node and the field."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from umbel.core.errors import UmbelError, pick_name, shorten
from umbel.core.hints import as_key, sentences, worded
from umbel.core.secrets import without_passwords


@dataclass(frozen=True)
class Problem:
    cause: str
    node: str | None = None
    field: str | None = None  # an option or a port, or else `step`, `inputs` or `options`
    remedy: str = ""

    @classmethod
    def of(cls, error: UmbelError, node: str | None, field: str | None) -> "Problem":
        return cls(error.cause, node, field, error.remedy or "")

    @property
    def message(self) -> str:
        """With options spelled as a workflow spells them."""
        return without_passwords(worded(sentences(self.cause, self.remedy), as_key))

    def __str__(self) -> str:
        if self.node is None:
            return self.message
        field = f", field '{shorten(self.field)}'" if self.field else ""
        return f"Node '{shorten(self.node)}'{field}: {self.message}"


@dataclass(frozen=True)
class MissingInput(Problem):
    takes_file: bool = False


class WorkflowError(UmbelError):
    """Holds every problem that was found, one to a line of its message."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = list(problems)
        super().__init__("\n".join(map(str, self.problems)), self.problems[0].field)

    def __reduce__(self) -> tuple[type, tuple[list[Problem]]]:
        return type(self), (self.problems,)


class Problems(list[Problem]):
    @contextmanager
    def at(self, node: str | None, field: str | None = None) -> Iterator[None]:
        """Record an `UmbelError` from the block, and carry on after it."""
        try:
            yield
        except UmbelError as error:
            self.append(Problem.of(error, node, field or error.option))

    def raise_any(self) -> None:
        if self:
            raise WorkflowError(dict.fromkeys(self))


def exact_name(wanted: str, names: Iterable[str], what: str) -> str:
    """As `pick_name`, but a workflow's own words have one spelling."""
    if (nearest := pick_name(wanted, names, what)) != wanted:
        raise UmbelError(f"There is no {what} '{shorten(wanted)}'.", remedy=f"Did you mean '{shorten(nearest)}'?")
    return nearest
