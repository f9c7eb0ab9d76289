"""Programs that some tests need."""

import os

import pytest


def require(found, what):
    """Without it the test skips, but in CI it fails."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")
    return found
