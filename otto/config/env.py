"""Reads and edits Otto's own .env file, and works out which variables and values are secrets."""

import io
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Self

from dotenv.parser import parse_stream

from otto.config.endpoints import VENDORS, variable_name
from otto.config.files import BOM, config_error, read_text, read_verbatim, write_private
from otto.config.home import Home
from otto.config.normalize import trim
from otto.config.settings import Settings
from otto.core.errors import ConfigError
from otto.core.lazy_regex import lazy_compile
from otto.core.text import one_line, well_formed
from otto.masking.known_secrets import KnownSecrets, SecretSource, SecretValues
from otto.masking.variables import holds_credential, is_distinctive, secrets_in_variables

_VARIABLE_NAME = lazy_compile(r"[A-Za-z0-9_.-]+")
_COMMENTED_OUT = lazy_compile(r"^[ \t]*#[# \t]*(?:export[ \t]+)?(\w+)[ \t]*=[ \t]*(\S+)", re.MULTILINE)
# How Otto escapes a value that it writes in double quotes.
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r"})
_SECRET_ENDINGS = ("_KEY", "_TOKEN", "_SECRET")
# Otto has no built-in endpoint for these, but still treats their `<NAME>_API_KEY` as a model's key.
_OTHER_VENDORS = (
    "azure-openai", "cerebras", "cohere", "dashscope", "deepinfra", "deepseek", "fireworks", "groq",
    "mistral", "moonshot", "ollama", "openrouter", "perplexity", "sambanova", "together", "xai",
)  # fmt: skip


@dataclass(frozen=True)
class Secrets:
    """The variables and values that Otto hides from commands and from models."""

    # The variables that hold Otto's own keys. No command gets them.
    names: frozenset[str]
    # Every variable of the process that holds a credential, whoever it is for.
    credentials: frozenset[str]
    # The secrets that the user gave to Otto itself.
    own_values: frozenset[str] = field(repr=False)
    # Every value that is masked.
    values: SecretValues = field(repr=False)


@dataclass(frozen=True, repr=False)
class EnvFile:
    """The content of Otto's .env. `saved` has its variables, with their names in upper case."""

    text: str
    saved: dict[str, str]

    @classmethod
    def read(cls, home: Home) -> Self:
        text = read_text(home.env_file)
        return cls(text, _parse_variables(home.env_file, text))

    def merged_with(self, environ: Mapping[str, str]) -> dict[str, str]:
        """The file's variables, overridden by the environment's. An empty variable overrides nothing."""
        saved = self.saved
        return saved | {name: value for name, value in environ.items() if value.strip() or name not in saved}

    def secrets(
        self, environ: Mapping[str, str], endpoints: Iterable[str], project: SecretSource | None = None
    ) -> Secrets:
        """The secrets in this file and in the environment. `endpoints` has the custom endpoints' names."""
        # `cat` shows a key that is overridden or commented out, and that key may still work.
        in_file = [*self.saved.items(), *_COMMENTED_OUT.findall(self.text)]
        variables = [*in_file, *environ.items()]
        key_names = _model_key_variables(endpoints)
        keys = _maskable(value for name, value in variables if name.upper() in key_names)
        # The same key may be exported under another name too.
        key_names |= {
            name for name, value in environ.items() if name.upper() in key_names or trim(value) in keys
        }
        own_values = keys | _maskable(
            value for name, value in in_file if name.upper().endswith(_SECRET_ENDINGS)
        )
        credentials = frozenset(
            name
            for name, value in environ.items()
            if name in key_names or holds_credential(name, trim(value))
        )
        as_written_in_file = {value.translate(_ESCAPES) for value in own_values}
        known = secrets_in_variables((name, trim(value)) for name, value in variables)
        known |= KnownSecrets.from_values(own_values | as_written_in_file)
        return Secrets(
            names=frozenset(key_names),
            credentials=credentials,
            own_values=frozenset(own_values),
            values=SecretValues(known, project),
        )


