import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

import umbel
from benchmarks.real import DATA
from benchmarks.servers import postgresql_programs, temporary_postgresql
from tests.programs import require

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


@pytest.fixture(scope="session")
def penguins_path():
    return Path(__file__).parents[1] / "examples" / "penguins.csv"


@pytest.fixture
def penguins(penguins_path):
    return pd.read_csv(penguins_path)


@pytest.fixture(scope="session")
def penguin_clusters(penguins_path):
    return umbel.cluster(penguins_path, ignore="species")


@pytest.fixture
def public_data():
    if not DATA.is_dir():
        pytest.skip("the public data sets are not here")
    return DATA


@pytest.fixture
def blobs():
    """Three plain clusters of 250, 200 and 150 rows, and their numbers."""
    labels = np.repeat([1, 2, 3], [250, 200, 150])
    centres = np.array([[0, 0, 0], [8, 8, 0], [0, 8, 8]])
    values = centres[labels - 1] + np.random.default_rng(0).standard_normal((600, 3))
    return pd.DataFrame(values, columns=["a", "b", "c"]), labels


@pytest.fixture(scope="session")
def postgres():
    require(postgresql_programs(), "PostgreSQL")
    with temporary_postgresql() as cluster:
        yield cluster


@pytest.fixture(scope="module")
def browser():
    require(CHROMIUM, "Chromium")
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=flags)
