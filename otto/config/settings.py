"""The user's settings. config.toml overrides the defaults, and a variable `OTTO_<NAME>` overrides both."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal, NamedTuple

from otto.config.files import (
    BOM,
    config_error,
    read_text,
    read_verbatim,
    unknown_name_message,
    version_problem,
    write_private,
)
from otto.config.home import Home
from otto.config.toml_file import line_of, parse_toml, with_top_level_string
from otto.core.errors import ConfigError
from otto.core.text import one_line

VERSION = 1

# These tables of config.toml are not settings. `mcp_servers` and `hooks` read them.
_OTHER_TABLES = ("mcp", "hooks")

# A setting's metadata tells `otto.config.setting_validation` what is valid, beyond its type.
_ALLOWS_ZERO = {"allows_zero": True}
_IGNORES_CASE = {"ignores_case": True}
_FOLDER_LIST = {
    "items": {"pattern": r"^(/|~/|[A-Za-z]:[/\\])[^\x00]+$"},
    "description": 'a list of whole paths, such as ["~/.cache/bazel"]',
}
_PORT_LIST = {
    "items": {"ge": 1, "le": 65535},
    "description": "a list of ports from 1 to 65535, such as [5432]",
}
_VARIABLE_LIST = {
    "items": {"pattern": r"^[A-Za-z_*][\w.*-]*$"},
    "description": 'a list of names of variables, such as ["GITHUB_TOKEN", "AWS_*"]',
}
_EMBEDDER = {"pattern": r"^(local|off|[^:\s]+:\S.*)$", "description": "local, off or ENDPOINT:MODEL"}


@dataclass(frozen=True)
class Settings:
    """Every setting, with its default. A number must be finite and above 0, unless it allows zero."""

    max_model_calls: int = 120
    max_turn_seconds: float = 3600.0
    max_cost: float | None = None
    command_timeout: float = 120.0
    python_session: bool = True
    stall_seconds: float = 180.0
    retry_seconds: float = field(default=1.0, metadata=_ALLOWS_ZERO)
    permissions: Literal["plan", "ask", "auto", "full"] = field(default="auto", metadata=_IGNORES_CASE)
    sandbox: Literal["auto", "bubblewrap", "landlock", "seatbelt", "off"] = field(
        default="auto", metadata=_IGNORES_CASE
    )
    sandbox_caches: tuple[str, ...] = field(default=(), metadata=_FOLDER_LIST)
    host_ports: tuple[int, ...] = field(default=(), metadata=_PORT_LIST)
    pass_env: tuple[str, ...] = field(default=(), metadata=_VARIABLE_LIST)
    undo_megabytes: int = 2048
    output_dir: str = ""
    effort: Literal["auto", "low", "medium", "high", "xhigh", "max"] = field(
        default="auto", metadata=_IGNORES_CASE
    )
    temperature: float | None = field(default=None, metadata=_ALLOWS_ZERO)
    explore: bool = True
    outcomes: Literal["on", "read-only", "off"] = field(default="on", metadata=_IGNORES_CASE)
    lessons: Literal["on", "read-only", "off"] = field(default="on", metadata=_IGNORES_CASE)
    embedder: str = field(default="local", metadata=_EMBEDDER)
    theme: str = field(default="otto-dark", metadata=_IGNORES_CASE)
    notify: Literal["on", "bell", "off"] = field(default="on", metadata=_IGNORES_CASE)
    notify_seconds: float = field(default=20.0, metadata=_ALLOWS_ZERO)
    terminal_title: bool = True


class _RawSetting(NamedTuple):
    """A value that is not yet validated. `source` says where the user set it, for error messages."""

    value: object
    source: str


def load_settings(home: Home, environ: Mapping[str, str]) -> Settings:
    """The settings. Each source is validated alone, so that a variable can't hide a mistake in the file."""
    from_file = _validate(_read_file(home.config_file))
    from_environment = _validate(_read_environment(environ))
    return Settings(**(from_file | from_environment))


def peek_theme(home: Home, environ: Mapping[str, str]) -> str | None:
    """The theme, read without validation so that the screen can be drawn quickly at start-up.

    `load_settings` reports any mistake later.
    """
    try:
        theme = _read_environment(environ).get("theme") or _read_file(home.config_file).get("theme")
    except ConfigError:
        return None
    if theme is None or not isinstance(theme.value, str):
        return None
    return theme.value.strip().lower() or None


def save_theme(home: Home, name: str) -> None:
    """Set `theme` in config.toml, and change nothing else. Raises `ConfigError` if the file has a mistake."""
    path = home.config_file
    name = name.strip().lower()
    if not re.fullmatch(r"[\w-]+", name):
        raise ConfigError(f"'{one_line(name, 60)}' is not a theme's name. Use one such as otto-dark.")
    saved = _read_file(path)
    _validate(saved)
    if "theme" in saved and saved["theme"].value == name:
        return
    text = read_verbatim(path)
    bom = BOM if text.startswith(BOM) else ""
    write_private(path, bom + with_top_level_string(path, text.removeprefix(BOM), "theme", name))


def _read_environment(environ: Mapping[str, str]) -> dict[str, _RawSetting]:
    """The settings that environment variables give. An empty variable sets nothing."""
    found = {}
    for setting in fields(Settings):
        variable = f"OTTO_{setting.name.upper()}"
        if value := environ.get(variable, "").strip():
            found[setting.name] = _RawSetting(value, variable)
    return found


def _read_file(path: Path) -> dict[str, _RawSetting]:
    """The settings in config.toml. A name may be in any letter case, and have dashes for underscores."""
    text = read_text(path)
    if not text.strip():
        return {}
    known_names = [*(setting.name for setting in fields(Settings)), "version"]
    # The version is checked first, because a newer file may have settings that only look misspelt.
    items = sorted(parse_toml(path, text).items(), key=lambda item: item[0].lower() != "version")
    found: dict[str, _RawSetting] = {}
    for key, value in items:
        name = key.lower().replace("-", "_")
        if name in _OTHER_TABLES:
            continue
        line = line_of(key, text)
        if name not in known_names:
            if isinstance(value, dict) and not value.keys().isdisjoint(known_names):
                raise config_error(path, line, f"settings don't go in a table. Remove [{one_line(key, 60)}].")
            raise config_error(path, line, unknown_name_message("setting", key, known_names))
        if name in found:
            raise config_error(path, line, f"`{name}` is set twice. Keep one.")
        if name == "version" and (problem := version_problem(value, VERSION)):
            raise config_error(path, line, problem)
        found[name] = _RawSetting(value, f"{path}, line {line}: `{name}`")
    found.pop("version", None)
    return found


def _validate(raw: Mapping[str, _RawSetting]) -> dict[str, Any]:
    if not raw:
        return {}
    # This imports pydantic, which is slow, and most runs have nothing to validate.
    from otto.config.setting_validation import validate_setting

    return {
        setting.name: validate_setting(setting, raw[setting.name].value, raw[setting.name].source)
        for setting in fields(Settings)
        if setting.name in raw
    }
