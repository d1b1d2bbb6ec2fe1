"""Saving the theme changes nothing else in config.toml."""

import pytest

from otto.config.home import Home
from otto.config.settings import load_settings, save_theme
from otto.core.errors import ConfigError

NORD = 'theme = "nord"'
INTERLEAVED_TABLES = "[[hooks]]\na = 1\n[mcp.a]\nb = 1\n[[hooks]]\na = 2\n"
SERVER = '[mcp.a]\ntheme = "x"\n'


@pytest.fixture
def home(tmp_path):
    return Home.locate({"OTTO_HOME": str(tmp_path)})


@pytest.mark.parametrize("as_saved_by_editor", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("# mine\n  Theme='dracula'  # why\n\nmax_cost = 2", '# mine\n  Theme="nord"  # why\n\nmax_cost = 2'),
        ('# theme = "a"\nmax_cost = 2', f'# theme = "a"\nmax_cost = 2\n{NORD}\n'),
        (f"max_cost = 2\n\n# A server\n{SERVER}", f"max_cost = 2\n{NORD}\n\n# A server\n{SERVER}"),
        (SERVER, f"{NORD}\n{SERVER}"),
        ("mcp.a.b = '''\ntheme = 'x'\n'''\ntheme = 'y'\n", f"mcp.a.b = '''\ntheme = 'x'\n'''\n{NORD}\n"),
        ("mcp.a.b = '''\n[x]\n'''\n", f"mcp.a.b = '''\n[x]\n'''\n{NORD}\n"),
        (INTERLEAVED_TABLES, f"{NORD}\n{INTERLEAVED_TABLES}"),
        ("mcp.a.b = 1\ntheme = 'y'\nmcp.a.c = 2\n", f"mcp.a.b = 1\n{NORD}\nmcp.a.c = 2\n"),
    ],
)
def test_saving_a_theme_changes_nothing_else(home, as_saved_by_editor, before, after):
    home.config_file.write_bytes(as_saved_by_editor(before).encode())
    save_theme(home, "Nord")
    assert home.config_file.read_bytes() == as_saved_by_editor(after).encode()
    assert load_settings(home, {}).theme == "nord"


def test_saving_a_theme_makes_the_file(home):
    save_theme(home, "nord")
    assert home.config_file.read_text() == f"{NORD}\n"


@pytest.mark.parametrize(
    "data", [b"theme = ", b"them = 'a'", b"theme = 3", b"max_cost = -1", b"version = 2", "a".encode("utf-16")]
)
def test_a_broken_file_is_left_alone(home, data):
    home.config_file.write_bytes(data)
    with pytest.raises(ConfigError, match="line 1"):
        save_theme(home, "nord")
    assert home.config_file.read_bytes() == data


def test_a_name_cannot_add_a_setting(home):
    with pytest.raises(ConfigError, match="not a theme"):
        save_theme(home, 'a"\npermissions = "full')
    assert not home.config_file.exists()
