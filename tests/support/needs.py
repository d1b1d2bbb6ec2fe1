"""Programs and data that some tests need. Where one is missing the test skips, but in CI it fails."""

import os
import shutil
from pathlib import Path

import pytest

# In CI nothing skips, and seeded runs are full length.
THOROUGH = bool(os.environ.get("OTTO_TEST_REQUIRE_ALL"))


def missing(reason):
    if THOROUGH:
        pytest.fail(reason)
    pytest.skip(reason)


def program(name):
    return shutil.which(name) or missing(f"{name} is not installed")


def variable(name):
    return os.environ.get(name) or missing(f"{name} is not set")


def shared_data(name):
    """Other people's data, which is not in the repository. Without it these tests skip, in CI too."""
    folder = os.environ.get("OTTO_TEST_DATA")
    if not folder:
        pytest.skip("OTTO_TEST_DATA is not set")
    if not (Path(folder) / name).exists():
        missing(f"OTTO_TEST_DATA does not name a folder that holds {name}")
    return Path(folder) / name
