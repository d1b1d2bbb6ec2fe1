"""Settings: the defaults, then config.toml, then OTTO_<NAME>."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import Field, dataclass, field, fields
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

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
from otto.config.toml_file import line_of, parse_toml
from otto.core.errors import ConfigError
from otto.core.text import one_line

VERSION = 1

_READ_ELSEWHERE = ("mcp", "hooks")
_NUMBERS = (int, float, float | None)
_FOLDERS = 'a list of whole paths, such as ["~/.cache/bazel"]'
_PORTS = "a list of ports from 1 to 65535, such as [5432]"
_VARIABLES = 'a list of names of variables, such as ["GITHUB_TOKEN", "AWS_*"]'
_THEME = r"""(?im)^([ \t]*["']?theme["']?[ \t]*=[ \t]*)(\"{3}[^"]*\"{3}|'{3}[^']*'{3}|"[^"\n]*"|'[^'\n]*')"""


@dataclass(frozen=True)
class Settings:
    """A number is finite and above 0, unless marked `zero`. Text marked `word` ignores letter case."""

    max_model_calls: int = 120
    max_turn_seconds: float = 3600.0
    max_cost: float | None = None
    command_timeout: float = 120.0
    python_session: bool = True
    stall_seconds: float = 180.0
    retry_seconds: float = field(default=1.0, metadata={"zero": True})
    permissions: Literal["plan", "ask", "auto", "full"] = field(default="auto", metadata={"word": True})
    sandbox: Literal["auto", "bubblewrap", "landlock", "seatbelt", "off"] = field(
        default="auto", metadata={"word": True}
    )
    sandbox_caches: tuple[str, ...] = field(
        default=(), metadata={"each": {"pattern": r"^(/|~/|[A-Za-z]:[/\\])[^\x00]+$"}, "expected": _FOLDERS}
    )
    host_ports: tuple[int, ...] = field(
        default=(), metadata={"each": {"ge": 1, "le": 65535}, "expected": _PORTS}
    )
    pass_env: tuple[str, ...] = field(
        default=(), metadata={"each": {"pattern": r"^[A-Za-z_*][\w.*-]*$"}, "expected": _VARIABLES}
    )
    undo_megabytes: int = 2048
    output_dir: str = ""
    effort: Literal["auto", "low", "medium", "high", "xhigh", "max"] = field(
        default="auto", metadata={"word": True}
    )
    temperature: float | None = field(default=None, metadata={"zero": True})
    explore: bool = True
    outcomes: Literal["on", "read-only", "off"] = field(default="on", metadata={"word": True})
    lessons: Literal["on", "read-only", "off"] = field(default="on", metadata={"word": True})
    embedder: str = field(
        default="local",
        metadata={"pattern": r"^(local|off|[^:\s]+:\S.*)$", "expected": "local, off or ENDPOINT:MODEL"},
    )
    theme: str = field(default="otto-dark", metadata={"word": True})
    notify: Literal["on", "bell", "off"] = field(default="on", metadata={"word": True})
    notify_seconds: float = field(default=20.0, metadata={"zero": True})
    terminal_title: bool = True


@dataclass(frozen=True)
class _Given:
    """A value, and the words that tell a person where they set it."""

    value: object
    where: str


def load_settings(home: Home, environ: Mapping[str, str]) -> Settings:
    # Each source is checked alone, so that an override can't hide a mistake in the file.
    return Settings(**_validate(_from_file(home.config_file)) | _validate(_from_environment(environ)))


def peek_theme(home: Home, environ: Mapping[str, str]) -> str | None:
    """The theme, cheaply enough for the first frame. Mistakes are left for `load_settings` to report."""
    try:
        given = _from_environment(environ).get("theme") or _from_file(home.config_file).get("theme")
    except ConfigError:
        return None
    return (given.value.strip().lower() or None) if given and isinstance(given.value, str) else None


def save_theme(home: Home, name: str) -> None:
    """Change that one value in config.toml. A file with a mistake raises `ConfigError` and is left alone."""
    path = home.config_file
    if not re.fullmatch(r"[\w-]+", name := name.strip().lower()):
        raise ConfigError(f"'{one_line(name, 60)}' is not a theme's name. Use one such as otto-dark.")
    _validate(given := _from_file(path))
    if "theme" in given and given["theme"].value == name:
        return
    whole = read_verbatim(path)
    text = whole.removeprefix(BOM)
    before = parse_toml(path, text)
    key = next((key for key in before if key.lower() == "theme"), "theme")
    # A line that looks like the setting may be in a table or a long string, so the parser decides.
    for edited in _with_theme(text, name, key in before):
        with suppress(ConfigError):
            if _same(parse_toml(path, edited), before | {key: name}):
                write_private(path, BOM * whole.startswith(BOM) + edited)
                return
    raise config_error(
        path, line_of(key, text), f'`theme` must be one word in quotes. Write theme = "{name}"'
    )


def _with_theme(text: str, name: str, is_set: bool) -> Iterator[str]:
    if is_set:
        for found in islice(re.finditer(_THEME, text), 20):
            yield f'{text[: found.end(1)]}"{name}"{text[found.end() :]}'
        return
    end = "\r\n" if "\r\n" in text else "\n"
    line = f'theme = "{name}"{end}'
    table = re.search(r"(?m)^[ \t]*\[", text)
    above = text[: table.start()].splitlines(keepends=True) if table else [text]
    # The comments right above a table are about that table.
    while table and above and above[-1].lstrip().startswith("#"):
        above.pop()
    while table and above and not above[-1].strip():
        above.pop()
    head = "".join(above)
    yield head + end * (head[-1:] not in ("", "\n")) + line + text[len(head) :]
    yield line + text


def _same(one: dict[str, Any], other: dict[str, Any]) -> bool:
    """By their text, since nan is not equal to itself."""
    return repr(sorted(one.items())) == repr(sorted(other.items()))


def _from_environment(environ: Mapping[str, str]) -> dict[str, _Given]:
    variables = {setting.name: f"OTTO_{setting.name.upper()}" for setting in fields(Settings)}
    return {
        name: _Given(value, variable)
        for name, variable in variables.items()
        if (value := environ.get(variable, "").strip())
    }


def _from_file(path: Path) -> dict[str, _Given]:
    text = read_text(path)
    if not text.strip():
        return {}
    names = [*(setting.name for setting in fields(Settings)), "version"]
    # The version comes first: a newer file may hold settings that only look misspelt.
    items = sorted(parse_toml(path, text).items(), key=lambda item: item[0].lower() != "version")
    found: dict[str, _Given] = {}
    for key, value in items:
        name, line = key.lower().replace("-", "_"), line_of(key, text)
        if name in _READ_ELSEWHERE:
            continue
        if name not in names:
            if isinstance(value, dict) and not value.keys().isdisjoint(names):
                raise config_error(path, line, f"settings don't go in a table. Remove [{one_line(key, 60)}].")
            raise config_error(path, line, unknown_name_message("setting", key, names))
        if name in found:
            raise config_error(path, line, f"`{name}` is set twice. Keep one.")
        if name == "version" and (fault := version_problem(value, VERSION)):
            raise config_error(path, line, fault)
        found[name] = _Given(value, f"{path}, line {line}: `{name}`")
    found.pop("version", None)
    return found


def _validate(given: Mapping[str, _Given]) -> dict[str, Any]:
    if not given:
        return {}
    # Imported this late because it costs 0.3 s, and most runs have nothing to validate.
    import pydantic
    from pydantic_settings import BaseSettings, PydanticBaseSettingsSource

    class ArgumentsOnly(BaseSettings):
        @classmethod
        def settings_customise_sources(
            cls,
            settings_cls: type[BaseSettings],
            init_settings: PydanticBaseSettingsSource,
            *_others: Any,
            **_named: Any,
        ) -> tuple[PydanticBaseSettingsSource, ...]:
            return (init_settings,)

    settings = {setting.name: setting for setting in fields(Settings) if setting.name in given}
    rules: dict[str, Any] = {name: (s.type, pydantic.Field(**_bounds(s))) for name, s in settings.items()}
    for name, setting in settings.items():
        if each := setting.metadata.get("each"):
            item: Any = Annotated[get_args(setting.type)[0], pydantic.Field(**each)]
            rules[name] = (tuple[item, ...], ...)
    model = pydantic.create_model("Settings", __base__=ArgumentsOnly, **rules)
    try:
        return model(**{name: _tidy(given[name].value, s) for name, s in settings.items()}).model_dump()
    except pydantic.ValidationError as error:
        setting = settings[str(error.errors()[0]["loc"][0])]
        value = given[setting.name].value
        default = "none" if setting.default in (None, ()) else str(setting.default).lower()
        shown = f'"{value}"' if isinstance(value, str) else str(value).lower()
        raise ConfigError(
            f"{given[setting.name].where} must be {_expected(setting)}, not {one_line(shown, 60)}. "
            f"Change it, or remove it to use the default, {default}."
        ) from None


def _bounds(setting: Field[Any]) -> dict[str, Any]:
    if setting.type in _NUMBERS:
        bound = {"ge" if setting.metadata.get("zero") else "gt": 0}
        return bound | ({"allow_inf_nan": False} if setting.type is not int else {})
    return {"min_length": 1, "pattern": setting.metadata.get("pattern")} if setting.type is str else {}


def _tidy(value: object, setting: Field[Any]) -> Any:
    if "each" in setting.metadata:
        # In a variable, commas part the items.
        items = (
            [i.strip() for i in value.strip("[]").split(",") if i.strip()]
            if isinstance(value, str)
            else value
        )
        return [None if isinstance(i, bool) else i for i in (items if isinstance(items, list) else [items])]
    # pydantic would read true as 1.
    if isinstance(value, bool) and setting.type is not bool:
        return ()
    if isinstance(value, str) and setting.name == "embedder":
        # Only a model's own name keeps its letter case.
        endpoint, colon, model = value.partition(":")
        return endpoint.strip().lower() + colon + model.strip()
    return value.strip().lower() if isinstance(value, str) and setting.metadata.get("word") else value


def _expected(setting: Field[Any]) -> str:
    if setting.type in _NUMBERS:
        kind = "a whole number" if setting.type is int else "a number"
        return f"{kind} from 0 up" if setting.metadata.get("zero") else f"{kind} above 0"
    if "each" not in setting.metadata and (choices := get_args(setting.type)):
        return "one of " + ", ".join(choices)
    return "true or false" if setting.type is bool else str(setting.metadata.get("expected", "text"))
