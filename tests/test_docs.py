import json
import pkgutil
import re
import runpy
import shlex
import shutil
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pytest

import umbel
from umbel.cli.main import run

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_reference_matches_the_steps():
    text = runpy.run_path(str(ROOT / "docs" / "reference.py"))["page"]()
    assert (ROOT / "docs" / "reference.md").read_text(encoding="utf-8") == text, "Run python docs/reference.py"


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / link if link else page
        assert target.exists(), link
        headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8")) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings], link


def test_the_manual_lists_every_page():
    contents = (ROOT / "docs" / "README.md").read_text("utf-8")
    assert [page.name for page in PAGES if f"({page.name})" not in contents and page.name != "README.md"] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_names_and_paths_exist(page):
    text = page.read_text("utf-8")
    for name in set(re.findall(r"`(umbel(?:\.\w+)+)[`(]", text)) - {"umbel.steps", "umbel.formats"}:
        pkgutil.resolve_name(name)
    paths = re.findall(r"`((?:\w+/)+\w+\.py|(?:src|tests)/[\w/]+)`", text)
    assert [path for path in paths if not ((ROOT / path).exists() or (ROOT / "src/umbel" / path).exists())] == []


@pytest.mark.parametrize(
    "name",
    [
        "core.step:step",
        "core.output:write_together",
        "core.output:add_inputs",
        "core.outline:Outline",
        "core.wording:percent",
        "core.registry:registry",
        *(f"steps.options:{name}" for name in ("Rows", "Column", "Columns", "Place", "Shared", "read")),
        "steps.preparing.opening:lazy",
        "steps.preparing.opening:Prepared",
        "steps.preparing.opening:made_by",
        *(f"methods.hierarchy.{name}" for name in ("floors", "refine", "silhouette")),
    ],
)
def test_what_plug_ins_and_scripts_import_stays_in_place(name):
    assert pkgutil.resolve_name(f"umbel.{name}") is not None


@pytest.fixture
def clone(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples", ignore=shutil.ignore_patterns(".*"))
    monkeypatch.chdir(tmp_path)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.DOTALL)


@pytest.fixture
def stand_ins(clone, penguins):
    """The files that the guides speak of as the reader's own."""
    customers = penguins.assign(name=penguins.index.map("customer {}".format), churned=penguins.sex == "male")
    customers.to_csv("customers.csv", index=False)
    shutil.copy("customers.csv", "prospects.csv")
    shops = penguins.dropna().iloc[:, 2:6].set_axis(["latitude", "longitude", "sales", "margin"], axis=1)
    shops.to_csv("your-shops.csv", index=False)
    world = json.loads(Path("examples/us_states.geojson").read_text("utf-8"))
    for number, feature in enumerate(world["features"]):
        feature["properties"] = {"ISO_A3": f"C{number:02}"}
    Path("your-world.geojson").write_text(json.dumps(world), "utf-8")
    countries = (
        shops[:50]
        .iloc[:, 2:]
        .assign(code=[f"C{number:02}" for number in range(50)], population=range(10**7, 10**7 + 50))
    )
    countries.to_csv("your-countries.csv", index=False)


@pytest.mark.slow
@pytest.mark.parametrize("page", [page.name for page in PAGES[1:] if blocks(page.name, "python")])
def test_the_python_runs(clone, capsys, page):
    exec("\n".join(blocks(page, "python")), {})
    words = {"clustering.md": "3 clusters", "preparation.md": "3 clusters", "relevance.md": "5.55"}
    assert re.search(words.get(page, r"\d"), capsys.readouterr().out)


# The server tests run those for PostgreSQL.
@pytest.mark.sweep
@pytest.mark.parametrize("page", [one.name for one in PAGES[1:] if blocks(one.name, "sh")])
def test_the_commands_run_and_give_the_answers_shown(stand_ins, capsys, page):
    Path("flow.toml").write_text("".join(blocks(page, "toml") or blocks("workflows.md", "toml")), encoding="utf-8")
    examples = re.findall(r"```sh\n(.*?)```(?:\n\n```text\n([^\n]*))?", (ROOT / "docs" / page).read_text("utf-8"), re.S)
    for commands, answer in examples[: 1 if page == "databases.md" else None]:
        assert [line for line in commands.splitlines() if run(shlex.split(line, comments=True)[1:])] == []
        # The last digits of a figure may depend on the processor.
        assert re.sub(r"\d{2,}|\.\d+", "", answer) in re.sub(r"\d{2,}|\.\d+", "", capsys.readouterr().out)


def test_the_readmes_commands_run(clone):
    lines = re.findall(r"umbel \w+ examples/[^`\n]+", PAGES[0].read_text("utf-8"))
    assert len(lines) > 5
    assert [line for line in lines if run(shlex.split(line)[1:])] == []


def test_the_listed_functions_are_allowed():
    rows = re.findall(
        r"^\| (?:Choice|Numbers|Text|Dates) \| `(.*)` \|$", (ROOT / "docs/preparation.md").read_text("utf-8"), re.M
    )
    special = {"extract": "extract(year from d)", "pi": "pi()", "date_trunc": "date_trunc('month', d)"}
    special |= {"date_diff": "date_diff('day', d, d)", "strptime": "strptime('2020', '%Y')", "if": "if(n > 0, n, 2)"}
    special |= {"strftime": "strftime(d, '%Y')"}
    arguments = ["n", "t", "d", "n, n", "t, n", "t, t", "d, t", "n, n, n", "t, t, t", "t, t, n", "t, 3, t"]
    table = umbel.read(pd.DataFrame({"n": [1], "t": ["a"], "d": pd.to_datetime(["2020-01-02"])}))

    def works(text):
        with suppress(umbel.UmbelError):
            return len(umbel.derive(table, columns={"x": text}).head()) == 1

    names = " ".join(rows).split()
    assert len(names) > 60
    assert [name for name in names if not any(works(special.get(name, f"{name}({one})")) for one in arguments)] == []
