from pathlib import Path

import pytest

import umbel


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("UMBEL_CACHE", str(tmp_path / ".cache"))


@pytest.fixture(scope="session")
def feeds():
    return Path(__file__).parents[2] / "examples" / "feeds"


@pytest.fixture(scope="session")
def feed_clusters(feeds):
    return umbel.texts(feeds)
