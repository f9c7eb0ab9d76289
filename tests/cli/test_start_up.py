"""A command loads only the libraries that its job needs."""

import subprocess
import sys

import pytest

RUN = "import sys; from umbel.cli.main import run; assert not run(sys.argv[1:]); print(*sys.modules, file=sys.stderr)"
ALWAYS_UNUSED = {"bokeh", "matplotlib", "pandas", "sklearn"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "unused"),
    [
        (["cluster"], {"sqlglot"}),
        (["profile"], {"sqlglot"}),
        (["baskets", "--form", "table", "--columns", "species,island"], {"sqlglot"}),
        (["filter", "--where", "year > 2007"], {"numba", "scipy"}),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_heavy_libraries_stay_out(words, unused, penguins_path, tmp_path):
    command = [sys.executable, "-c", RUN, words[0], penguins_path, *words[1:], "--quiet"]
    loaded = subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True).stderr.split()
    assert "pyarrow" in loaded
    assert not (ALWAYS_UNUSED | unused) & set(loaded)


def test_arrow_knows_pandas_objects_when_pandas_comes_late():
    script = (
        "from umbel.cli.without_pandas import put_off_pandas; put_off_pandas();"
        "import sys, pyarrow; pyarrow.array([1]); assert 'pandas' not in sys.modules;"
        "import pandas; print(pyarrow.array(pandas.Series([1, None], dtype=float)).null_count)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "1"
