from dataclasses import replace

import numpy as np
import pytest

from benchmarks.real import DATA
from umbel.tables.read_options import ReadOptions
from umbel.tables.sources import open_table
from umbel.tables.table import Geometry


@pytest.fixture
def table_of():
    """A table from columns, with shapes if there are any."""

    def table_of(columns, shapes=None, crs=None, geographic=None):
        table = open_table(columns, ReadOptions())
        return table if shapes is None else replace(table, geometry=Geometry(np.array(shapes, object), crs, geographic))

    return table_of


@pytest.fixture
def real():
    def real(name):
        if not (DATA / name).exists():
            pytest.skip("The public tables are absent.")
        return open_table(DATA / name, ReadOptions())

    return real
