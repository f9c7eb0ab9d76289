"""Published files read rightly with no options."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.real import DATA
from umbel.tables.read_options import ReadOptions
from umbel.tables.sources import open_table

pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="the real data sets are not here")

SEMICOLONS, NO_HEADER = {"sep": ";"}, {"header": None}
BERKA = {"account": (4500, 4), "client": (5369, 3), "disp": (5369, 4), "loan": (682, 7), "order": (6471, 6)}
BERKA |= {"card": (892, 4), "district": (77, 16), "trans_part": (49_102, 10)}
MFEAT = {"fac": 216, "fou": 76, "kar": 64, "mor": 6, "pix": 240, "zer": 47}
# The published shape, and what pandas must be told to read the file.
FILES = {
    "airpassengers/*.csv": ((144, 2), {}),
    "all_countries/*.csv": ((217, 29), {}),
    "bbc_news/*.gz": ((2225, 4), {"dtype": str}),
    **{f"berka/{name}.asc*": (shape, SEMICOLONS) for name, shape in BERKA.items()},
    "blogdata/blogdata.txt": ((99, 707), {"sep": "\t"}),
    "california_housing/*.gz": ((20_640, 10), {}),
    "credit_australian/*.dat": ((690, 15), NO_HEADER | {"sep": " "}),
    "credit_japanese/crx.data": ((690, 16), NO_HEADER | {"dtype": {13: str}}),
    "faithful/*.csv": ((272, 2), {}),
    "feeds_nyt/labels.csv": ((33, 2), {}),
    "groceries/groceries.csv": ((9835, 32), {"names": range(32), "dtype": str}),
    "groceries/item_hierarchy.csv": ((169, 3), {}),
    "marketing_campaign/*.csv": ((2240, 29), SEMICOLONS),
    **{f"mfeat/mfeat-{view}.csv.gz": ((2000, columns + 1), {}) for view, columns in MFEAT.items()},
    "nutrimouse/diet.csv": ((40, 1), {}),
    "nutrimouse/gene.csv": ((40, 120), {}),
    "nutrimouse/genotype.csv": ((40, 1), {}),
    "nutrimouse/lipid.csv": ((40, 21), {}),
    "oasis/*.csv": ((436, 12), {}),
    "penguins/penguins.csv": ((344, 8), {}),
    "penguins/penguins-raw.csv": ((344, 17), {}),
    "pima/*.csv": ((768, 9), NO_HEADER),
    "wholesale/*.csv": ((440, 8), {}),
    "worldbank_trade/API*.csv": ((266, 69), {"skiprows": 4}),
    "worldbank_trade/Metadata_Country*.csv": ((265, 5), {}),
    "worldbank_trade/Metadata_Indicator*.csv": ((1, 4), {}),
}


@pytest.mark.parametrize("pattern", FILES)
def test_shape_and_numbers(pattern):
    shape, options = FILES[pattern]
    [path] = DATA.glob(pattern)
    table = open_table(path, ReadOptions())
    assert (len(table), len(table.columns)) == shape
    frame = pd.read_csv(path, na_values="?", low_memory=False, **options)
    for column, (_, expected) in zip(table.columns, frame.items(), strict=False):
        assert not column.doubt
        if expected.dtype.kind in "if" and expected.notna().any():
            assert column.is_number, column.name
            assert np.allclose(column.numbers, expected, rtol=1e-12, atol=0, equal_nan=True), column.name
        else:
            assert not column.is_number, column.name
