"""The `otto serve` command, which starts the WebSocket server.

`otto --help` imports this module, so it imports the rest of Otto only inside its functions.
"""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from otto.cli.flags import EXISTING_FILE, Callback, build_options, session_flags

if TYPE_CHECKING:
    from otto.servers.websocket.server import BoundAddresses

_TOKEN_VARIABLE = "OTTO_SERVE_TOKEN"
_UNUSED_SESSION_FLAGS = ("resume", "check")
# On a server, the session flags limit what clients may ask for, so they get this help text instead.
_SERVER_HELP = {
    "workspace": "Clients may work in this folder, or below it. [default: .]",
    "no_workspace": "Clients get no folder.",
    "add_dir": "Clients may work in this folder too. Repeatable.",
    "model": "The model, unless a client names one.",
    "permissions": "The widest permissions that a client may ask for. [default: auto]",
    "no_verify": "Don't verify, unless a client asks.",
    "trust": "Clients may run a folder's MCP servers and hooks without asking.",
}


def _limit_flag(flag: str, name: str, help_text: str, minimum: int = 1) -> Callable[[Callback], Callback]:
    return click.option(flag, name, type=click.IntRange(minimum, 1_000_000), metavar="N", help=help_text)


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="Listen on this address.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8765,
    show_default=True,
    help="Listen on this port; 0 picks a free one.",
)
@click.option(
    "--token", help=f"The secret that clients must send. [default: {_TOKEN_VARIABLE}, or a new one]"
)
@click.option("--allow-origin", metavar="ORIGIN", multiple=True, help="Let this site connect. Repeatable.")
@click.option("--tls-cert", type=EXISTING_FILE, help="Serve wss:// with this PEM certificate.")
@click.option("--tls-key", type=EXISTING_FILE, help="The certificate's key, if it is in another file.")
@click.option(
    "--profile",
    type=click.Choice(["full", "files", "minimal"], case_sensitive=False),
    default="full",
    show_default=True,
    help="The largest set of Otto's tools that a client may use.",
)
@session_flags
@_limit_flag("--max-turns", "turns", "How many turns may run at once. [default: 16]")
@_limit_flag("--max-queue", "queue", "How many turns may wait. More get `busy`. [default: 128]", minimum=0)
@_limit_flag("--max-sessions", "sessions", "How many sessions may be open. [default: 256]")
@_limit_flag("--max-connections", "connections", "How many connections may be open. [default: 256]")
@_limit_flag("--max-rate", "rate", "Requests per second allowed on a connection. [default: 200]")
@_limit_flag("--idle-seconds", "idle_seconds", "Close a session that is idle this long. [default: 1800]")
@click.option("--json", "as_json", is_flag=True, help="Print the address as JSON.")
def serve(
    host: str,
    port: int,
    token: str | None,
    allow_origin: tuple[str, ...],
    tls_cert: Path | None,
    tls_key: Path | None,
    as_json: bool,
    **flags: Any,
) -> None:
    """Serve programs over a WebSocket.

    The flags set limits on what a client may ask for.
    """
    import json
    import secrets
    from dataclasses import fields, replace

    from otto.runtime import event_loop
    from otto.servers.websocket.auth import normalize_origin, validate_token
    from otto.servers.websocket.client_policy import ClientPolicy
    from otto.servers.websocket.protocol import VERSION, ServerLimits
    from otto.servers.websocket.server import ListenOptions, load_tls, serve_until_stopped

    if flags["phone"]:
        raise click.UsageError(
            "`otto serve` can't operate a phone through adb, so leave out --phone. "
            'A client can supply its own phone, by opening a session with "phone": true.'
        )
    if tls_key and not tls_cert:
        raise click.UsageError("--tls-key needs --tls-cert.")
    if not host.strip():
        raise click.BadParameter("it is empty. Give an address, such as 127.0.0.1.", param_hint="--host")
    if token is None:
        token = _token_from_environment()
    generated_token = None
    if token is None:
        token = generated_token = secrets.token_urlsafe(32)
    token = validate_token(token)
    _remove_from_environment(token)
    tls = load_tls(tls_cert, tls_key) if tls_cert else None
    address = ListenOptions(token, host, port, origins=tuple(map(normalize_origin, allow_origin)), tls=tls)
    options = build_options(flags | {"resume": None, "check": ()}, attended=True)
    limit_names = [field.name for field in fields(ServerLimits) if flags.get(field.name) is not None]
    limits = ServerLimits(**{name: flags[name] for name in limit_names})

    def print_address(listening: "BoundAddresses") -> None:
        if not listening.loopback:
            click.echo(_exposure_warning(encrypted=tls is not None), err=True)
        if as_json:
            click.echo(json.dumps({"url": listening.urls[0], "protocol": VERSION, "token": generated_token}))
        else:
            lines = [f"Listening on {' and '.join(listening.urls)}"]
            if generated_token:
                lines.append(f"Token: {generated_token}")
            click.echo("\n".join(lines))

    policy = ClientPolicy(replace(options, profile=flags["profile"]))
    event_loop.run(serve_until_stopped(os.environ, address, policy, limits, print_address))


def _token_from_environment() -> str | None:
    from otto.config.env import read_env
    from otto.config.home import Home

    return read_env(Home.locate(os.environ), os.environ).get(_TOKEN_VARIABLE, "").strip() or None


def _remove_from_environment(token: str) -> None:
    """Make sure that no command, hook or MCP server inherits the token, under any variable's name."""
    for name, value in list(os.environ.items()):
        if name == _TOKEN_VARIABLE or value.strip() == token:
            del os.environ[name]


def _exposure_warning(*, encrypted: bool) -> str:
    warning = "Warning: other machines can reach this server, and whoever has the token can work on this one."
    if encrypted:
        return warning
    return (
        f"{warning} The token and all messages travel unencrypted. Use --tls-cert and --tls-key, or a tunnel."
    )


serve.params = [parameter for parameter in serve.params if parameter.name not in _UNUSED_SESSION_FLAGS]
for _flag in serve.params:
    if isinstance(_flag, click.Option):
        _flag.help = _SERVER_HELP.get(_flag.name or "", _flag.help)
        # --phone is still parsed, so that the error can say what to do instead.
        if _flag.name == "phone":
            _flag.hidden = True
