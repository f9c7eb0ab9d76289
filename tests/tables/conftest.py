from pathlib import Path

import pandas as pd
import pytest

from umbel.tables.read_options import ReadOptions
from umbel.tables.sources import open_table

PENGUINS = Path(__file__).parents[2] / "examples" / "penguins.csv"


@pytest.fixture
def read(tmp_path):
    """Open text or bytes as a file with no telling name."""

    def read(content, **options):
        path = tmp_path / "input"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return open_table(path, ReadOptions(**options))

    return read


@pytest.fixture
def values():
    return lambda table: {column.name: column.values.to_pylist() for column in table.columns}


@pytest.fixture
def penguins():
    return pd.read_csv(PENGUINS)


@pytest.fixture
def penguin_values(penguins):
    """The penguins as pandas reads them, in the form that `values` gives."""
    return {name: [None if pd.isna(cell) else cell for cell in column] for name, column in penguins.items()}
