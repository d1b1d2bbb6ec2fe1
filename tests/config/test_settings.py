"""Reading settings from config.toml and from the environment."""

import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import pytest

from otto.config.settings import Settings, load_settings, peek_theme
from otto.core.errors import ConfigError

ROOT = Path(__file__).parents[2]


def test_a_missing_or_empty_file_gives_the_defaults(home):
    assert load_settings(home, {}) == Settings()
    home.config_file.write_bytes(b"\xef\xbb\xbf\r\n")
    assert load_settings(home, {}) == Settings()


def test_the_file_reads_the_same_however_it_was_saved(home, as_saved):
    text = 'version = 1\nMax-Model-Calls = 7\npermissions = "FULL"\nretry_seconds = 0\nTHEME = "Nord"\n'
    home.config_file.write_bytes(as_saved(text))
    expected = Settings(max_model_calls=7, permissions="full", retry_seconds=0, theme="nord")
    assert load_settings(home, {}) == expected
    assert peek_theme(home, {}) == "nord"


def test_a_variable_overrides_the_file_unless_it_is_empty(home):
    home.config_file.write_text('max_model_calls = 7\ncommand_timeout = 9\ntheme = "a"')
    environ = {"OTTO_MAX_MODEL_CALLS": " 3 ", "OTTO_COMMAND_TIMEOUT": "", "OTTO_THEME": "b"}
    assert load_settings(home, environ) == Settings(max_model_calls=3, command_timeout=9, theme="b")
    assert peek_theme(home, environ) == "b"


@pytest.mark.parametrize("given", ["[5432, 80]", '"5432, 80"', '["5432", "80"]'])
def test_a_list_reads_alike_from_the_file_and_a_variable(home, given):
    home.config_file.write_text(f'host_ports = {given}\nsandbox_caches = "~/.cache/a"')
    assert load_settings(home, {}) == Settings(host_ports=(5432, 80), sandbox_caches=("~/.cache/a",))
    assert load_settings(home, {"OTTO_HOST_PORTS": "[1, 2]"}).host_ports == (1, 2)


@pytest.mark.parametrize(
    "line", ["host_ports = [0]", "host_ports = [true]", 'host_ports = "db"', 'sandbox_caches = ["build"]']
)
def test_a_mistake_in_a_list_shows_a_good_one(home, line):
    home.config_file.write_text(line)
    with pytest.raises(ConfigError, match=r"line 1: .* must be a list of .* such as \["):
        load_settings(home, {})


def test_only_the_given_environment_counts(home, monkeypatch):
    for name in ("OTTO_MAX_MODEL_CALLS", "MAX_MODEL_CALLS", "THEME"):
        monkeypatch.setenv(name, "9")
    assert load_settings(home, {"OTTO_THEME": "a"}) == Settings(theme="a")


@pytest.mark.parametrize(
    ("line", "says"),
    [
        ("max_model_calls = true", "whole number above 0, not true"),
        ("max_model_calls = 1.5", "whole number above 0, not 1.5"),
        ("max_model_calls = 0", "above 0"),
        ("command_timeout = true", "a number above 0"),
        ("command_timeout = inf", "not inf"),
        ("command_timeout = nan", "not nan"),
        ("retry_seconds = -1", "from 0 up"),
        ('permissions = "yolo"', "one of plan, ask, auto, full"),
        ("theme = 3", "must be text"),
        ('theme = " "', "must be text"),
        ("max_model_call = 3", "Did you mean `max_model_calls`"),
        ("zzz = 3", "Use one of: max_model_calls"),
        ("[otto]\ntheme = 'a'", "Remove [otto]"),
        ("stall_seconds = 6", "set twice"),
        ("STALL_SECONDS = 6", "set twice"),
        ('theme = "no', "not valid TOML"),
        ("theme =", "not valid TOML"),
        ("theme = nord", "straight quotes"),
        ("version = 2\nfuture = 1", "Upgrade Otto"),
        ("version = true", "whole number"),
    ],
)
def test_a_mistake_is_named_with_its_line_even_when_overridden(home, line, says):
    home.config_file.write_text(f"stall_seconds = 5\n\n{line}")
    with pytest.raises(ConfigError) as caught:
        load_settings(home, {"OTTO_MAX_MODEL_CALLS": "3"})
    assert str(caught.value).startswith(f"{home.config_file}, line 3: ")
    assert says in str(caught.value)
    assert peek_theme(home, {}) is None


@pytest.mark.parametrize("value", ["many", "true", "-1", "nan", "1,5"])
def test_a_bad_variable_is_named(home, value):
    with pytest.raises(ConfigError, match=f'^OTTO_COMMAND_TIMEOUT must be a number above 0, not "{value}"'):
        load_settings(home, {"OTTO_COMMAND_TIMEOUT": value})


def test_nothing_heavy_is_imported_when_there_is_nothing_to_read(home):
    code = (
        "import sys; from otto.config import settings as s;"
        "home = s.Home.locate({'OTTO_HOME': sys.argv[1]});"
        "s.peek_theme(home, {'OTTO_THEME': 'a'}); s.peek_theme(home, {}); s.load_settings(home, {});"
        "print({'pydantic', 'dotenv', 'tomllib', 'tomlkit'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, home.path], cwd=ROOT).strip() == b"set()"


def test_the_manual_lists_every_setting():
    manual = (ROOT / "docs" / "reference" / "settings.md").read_text(encoding="utf-8")
    assert [setting.name for setting in fields(Settings) if f"`{setting.name}`" not in manual] == []
