"""A temporary home, and the ways in which editors save a text file."""

import pytest

from otto.config.home import Home


@pytest.fixture
def home(tmp_path):
    home = Home.locate({"OTTO_HOME": str(tmp_path / "home")})
    home.ensure()
    return home


@pytest.fixture(
    params=[
        pytest.param(lambda text: text, id="clean"),
        pytest.param(lambda text: "\ufeff" + text.replace("\n", "\r\n"), id="bom-and-crlf"),
        pytest.param(lambda text: text.replace("\n", "\r"), id="cr"),
        pytest.param(lambda text: "\n" + text.replace("\n", "  \n\n"), id="blank-lines"),
        pytest.param(str.rstrip, id="no-last-newline"),
    ]
)
def as_saved(request):
    """Turns text into the bytes that some editor would save."""
    return lambda text: request.param(text).encode()
