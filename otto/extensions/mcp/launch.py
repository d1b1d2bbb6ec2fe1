"""The settings that an MCP server is started with, and the secrets among them."""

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
    """Everything needed to start one server. The server is restarted when these settings change.

    `as_written` is the server's configuration before variables are filled in, so it is safe to show.
    """

    as_written: McpServerConfig
    server: McpServerConfig = field(repr=False)
    cwd: Path
    root: Path | None
    config_error: str
    environ: Mapping[str, str] = field(compare=False, repr=False)
    secrets: Collection[str] = field(compare=False, repr=False)

    @classmethod
    def create(cls, as_written: McpServerConfig, cwd: Path, root: Path | None, config: Config) -> Self:
        try:
            server = as_written.expand_variables(config.env)
            config_error = ""
        except ConfigError as error:
            server = as_written
            config_error = str(error)
        keys = config.secrets
        environ = {
            name: value
            for name, value in config.env.items()
            if name not in keys.names and value.strip() not in keys.own_values
        }
        environ |= {"PWD": str(cwd / server.cwd), **server.env}
        secrets = with_more_secrets(keys.values, secrets_in_variables(_named_values(server)))
        return cls(as_written, server, cwd / server.cwd, root, config_error, environ, secrets)


def _named_values(server: McpServerConfig) -> Iterator[tuple[str, str]]:
    """The headers, variables, URL and arguments of a server, as (name, value) pairs."""
    yield from server.headers.items()
    yield from server.env.items()
    yield "url", server.url
    for before, argument in zip(("", *server.args), server.args, strict=False):
        is_option_value = before.startswith("--") and "=" not in before
        name = before if is_option_value else "argument"
        yield name, argument
