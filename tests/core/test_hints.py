import ast
import copy
import pickle
import re
from pathlib import Path
from string import Formatter

import pandas as pd
import pytest

import umbel
from tests.workflow.flows import node, saved
from umbel.core.errors import listing
from umbel.core.hints import RUN_OPTIONS, Hint, as_key, flag, options_in, sentences, worded
from umbel.core.registry import registry

SOURCE = Path(umbel.__file__).parent
OPTIONS = {name for step in registry().steps.values() for name in step.options}


def test_each_front_end_spells_the_options_its_own_way():
    hint = "Lower " + Hint("{min_size} to {:,}, or give {dates=dmy} and {}.", 1200, flag("k", "3"))
    for same in (hint, pickle.loads(pickle.dumps(hint)), copy.deepcopy(hint), sentences("", hint, None)):
        assert same == "Lower --min-size to 1,200, or give --dates dmy and -k 3."
        assert worded(same, as_key) == """Lower 'min_size' to 1,200, or give dates = "dmy" and k = 3."""
        assert options_in(same) == ["min_size", "dates", "k"]


def test_an_error_has_its_option_and_its_remedy_as_fields():
    with pytest.raises(umbel.UmbelError) as raised:
        umbel.features(pd.DataFrame({"a": [1.5, 2.5] * 20}), criterion="relief", quiet=True)
    for error in (raised.value, pickle.loads(pickle.dumps(raised.value))):
        assert error.option == "target"
        assert options_in(error.remedy) == ["target"]
        assert str(error) == f"{error.cause} {error.remedy}"


@pytest.mark.parametrize("name", ["x --columns y", "{columns}", "{}"])
def test_a_users_text_is_never_taken_for_an_option(tmp_path, name):
    pd.DataFrame({"kind": "a", name: [1.5, 2, 4, 3] * 5}).to_csv(tmp_path / "rows.csv", index=False)
    flow = saved(tmp_path, next=node("forecast", source="rows.csv", value=name, date=name))
    with pytest.raises(umbel.UmbelError, match=re.escape(f"'value' and 'date' both name '{name}'.")):
        umbel.run(flow, quiet=True)


def test_a_remedy_keeps_its_options_through_the_cache(tmp_path):
    (tmp_path / "rows.csv").write_text(
        "day,sales\n" + "".join(f"0{day}/0{day * 4 % 9 + 1}/2024,{day}\n" for day in range(1, 10))
    )
    flow = saved(tmp_path, rows=node("read", source="rows.csv"), next=node("cluster", "rows", columns=["day"]))
    for _ in range(2):
        with pytest.raises(umbel.UmbelError, match=r'dates = "dmy" or dates = "mdy"\. Options for reading go on'):
            umbel.run(flow, quiet=True)


def test_a_steps_note_names_options_as_the_workflow_does(tmp_path, penguins_path, capsys):
    umbel.run(saved(tmp_path, scaled=node("scale", source=str(penguins_path))))
    assert "'columns' can name them" in " ".join(capsys.readouterr().err.split())


@pytest.mark.parametrize("padding", range(40, 90, 7))
def test_a_listing_keeps_the_options_that_it_does_not_cut(padding):
    texts = ["a", "x" * padding + Hint(" is unclear ({dates})"), "b"]
    assert listing(texts, 2) == listing(map(str, texts), 2)
    assert worded(listing(texts, 2), as_key).endswith(" ('dates') and 1 more")


@pytest.mark.parametrize(
    ("step", "options", "words"),
    [
        ("outliers", {"columns": ["a"]}, "b (not in 'columns')"),
        ("cluster", {"method": "ward", "columns": ["a"], "column_weights": {"b": 2}}, "used: not in 'columns'."),
        ("features", {"target": "kind", "ignore": ["a", "b"]}, "a is in 'ignore'"),
        ("generalise", {"column": "kind"}, "with 'hierarchy' or 'groups'."),
        ("folds", {"k": 35}, 'unless you give group = "none".'),
    ],
)
def test_a_reason_within_a_message_names_options_as_the_workflow_does(tmp_path, capsys, step, options, words):
    rows = pd.DataFrame({"a": [n**1.5 for n in range(30)], "b": [n * 7 % 30 / 7 for n in range(30)]})
    pd.concat([rows.assign(kind=["x", "y"] * 15)] * 2).to_csv(tmp_path / "rows.csv", index=False)
    try:
        umbel.run(saved(tmp_path, only=node(step, source="rows.csv", **options)))
        said = capsys.readouterr().err
    except umbel.UmbelError as error:
        said = str(error)
    assert words in " ".join(said.split())


def hints_in(path):
    """Each template, as it stands in the call or was last assigned above it, and the values."""
    nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
    assignments = sorted((node for node in nodes if isinstance(node, ast.Assign)), key=lambda node: node.lineno)
    for call in nodes:
        if isinstance(call, ast.Call) and getattr(call.func, "id", "") == "Hint":
            assigned = {ast.unparse(node.targets[0]): node.value for node in assignments if node.lineno < call.lineno}
            yield assigned.get(ast.unparse(call.args[0]), call.args[0]), call.args[1:]


def test_every_hint_names_real_options_and_has_its_values():
    hints = [hint for path in SOURCE.rglob("*.py") for hint in hints_in(path)]
    assert len(hints) > 100
    for template, values in hints:
        assert isinstance(template, ast.Constant), f"A template must hold no user's text: {ast.unparse(template)}"
        fields = [field for _, field, _, _ in Formatter().parse(template.value) if field is not None]
        assert fields.count("") == len(values), template.value
        assert {field.partition("=")[0] for field in fields if field} <= OPTIONS | RUN_OPTIONS, template.value
