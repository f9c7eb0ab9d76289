"""Reads a Knowledge section: a failure, a fitted mixture that can be used, or one that cannot."""

from copy import deepcopy
from dataclasses import dataclass
from xml.etree.ElementTree import Element

from umbel.core.errors import UmbelError, counted, listing, shorten
from umbel.core.hints import Hint
from umbel.workflow.dmsl.document import unescaped
from umbel.workflow.dmsl.elements import children, descendants, discard, quoted, take_value, value_of
from umbel.workflow.dmsl.em_model import EmModel, read_model
from umbel.workflow.dmsl.em_task import EmTask
from umbel.workflow.dmsl.fields import DmslField, dimension_names
from umbel.workflow.dmsl.free_form import own_children

# Variances alone, for this many dimensions, would fill memory once they are matrices.
_MAX_CELLS = 10_000_000


@dataclass(frozen=True)
class ImportedResult:
    remark: str  # ends a sentence about the section
    model_text: str | None = None
    table: str = ""  # that the model was fitted to


@dataclass(frozen=True)
class MixtureContext:
    """What the rest of the file tells about a mixture's columns."""

    tables: list[tuple[str, list[DmslField]]]  # the prepared ones first
    task: EmTask  # the one that it probably came from
    fields: list[str]  # as the user named them


def take_results(section: Element, context: MixtureContext) -> list[ImportedResult]:
    """A result that Umbel wrote is taken out of the section. Anyone else's stays, for keeping."""
    errors = list(filter(None, map(value_of, descendants(section, "Error"))))
    results = [ImportedResult(f"records a failure: {shorten(' '.join(errors), 300).rstrip('.')}")] if errors else []
    details = next(iter(own_children(section, "Result")), None)
    is_own = details is not None
    for holder in section.iter():
        for info in children(holder, "MixtureModelInfo"):
            model = read_model(deepcopy(info))
            if errors and not model.weights:
                continue
            if details is not None and details.get("digest") == model.digest:
                results.append(_exported(details))
                is_own &= results[-1].model_text is not None
            else:
                results.append(_foreign(model, deepcopy(holder), details, context))
                is_own = False
    if is_own and details is not None:
        for part in (details, *section.findall("Model"), *section.findall("Errors")):
            discard(section, part)
        results = results or [ImportedResult("lists a hierarchy's clusters, which running the workflow gives again")]
    return results


def _exported(details: Element) -> ImportedResult:
    from umbel.workflow.dmsl.model_files import checked_model

    try:
        text = checked_model("".join(unescaped(element.text or "") for element in own_children(details, "ModelFile")))
    except UmbelError as error:
        return ImportedResult(Hint("holds a mixture that cannot be used: {}", error.message))
    return ImportedResult("holds a fitted model", text)


def _foreign(model: EmModel, holder: Element, details: Element | None, context: MixtureContext) -> ImportedResult:
    from umbel.workflow.dmsl.model_files import model_from

    settings = [*descendants(holder, "ModelSettings"), holder]
    table = take_value(settings, "buildtable")
    primary_key = take_value(settings, "primarykey") or context.task.primary_key
    try:
        parts = {"Weights": model.weights, "Means": model.means, "Variances": model.variances}
        if absent := [name for name, part in parts.items() if not part]:
            raise UmbelError(f"it has no {' and no '.join(absent)}")
        if len(model.weights) * len(model.means) ** 2 > _MAX_CELLS:
            raise UmbelError(f"its covariances would have more than {_MAX_CELLS:,} cells")
        if details is None:
            dimensions = [(name, "number") for name in _names(table, primary_key, len(model.means), context)]
        else:
            named = own_children(details, "Dimension")
            dimensions = [(unescaped(element.get("name", "")), element.get("type", "number")) for element in named]
        text = model_from(model, dimensions)
    except UmbelError as error:
        return ImportedResult(Hint("holds a mixture that cannot be used: {}", error.message))
    what = f"{counted(len(model.weights), 'Gaussian')} over {listing(name for name, _ in dimensions)}, in that order"
    edited = "" if details is None else ". Its figures were edited, so they stand in place of the exported model"
    return ImportedResult(f"holds a mixture of {what}{edited}", text, table or context.task.matrix)


def _names(table: str, primary_key: str, width: int, context: MixtureContext) -> list[str]:
    if context.fields and len(context.fields) != width:
        raise UmbelError(f"it has {counted(width, 'dimension')}, and --fields names {len(context.fields):,}")
    if context.fields:
        return context.fields
    remedy = f"Name its {counted(width, 'field')} in their order with --fields"
    if not context.tables:
        raise UmbelError(f"DMSL does not name a mixture's dimensions, and the file lists no fields. {remedy}")
    wanted = [name for name in (table, context.task.matrix) if name]
    matches = [listed for name in wanted for listed in context.tables if listed[0].casefold() == name.casefold()]
    if len(context.tables) == 1 and not (wanted and context.tables[0][0]):
        matches = context.tables
    if not matches:
        which = f"of {quoted(wanted[0])}" if wanted else "that are known to be its table's"
        raise UmbelError(f"DMSL does not name a mixture's dimensions, and the file lists no fields {which}. {remedy}")
    if (names := dimension_names(matches[0][1], primary_key, width)) is None:
        fields = listing(field.name for field in matches[0][1])
        raise UmbelError(
            f"it has {counted(width, 'dimension')}, and which of these fields they are is not said: {fields}. {remedy}"
        )
    return names
