"""`otto serve`. `--help` imports this module, so the rest of Otto is imported on use."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from otto.cli.flags import F, build_options, session_flags

if TYPE_CHECKING:
    from otto.servers.websocket.server import Listening

_VARIABLE = "OTTO_SERVE_TOKEN"
_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_NOT_HERE = ("resume", "check")
_AS_BOUNDS = {
    "workspace": "Clients may work in this folder, or below it. [default: .]",
    "no_workspace": "Clients get no folder.",
    "add_dir": "Clients may work in this folder too. Repeatable.",
    "model": "The model, unless a client names one.",
    "permissions": "The most that a client may ask for. [default: auto]",
    "no_verify": "Don't verify, unless a client asks.",
    "trust": "Clients may run a folder's MCP servers and hooks, unseen.",
}


def _limit(flag: str, name: str, meaning: str, least: int = 1) -> Callable[[F], F]:
    return click.option(flag, name, type=click.IntRange(least, 1_000_000), metavar="N", help=meaning)


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="Listen on this address.")
@click.option("--port", type=click.IntRange(0, 65535), default=8765, show_default=True, help="0 picks one.")
@click.option("--token", help=f"What clients must show. [default: {_VARIABLE}, or a new one]")
@click.option("--allow-origin", metavar="ORIGIN", multiple=True, help="Let this site connect. Repeatable.")
@click.option("--tls-cert", type=_FILE, help="Serve wss:// with this PEM certificate.")
@click.option("--tls-key", type=_FILE, help="Its key, if that is in another file.")
@click.option(
    "--profile",
    type=click.Choice(["full", "files", "minimal"], case_sensitive=False),
    default="full",
    show_default=True,
    help="The most of Otto's own tools that a client may have.",
)
@session_flags
@_limit("--max-turns", "turns", "Turns that run at once. [default: 16]")
@_limit("--max-queue", "queue", "Turns that wait; the next is told `busy`. [default: 128]", 0)
@_limit("--max-sessions", "sessions", "Open sessions. [default: 256]")
@_limit("--max-connections", "connections", "Open connections. [default: 256]")
@_limit("--max-rate", "rate", "Requests a second on a connection. [default: 200]")
@_limit("--idle-seconds", "idle_seconds", "Close a session that is idle this long. [default: 1800]")
@click.option("--json", "as_json", is_flag=True, help="Print where it listens as JSON.")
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

    The flags set the most that a client may ask for.
    """
    import json
    import secrets
    from dataclasses import fields, replace

    from otto.config.env import read_env
    from otto.config.home import Home
    from otto.runtime import event_loop
    from otto.servers.websocket.auth import checked_origin, checked_token
    from otto.servers.websocket.client_policy import ClientPolicy
    from otto.servers.websocket.protocol import VERSION, Limits
    from otto.servers.websocket.server import Address, load_tls, serve_until_stopped

    if tls_key and not tls_cert:
        raise click.UsageError("--tls-key needs --tls-cert.")
    if not host.strip():
        raise click.BadParameter("it is empty. Give an address, such as 127.0.0.1.", param_hint="--host")
    if token is None:
        token = read_env(Home.locate(os.environ), os.environ).get(_VARIABLE, "").strip() or None
    made = None if token is not None else secrets.token_urlsafe(32)
    token = checked_token(made or token or "")
    # No command, hook or server may inherit it, under any name.
    for name in [name for name, value in os.environ.items() if name == _VARIABLE or value.strip() == token]:
        del os.environ[name]
    tls = load_tls(tls_cert, tls_key) if tls_cert else None
    address = Address(token, host, port, tuple(map(checked_origin, allow_origin)), tls)
    options = build_options(flags | {"resume": None, "check": ()}, attended=True)
    limits = Limits(**{f.name: flags[f.name] for f in fields(Limits) if flags.get(f.name) is not None})

    def ready(where: "Listening") -> None:
        if not where.loopback:
            click.echo(exposure_warning(encrypted=tls is not None), err=True)
        if as_json:
            click.echo(json.dumps({"url": where.urls[0], "protocol": VERSION, "token": made}))
        else:
            click.echo(f"Listening on {' and '.join(where.urls)}" + (f"\nToken: {made}" if made else ""))

    bounds = ClientPolicy(replace(options, profile=flags["profile"]))
    event_loop.run(serve_until_stopped(os.environ, address, bounds, limits, ready))


def exposure_warning(*, encrypted: bool) -> str:
    warning = "Warning: other machines can reach this server, and whoever has the token can work on this one."
    plain = " The token and all that is said travel unencrypted. Use --tls-cert and --tls-key, or a tunnel."
    return warning if encrypted else warning + plain


serve.params = [parameter for parameter in serve.params if parameter.name not in _NOT_HERE]
for _flag in serve.params:
    if isinstance(_flag, click.Option):
        _flag.help = _AS_BOUNDS.get(_flag.name or "", _flag.help)
