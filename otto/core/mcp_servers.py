"""The configuration of one MCP server: how to start it or reach it."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from otto.core.errors import ConfigError
from otto.core.lazy_regex import lazy_compile

DEFAULT_CALL_SECONDS = 120.0

# This matches `${NAME}`, `${env:NAME}` or `${NAME:-default}`.
_VARIABLE = lazy_compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")


@dataclass(frozen=True)
class McpServerConfig:
    """An MCP server, with either a `command` or a `url`. A call to it may take `timeout` seconds."""

    name: str
    command: str = ""
    args: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    cwd: str = ""
    url: str = ""
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    timeout: float = DEFAULT_CALL_SECONDS

    def expand_variables(self, environ: Mapping[str, str]) -> "McpServerConfig":
        """A copy with each `${NAME}` replaced by its value. Raises `ConfigError` if one is not set."""

        def expand(text: str) -> str:
            return _VARIABLE.sub(variable_value, text)

        def variable_value(match: re.Match[str]) -> str:
            name, default = match.groups()
            if not environ.get(name) and default is None:
                raise ConfigError(f"It needs {name}, which is not set. Set it, or put it in Otto's .env.")
            return environ.get(name) or default

        return replace(
            self,
            command=expand(self.command),
            args=tuple(map(expand, self.args)),
            env={name: expand(text) for name, text in self.env.items()},
            cwd=expand(self.cwd),
            url=expand(self.url),
            headers={name: expand(text) for name, text in self.headers.items()},
        )

    def __str__(self) -> str:
        """The whole configuration, as the user sees it before trusting it.

        The user's agreement is saved as a hash of this text, so a change to the format cancels it.
        """
        env = [f"{name}={shlex.quote(text)}" for name, text in self.env.items()]
        headers = [f"[{name}: {text}]" for name, text in self.headers.items()]
        parts = [self.url, *headers] if self.url else [*env, shlex.join([self.command, *self.args])]
        line = f"MCP server {self.name}: {' '.join(parts)}"
        return f"{line} (in {self.cwd})" if self.cwd else line
