"""What a server is started with, and which of that is secret."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from otto.config.config import Config
from otto.core.errors import ConfigError
from otto.core.mcp_servers import McpServerConfig
from otto.masking.known_secrets import with_more_secrets
from otto.masking.variables import secrets_in_variables


@dataclass(frozen=True)
class LaunchSpec:
    """A server restarts when this changes. `written` has no variable filled in, so it is fit to show."""

    written: McpServerConfig
    server: McpServerConfig = field(repr=False)
    cwd: Path
    root: Path | None
    fault: str
    environ: Mapping[str, str] = field(compare=False, repr=False)
    secrets: Collection[str] = field(compare=False, repr=False)

    @classmethod
    def of(cls, written: McpServerConfig, cwd: Path, root: Path | None, config: Config) -> Self:
        try:
            server, fault = written.expand_variables(config.env), ""
        except ConfigError as error:
            server, fault = written, str(error)
        keys = config.secrets
        environ = {
            n: v for n, v in config.env.items() if n not in keys.names and v.strip() not in keys.own_values
        }
        environ |= {"PWD": str(cwd / server.cwd), **server.env}
        secrets = with_more_secrets(keys.values, secrets_in_variables(_settings(server)))
        return cls(written, server, cwd / server.cwd, root, fault, environ, secrets)


def _settings(server: McpServerConfig) -> Iterator[tuple[str, str]]:
    """What the server is given, as names and values."""
    yield from server.headers.items()
    yield from server.env.items()
    yield "url", server.url
    for before, argument in zip(("", *server.args), server.args, strict=False):
        yield before if before.startswith("--") and "=" not in before else "argument", argument
