"""Each preparation step gives the same rows on every engine. What DuckDB gives is tested against pandas elsewhere."""

import numpy as np
import pandas as pd
import pytest

import umbel
from tests.preparing.checks import plain
from umbel.core.ports import TABLE
from umbel.core.registry import registry
from umbel.lazy.table import LazyTable

ENGINES = ["postgresql", "spark"]
ODD = 'it\'s "odd"; -- %s `x` \\'
SIZES = ["amount", "Age", "height"]
TOWNS = pd.DataFrame({"town": ["Bled", "Brno", "Linz", "Oslo"], "land": ["si", "cz", "at", "no"], "size": [1, 4, 2, 7]})


def _people():
    random, count = np.random.default_rng(0), 120
    age = random.integers(18, 80, count)
    frame = pd.DataFrame(
        {
            "number": np.arange(count) * 3,
            "town": random.choice(["Bled", "Bled", "BLED", "Brno", "Brno ", "Linz", "Überlingen"], count),
            ODD: random.choice(["a'b", "${x}\\", "B"], count),
            "amount": random.integers(1, 60, count) / 2,
            "Age": age,
            "height": (150 + age / 3 + random.normal(0, 4, count)).round(2),
            "day": pd.Timestamp("2023-12-25") + pd.to_timedelta(random.permutation(count) * 101, "h"),
            "member": random.random(count) < 0.4,
            "kind": np.where(age + random.normal(0, 9, count) > 50, "old", "young"),
        }
    )
    return frame.assign(**{name: frame[name].mask(random.random(count) < 0.1) for name in ("town", "amount", "day")})


FUNCTIONS = ["count", "distinct", "sum", "mean", "median", "sd", "min", "max", "mode", "first", "last"]
CASES = [
    ("read", {}),
    ("select", {"drop": "number", "rename": {"town": "SELECT", "Age": "x" * 80}}),
    ("filter", {"where": "town in ('BLED', 'Linz') and amount > 5 or day > '2024-06-01'"}),
    ("derive", {"columns": {"half": "Age / 2", "old": "half > 20"}}),
    ("deduplicate", {"columns": ["town", ODD], "keep": "last"}),
    ("deduplicate", {"columns": "Age", "keep": "none"}),
    ("aggregate", {"by": ["town", "member"], "columns": {"amount": FUNCTIONS}}),
    ("aggregate", {"by": "kind", "columns": {"day": ["min", "mean", "median"], ODD: ["max", "mode"], "member": "sum"}}),
    ("rfm", {"by": "town", "date": "day", "amount": "amount"}),
    ("rfm", {"by": "town", "date": "day", "amount": "amount", "as_of": "2024-09-01"}),
    ("pivot", {"by": "town", "names": ODD, "values": "amount", "function": "mean"}),
    ("unpivot", {"columns": SIZES}),
    ("sample", {"rows": 30, "seed": 3}),
    ("sample", {"share": 0.5, "by": "town", "replace": True}),
    ("sample", {"by": "kind", "balance": "weights"}),
    ("sample", {"by": "kind", "balance": "rows"}),
    ("split", {"test": 0.3, "by": "kind"}),
    ("split", {"group": "Age"}),
    ("split", {"order": "number"}),
    ("folds", {"k": 3, "by": "town"}),
    ("clean", {"on_outlier": "clip", "outlier_if": "z 1", "tags": True}),
    ("clean", {"invalid_if": {"Age": "> 70"}, "on_invalid": "median", "outlier_if": "tails 5%", "on_outlier": "drop"}),
    ("impute", {"indicators": True}),
    ("impute", {"method": "mean", "columns": ["amount", "day"], "by": "kind"}),
    ("impute", {"method": "random"}),
    ("impute", {"method": "partial", "columns": "town"}),
    ("impute", {"method": "model", "columns": ["amount", "town"], "using": ["Age", "kind"]}),
    ("smooth", {"columns": SIZES, "method": "boundary", "bins": 4}),
    ("smooth", {"columns": SIZES, "method": "median", "equal": "width"}),
    ("smooth", {"columns": "height", "method": "regression", "on": "Age"}),
    ("scale", {}),
    ("scale", {"columns": SIZES, "method": "robust"}),
    ("scale", {"columns": SIZES, "method": "decimal"}),
    ("log", {"columns": SIZES, "base": 2}),
    ("encode", {"columns": ["town", ODD, "member"]}),
    ("encode", {"columns": "town", "method": "frequency"}),
    ("generalise", {"column": "town", "hierarchy": TOWNS[["town", "land"]]}),
    ("generalise", {"column": "day", "level": "quarter"}),
    ("windows", {"columns": "amount", "width": 3, "by": "kind", "order": "number"}),
    ("pca", {"columns": SIZES, "components": 2}),
    ("factors", {"columns": SIZES, "factors": 1}),
    ("discretise", {"columns": SIZES, "method": "frequency", "bins": 3}),
    ("discretise", {"columns": SIZES, "target": "kind", "group": "town"}),
    ("discretise", {"columns": "Age", "target": "kind", "method": "fuzzy"}),
    ("features", {"target": "kind", "criterion": "relief", "keep": 2, "columns": [*SIZES, "town"]}),
]
OF_TWO = [
    ("join", lambda people, towns: umbel.join(people, towns)),
    ("join", lambda people, towns: umbel.join(people, TOWNS, unmatched="drop")),
    ("join", lambda people, towns: umbel.join(towns, people, relation="1:n", columns=["amount", "kind"])),
    ("join", lambda people, towns: umbel.join(towns, people, relation="1:n", expand=True)),
    ("union", lambda people, towns: umbel.union([people, towns])),
    ("replay", lambda people, towns: umbel.replay(people, like=umbel.scale(umbel.impute(_people()[:50])))),
]
EXPRESSIONS = """Age // 7; Age % 7; -Age // 7; amount % 4; amount // 4; Age / (Age - 30); amount ** 0.5
    (30 - Age) ** 0.5; 2 ** (Age / 9); Age * 1e-3; if(member, 1, 0.5); coalesce(town, 'none'); nullif(Age, 30)
    greatest(amount, 9); least(town, kind); abs(9 - amount); sign(9 - amount); round(amount); round(height, 1)
    round(Age, -1); floor(-amount); ceil(amount); trunc(-amount); sqrt(amount - 9); cbrt(amount); exp(-Age * 12)
    ln(amount - 9); log(Age); log2(Age); log10(Age); log(3, Age); pi() * Age; sin(Age) + cos(Age) + tan(Age)
    asin(amount / 9); acos(amount / 9); atan(Age) + atan2(Age, amount); radians(Age) + degrees(Age); lower(town)
    upper(town); trim(' ' || town); length(town); substring(town, 2, 2); substring(town, -2); left(town, 2)
    right(town, 2); replace(town, 'l', '\\'); reverse(town); concat(town, '-', Age); town || Age; lpad(town, 6, '*')
    rpad(town, 3, '*'); split_part(town, 'l', 2); strpos(town, 'n'); starts_with(town, 'B'); ends_with(town, 'o')
    contains(town, 'in'); town like 'B_e%'; town ilike 'ü%'; town < 'a'; regexp_matches(town, '^B.*\\w$')
    regexp_extract(town, 'B(.)', 1); regexp_replace(town, '(n)', '\\1$'); regexp_replace(town, 'n', '', 'g')
    year(day); quarter(day); month(day); week(day); day(day); dayofweek(day); isodow(day); dayofyear(day); hour(day)
    minute(day) + second(day); extract(month from day); epoch(day); date_diff('day', date '2024-03-01', day)
    date_diff('month', day, date '2024-03-01'); date_trunc('week', day); make_date(2000 + Age, 2, 28)
    strptime('2020-0' || (1 + Age % 9), '%Y-%m'); strftime(day, '%d/%m/%Y %H'); day + interval 3 day
    day - timestamp '2024-01-01'; cast(amount as int); cast(amount as text); cast(member as int); cast(day as date)
    cast(member as text); try_cast(town as double); try_cast(Age || '' as int); cast(Age as boolean)
    amount between 3 and 9; town is distinct from 'Bled'; case town when 'Bled' then 1 else Age end; not member
    regexp_matches(town, '\\bLinz\\b'); left(town, -1); right(town, -1); substring(town, 0, 3); strftime(day, '%Y %j')
    town || '_' like 'Linz\\_'; try_cast(Age || 'e2' as int)
    try_cast((2000 + Age) || '-02-' || (27 + Age % 5) as date)"""


