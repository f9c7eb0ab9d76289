"""model.json. The file holds plain numbers and text, and is checked in full on loading."""

import json
import os
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated, Any, Literal, Self, cast

from pydantic import Field, ValidationError, model_validator

from umbel.core.errors import UmbelError, shorten
from umbel.core.kinds import MIN_GROUP_SIZE
from umbel.core.output import MODEL_NAME
from umbel.lazy.plans.plan import Plan, schema_of
from umbel.results.baseline import Baseline
from umbel.results.model import Model, Stored

# Format 1 lacks some keys of format 2, whose defaults give its meaning.
FORMAT = 2

# Each is imported when a file names it.
KINDS = {
    "mixture": "umbel.steps.mixture.model:MixtureModel",
    "tree": "umbel.steps.regions.model:TreeModel",
    "texts": "umbel.steps.texts.model:TextModel",
    "views": "umbel.steps.views.model:ViewModel",
    "classifier": "umbel.steps.classify.model:ClassifierModel",
    "regressor": "umbel.steps.regress.model:RegressorModel",
    "flat": "umbel.steps.cluster.model:FlatModel",
}


class _Envelope(Stored):
    format: Literal[1, 2]
    method: str
    missing: list[str]
    source: str | None = None
    rules: Annotated[list[str], Field(min_length=1)]
    withheld: bool = False
    names: list[str] = Field(default_factory=list)
    baseline: Baseline | None = None
    options: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        if len(self.names or self.rules) != len(self.rules):
            raise ValueError("the names do not match the clusters")
        if self.baseline and len(self.baseline.sizes) != len(self.rules):
            raise ValueError("the baseline does not match the clusters")
        return self


def method_of(model: Model) -> str:
    return next(name for name, home in KINDS.items() if home.endswith(f":{type(model).__name__}"))


def kind_named(method: str) -> type[Model]:
    if method not in KINDS:
        raise ValueError(f"this Umbel knows no method '{shorten(method)}'")
    return cast(type[Model], resolve_name(KINDS[method]))


def model_text(model: Model, folder: Path) -> str:
    """A line for each key. The paths of related tables are relative to the folder that the file will be in."""
    keys = {"format": FORMAT, "method": method_of(model), "missing": model.missing, "rules": model.rules}
    keys |= {name: value for name in ("names", "options") if (value := getattr(model, name))}
    if model.source_name:
        keys["source"] = model.source_name
    if model.preparation and not model.is_withheld:
        keys["preparation"] = model.preparation.stored(Path(os.path.realpath(folder))).model_dump(exclude_unset=True)
    keys |= {"withheld": True} if model.is_withheld else model.stored().model_dump()
    if model.baseline and not model.is_withheld:
        keys["baseline"] = model.baseline.model_dump(exclude_defaults=True)
    lines = (f' "{name}": {json.dumps(value, allow_nan=False)}' for name, value in keys.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def model_of(source: object) -> Model:
    """From a file, or from a result that has one."""
    return model if isinstance(model := getattr(source, "model", None), Model) else load_model(source)


def load_model(location: object) -> Model:
    if not isinstance(location, str | os.PathLike):
        kind = type(location).__name__
        raise UmbelError(f"Give the path of a {MODEL_NAME} or the result of a clustering or a classifier, not {kind}.")
    path = Path(location).expanduser()
    path = path / MODEL_NAME if os.path.isdir(path) else path  # noqa: PTH112 (Path.is_dir raises on an overlong name)
    stored = _read_json(path)
    try:
        envelope = _Envelope.model_validate(stored)
        if not envelope.withheld:
            model = kind_named(envelope.method).restored(stored, len(envelope.rules))
            plan = _preparation(stored, Path(os.path.realpath(path)).parent)
    except ValidationError as error:
        first = error.errors()[0]
        where = f" at {'.'.join(map(str, first['loc'][:6]))}" if first["loc"] else ""
        raise UmbelError(f"The model {path} is damaged{where}: {first['msg'].removeprefix('Value error, ')}.") from None
    except ValueError as error:
        raise UmbelError(f"The model {path} is damaged: {str(error).rstrip('.')}.") from None
    if envelope.withheld:
        raise UmbelError(
            f"The model {path} cannot label rows. A model holds only summaries of at least {MIN_GROUP_SIZE}"
            " rows, and its table had too few rows, or too few that share a value.",
            remedy="Fit it on more rows.",
        )
    return replace(
        model,
        rules=envelope.rules,
        names=envelope.names,
        baseline=envelope.baseline,
        options=envelope.options,
        missing=envelope.missing,
        path=path.absolute(),
        preparation=plan,
        source_name=envelope.source,
    )


def _preparation(stored: dict[str, Any], folder: Path) -> Plan | None:
    if stored.get("preparation") is None:
        return None
    plan = Plan.model_validate_json(json.dumps(stored["preparation"]))
    try:
        schema_of(plan)
    except KeyError as error:
        raise ValueError(f"its preparation uses a column {error} that it does not have") from None
    return plan.loaded(folder)


def _read_json(path: Path) -> dict[str, Any]:
    try:
        stored = json.loads(path.read_bytes())
    except OSError as error:
        raise UmbelError(f"Cannot read the model {path}. {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise UmbelError(f"{path} is not a model: it is not whole, valid JSON ({error}).") from error
    if not isinstance(stored, dict) or not isinstance(stored.get("format"), int):
        raise UmbelError(f"{path} is not an Umbel model: it has no format number.")
    if (version := stored["format"]) > FORMAT:
        raise UmbelError(f"{path} has format {version}, and this Umbel reads up to {FORMAT}.", remedy="Upgrade Umbel.")
    return stored
