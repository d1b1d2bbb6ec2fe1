"""Otto's own .env file, and which values must be kept from the model."""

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
from otto.core.text import one_line, well_formed
from otto.masking.known_secrets import KnownSecrets, SecretSource, SecretValues
from otto.masking.variables import holds_credential, is_distinctive, secrets_in_variables

_NAME = re.compile(r"[A-Za-z0-9_.-]+")
_COMMENTED_OUT = re.compile(r"^[ \t]*#[# \t]*(?:export[ \t]+)?(\w+)[ \t]*=[ \t]*(\S+)", re.MULTILINE)
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r"})
_SECRET_ENDINGS = ("_KEY", "_TOKEN", "_SECRET")
_OTHER_VENDORS = (
    *("azure-openai", "cerebras", "cohere", "dashscope", "deepinfra", "deepseek", "fireworks", "groq"),
    *("mistral", "moonshot", "ollama", "openrouter", "perplexity", "sambanova", "together", "xai"),
)


@dataclass(frozen=True)
class Secrets:
    """What is kept from commands and from models.

    `names` are the variables with Otto's own keys, which no command gets. `credentials` are all the
    variables of the process that hold a credential. `own_values` are the secrets that were given to Otto
    itself. `values` are all that are masked.
    """

    names: frozenset[str]
    credentials: frozenset[str]
    own_values: frozenset[str] = field(repr=False)
    values: SecretValues = field(repr=False)


@dataclass(frozen=True, repr=False)
class EnvFile:
    """One reading of Otto's .env."""

    text: str
    saved: dict[str, str]

    @classmethod
    def read(cls, home: Home) -> Self:
        text = read_text(home.env_file)
        return cls(text, _parse(home.env_file, text))

    def merged_with(self, environ: Mapping[str, str]) -> dict[str, str]:
        """The process environment over the file. An empty variable overrides nothing."""
        saved = self.saved
        return saved | {name: value for name, value in environ.items() if value.strip() or name not in saved}

    def secrets(
        self, environ: Mapping[str, str], endpoints: Iterable[str], project: SecretSource | None = None
    ) -> Secrets:
        """What to keep from the model. `endpoints` names the custom ones."""
        # `cat` shows a key that is overridden or commented out, and it may still be live.
        saved = [*self.saved.items(), *_COMMENTED_OUT.findall(self.text)]
        names = {
            *(name for vendor in VENDORS.values() for name in vendor.key_variables),
            *(variable_name(endpoint, "API_KEY") for endpoint in (*_OTHER_VENDORS, *endpoints)),
            "ANTHROPIC_AUTH_TOKEN",
            "OTTO_SERVE_TOKEN",
        }
        keys = _real(value for name, value in (*saved, *environ.items()) if name.upper() in names)
        names |= {name for name, value in environ.items() if name.upper() in names or trim(value) in keys}
        values = keys | _real(value for name, value in saved if name.upper().endswith(_SECRET_ENDINGS))
        credentials = frozenset(
            name for name, value in environ.items() if name in names or holds_credential(name, trim(value))
        )
        variables = [(name, trim(value)) for name, value in (*saved, *environ.items())]
        known = secrets_in_variables(variables) | KnownSecrets.from_values(
            {*values, *(value.translate(_ESCAPES) for value in values)}
        )
        return Secrets(frozenset(names), credentials, frozenset(values), SecretValues(known, project))


def read_env(home: Home, environ: Mapping[str, str]) -> dict[str, str]:
    return EnvFile.read(home).merged_with(environ)


def save_variable(home: Home, name: str, value: str) -> None:
    path = home.env_file
    if not _NAME.fullmatch(name):
        raise ConfigError(f"`{one_line(name, 60)}` can't name a variable. Use letters, digits and _.")
    if "\0" in value or value != well_formed(value):
        raise ConfigError(f"The value for {name} is not text. Copy it again.")
    text = read_verbatim(path)
    _parse(path, text)
    newline = "\r\n" if "\r\n" in text else "\n"
    written = value if re.fullmatch(r"[\w.:/@+-]*", value) else f'"{value.translate(_ESCAPES)}"'
    pending = f"{name}={written}{newline}"
    kept = [BOM] if text.startswith(BOM) else []
    for binding in parse_stream(io.StringIO(text.removeprefix(BOM))):
        source = binding.original.string
        if (binding.key or "").upper() == name.upper():
            lead = re.match(r"\s*(?:export[ \t]+)?" if pending else "", source)
            source, pending = (lead[0] if lead else "") + pending, ""
        kept.append(source)
    if pending and text.removeprefix(BOM) and not text.endswith(("\n", "\r")):
        kept.append(newline)
    write_private(path, "".join(kept) + pending)


def load_secrets(home: Home, environ: Mapping[str, str], endpoints: Iterable[str]) -> Secrets:
    return EnvFile.read(home).secrets(environ, endpoints)


def _real(values: Iterable[str]) -> set[str]:
    return set(filter(is_distinctive, map(trim, values)))


def _parse(path: Path, text: str) -> dict[str, str]:
    values: dict[str, str] = {}
    lines: dict[str, int] = {}
    for key, value, (source, line), failed in parse_stream(io.StringIO(text.removeprefix(BOM))):
        # The parser counts a binding from the blank lines above it.
        line += source.removesuffix(source.lstrip()).count("\n")
        if key is None and not failed:
            continue
        if key is None or value is None or not _NAME.fullmatch(key):
            raise config_error(
                path, line, "this is not NAME=value. Write it that way, closing any quote, or remove it."
            )
        name = key.upper()
        if meant := _misspelt_setting(name):
            raise config_error(path, line, f"unknown setting `{name}`. Did you mean `{meant}`?")
        if value and values.get(name) and values[name] != value:
            raise config_error(path, line, f"{name} is set twice, here and on line {lines[name]}. Keep one.")
        if not values.get(name):
            values[name], lines[name] = value, line
    return values


def _misspelt_setting(name: str) -> str | None:
    if not name.startswith("OTTO_"):
        return None
    from difflib import get_close_matches

    settings = [setting.name.upper() for setting in fields(Settings)]
    close = get_close_matches(name.removeprefix("OTTO_")[:80], settings, n=1, cutoff=0.8)
    return f"OTTO_{close[0]}" if close and f"OTTO_{close[0]}" != name else None