def _without_zones(frame):
    """Spark was given its times in UTC."""
    return frame.assign(**{name: frame[name].dt.tz_localize(None) for name in frame.select_dtypes("datetimetz")})


def assert_same(found, expected):
    parts = [(each.train, each.test) if hasattr(each, "train") else [each] for each in (found, expected)]
    for one, other in zip(*parts, strict=True):
        table = one if isinstance(one, LazyTable) else one.table
        assert table.query.server
        pd.testing.assert_frame_equal(
            plain(_without_zones(one.to_pandas())), plain(other.to_pandas()), rtol=1e-8, atol=1e-8
        )


@pytest.fixture(params=ENGINES)
def engine(request):
    return request.param


def test_no_step_is_left_out():
    steps = {name for name, step in registry().steps.items() if step.gives == TABLE or name == "split"}
    assert steps - {name for name, _ in (*CASES, *OF_TWO)} == {"words"}  # It fetches its texts.


def _on(placed, engine, frame):
    """A row's place decides its draw, and on PostgreSQL a key gives it."""
    return placed(engine, frame, numbered=True)


def _cases():
    """Spark is slow, so all but every sixth case there are a sweep."""
    for engine in ENGINES:
        for place, (name, options) in enumerate(CASES):
            is_further = engine == "spark" and place % 6 > 0
            yield pytest.param(
                engine, name, options, id=f"{engine}-{place} {name}", marks=[pytest.mark.sweep] * is_further
            )


@pytest.mark.parametrize(("server", "name", "options"), list(_cases()))
def test_a_step(placed, server, name, options):
    step, people = getattr(umbel, name), _people()
    assert_same(step(_on(placed, server, people), **options), step(_on(placed, "duckdb", people), **options))


@pytest.mark.parametrize(("name", "call"), OF_TWO, ids=[f"{place} {one[0]}" for place, one in enumerate(OF_TWO)])
def test_a_step_with_two_tables(placed, engine, name, call):
    assert_same(*(call(placed(one, _people()), placed(one, TOWNS)) for one in (engine, "duckdb")))


@pytest.mark.parametrize("engine", ["postgresql", pytest.param("spark", marks=pytest.mark.sweep)])
def test_expressions(placed, engine):
    texts = [text.strip() for line in EXPRESSIONS.splitlines() for text in line.split(";")]
    columns = {f"e{place}": text for place, text in enumerate(texts)}
    tables = (umbel.derive(placed(one, _people()), columns=columns) for one in (engine, "duckdb"))
    found, expected = (plain(table.to_pandas()) for table in tables)

    def differs(name):
        if expected[name].dtype == float:
            return found[name].dtype != float or not np.allclose(
                found[name], expected[name], 1e-9, 1e-300, equal_nan=True
            )
        return not found[name].equals(expected[name])

    assert [text for name, text in columns.items() if differs(name)] == []