def read_env(home: Home, environ: Mapping[str, str]) -> dict[str, str]:
    """The environment, merged with Otto's .env."""
    return EnvFile.read(home).merged_with(environ)


def save_variable(home: Home, name: str, value: str) -> None:
    """Set one variable in Otto's .env, and change nothing else. A file with a mistake is left alone."""
    path = home.env_file
    if not _VARIABLE_NAME.fullmatch(name):
        raise ConfigError(f"`{one_line(name, 60)}` can't name a variable. Use letters, digits and _.")
    if "\0" in value or value != well_formed(value):
        raise ConfigError(f"The value for {name} is not text. Copy it again.")
    text = read_verbatim(path)
    _parse_variables(path, text)
    newline = "\r\n" if "\r\n" in text else "\n"
    written = value if re.fullmatch(r"[\w.:/@+-]*", value) else f'"{value.translate(_ESCAPES)}"'
    bom = BOM if text.startswith(BOM) else ""
    write_private(path, bom + _with_assignment(text.removeprefix(BOM), name, written, newline))


def _with_assignment(text: str, name: str, written: str, newline: str) -> str:
    """Replace the first line that sets `name` and drop any others, or else add a line at the end."""
    assignment = f"{name}={written}{newline}"
    pieces = []
    is_replaced = False
    for binding in parse_stream(io.StringIO(text)):
        source = binding.original.string
        if (binding.key or "").upper() != name.upper():
            pieces.append(source)
        elif not is_replaced:
            # The blank lines above it, and `export`, are kept.
            prefix = re.match(r"\s*(?:export[ \t]+)?", source)
            pieces.append(prefix[0] + assignment if prefix else assignment)
            is_replaced = True
    if not is_replaced:
        if text and not text.endswith(("\n", "\r")):
            pieces.append(newline)
        pieces.append(assignment)
    return "".join(pieces)


def load_secrets(home: Home, environ: Mapping[str, str], endpoints: Iterable[str]) -> Secrets:
    return EnvFile.read(home).secrets(environ, endpoints)


def _model_key_variables(endpoints: Iterable[str]) -> set[str]:
    """Every variable that may hold a model vendor's key, or the token of Otto's own server."""
    return {
        *(name for vendor in VENDORS.values() for name in vendor.key_variables),
        *(variable_name(endpoint, "API_KEY") for endpoint in (*_OTHER_VENDORS, *endpoints)),
        "ANTHROPIC_AUTH_TOKEN",
        "OTTO_SERVE_TOKEN",
    }


def _maskable(values: Iterable[str]) -> set[str]:
    return set(filter(is_distinctive, map(trim, values)))


def _parse_variables(path: Path, text: str) -> dict[str, str]:
    values: dict[str, str] = {}
    lines: dict[str, int] = {}
    for key, value, (source, line), failed in parse_stream(io.StringIO(text.removeprefix(BOM))):
        # The parser gives the line at which the blank lines above the variable begin.
        line += source.removesuffix(source.lstrip()).count("\n")
        if key is None and not failed:
            continue
        if key is None or value is None or not _VARIABLE_NAME.fullmatch(key):
            raise config_error(
                path, line, "this is not NAME=value. Write it that way, closing any quote, or remove it."
            )
        name = key.upper()
        if intended := _misspelt_setting(name):
            raise config_error(path, line, f"unknown setting `{name}`. Did you mean `{intended}`?")
        if value and values.get(name) and values[name] != value:
            raise config_error(path, line, f"{name} is set twice, here and on line {lines[name]}. Keep one.")
        if not values.get(name):
            values[name] = value
            lines[name] = line
    return values


def _misspelt_setting(name: str) -> str | None:
    """If `name` looks like a misspelling of a setting's variable, the correct name. Otherwise None."""
    if not name.startswith("OTTO_"):
        return None
    from difflib import get_close_matches

    settings = [setting.name.upper() for setting in fields(Settings)]
    close = get_close_matches(name.removeprefix("OTTO_")[:80], settings, n=1, cutoff=0.8)
    if not close or f"OTTO_{close[0]}" == name:
        return None
    return f"OTTO_{close[0]}"
