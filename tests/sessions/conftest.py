"""A session store in a temporary home."""

import pytest

from tests.sessions.helpers import open_store


@pytest.fixture
def store(tmp_path):
    with open_store(tmp_path) as opened:
        yield opened
