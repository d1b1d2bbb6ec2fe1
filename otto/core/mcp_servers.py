"""How to reach an MCP server."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from otto.core.errors import ConfigError

DEFAULT_CALL_SECONDS = 120.0

_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")


@dataclass(frozen=True)
class McpServerConfig:
    """It has a `command` or a `url`. `${NAME}` stays as written until it is `expanded`."""

    name: str
    command: str = ""
    args: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    cwd: str = ""
    url: str = ""
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    timeout: float = DEFAULT_CALL_SECONDS

    def expand_variables(self, environ: Mapping[str, str]) -> "McpServerConfig":
        def fill(text: str) -> str:
            return _VARIABLE.sub(value, text)

        def value(found: re.Match[str]) -> str:
            if not environ.get(found[1]) and found[2] is None:
                raise ConfigError(f"It needs {found[1]}, which is not set. Set it, or put it in Otto's .env.")
            return environ.get(found[1]) or found[2]

        return replace(
            self,
            command=fill(self.command),
            args=tuple(map(fill, self.args)),
            env={name: fill(text) for name, text in self.env.items()},
            cwd=fill(self.cwd),
            url=fill(self.url),
            headers={name: fill(text) for name, text in self.headers.items()},
        )

    def __str__(self) -> str:
        """All of it, for a person who is deciding whether to trust it."""
        env = [f"{name}={shlex.quote(text)}" for name, text in self.env.items()]
        headers = [f"[{name}: {text}]" for name, text in self.headers.items()]
        how = [self.url, *headers] if self.url else [*env, shlex.join([self.command, *self.args])]
        return f"MCP server {self.name}: {' '.join(how)}" + f" (in {self.cwd})" * bool(self.cwd)
