"""`otto route`, `otto models` and `otto usage`."""

import asyncio
import json
import os
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

import click
from rich.console import Console, RenderableType

from otto.cli.flags import current_folder
from otto.config.files import unknown_name_message
from otto.config.routes import SEATS
from otto.core.errors import ConfigError
from otto.core.messages import ModelRef
from otto.core.options import Options
from otto.core.text import one_line, plural, printable
from otto.presentation.models import draw_models, filter_models, model_rows
from otto.presentation.routes import draw_seat, seat_row
from otto.presentation.usage import draw_usage, usage_report
from otto.routing.router import Router
from otto.runtime import event_loop
from otto.runtime.runtime import AgentRuntime
from otto.setup import seats

P = ParamSpec("P")
T = TypeVar("T")

LIST_SECONDS = 10.0
_WIDTH_IN_A_PIPE = 160


def _command(job: Callable[Concatenate[AgentRuntime, P], Awaitable[T]]) -> Callable[P, T]:
    """Run `job` to its end, with a runtime of its own."""

    async def within_runtime(*args: P.args, **kwargs: P.kwargs) -> T:
        runtime = AgentRuntime(os.environ)
        try:
            return await job(runtime, *args, **kwargs)
        finally:
            await runtime.close()

    return lambda *args, **kwargs: event_loop.run(within_runtime(*args, **kwargs))


def _show(data: object, as_json: bool, draw: Callable[[int], Iterable[RenderableType]]) -> None:
    if as_json:
        click.echo(json.dumps(data))
        return
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal and "COLUMNS" not in os.environ:
        console.width = _WIDTH_IN_A_PIPE
    for drawing in draw(console.width):
        console.print(drawing)


async def _fetch(router: Router, names: Iterable[str]) -> bool:
    """Says on stderr what couldn't be listed. Returns whether all could."""
    problems = ["An endpoint didn't list its models in time. `otto doctor` says which."]
    with suppress(TimeoutError):
        errors = await asyncio.wait_for(router.refresh_listings(names), LIST_SECONDS)
        problems = [str(error) for error in errors.values()]
    for problem in problems:
        click.echo(f"otto: {printable(problem)}", err=True)
    return not problems


@_command
async def route(
    runtime: AgentRuntime,
    seat: str | None,
    pins: Sequence[ModelRef] | None,
    accept: Sequence[str],
    model: ModelRef | None,
    as_json: bool,
) -> None:
    """`pins` of None leaves the seat as it is."""
    seat = seat and seat.lower().replace("-", "_")
    if seat is not None and seat not in SEATS:
        raise ConfigError(unknown_name_message("seat", seat, SEATS))
    if accept:
        seats.accept(runtime.home, runtime.config, [name.lower() for name in accept])
    if pins is not None:
        if not seat:
            raise ConfigError("Name the seat too: otto route reason --pin ENDPOINT:MODEL")
        seats.pin(runtime.home, runtime.config, seat, pins)
    router = runtime.new_router(Options(model=model))
    await _fetch(router, router.require_endpoint("reason").unlisted)
    rows = [seat_row(router, name) for name in ([seat] if seat else SEATS)]
    _show(rows, as_json, lambda width: (draw_seat(row, brief=not seat) for row in rows))


@_command
async def move_outcomes(
    runtime: AgentRuntime, export_to: Path | None, import_from: Path | None, as_json: bool
) -> None:
    outcomes, counts = runtime.gateway.outcomes, {}
    if import_from:
        counts["imported"] = outcomes.import_from(import_from)
    if export_to:
        counts["exported"] = outcomes.export_to(export_to)
    _show(
        counts,
        as_json,
        lambda width: (f"{plural(count, 'outcome')} {what}." for what, count in counts.items()),
    )


@_command
async def models(runtime: AgentRuntime, search: str, refresh: bool, as_json: bool) -> int:
    router, catalogue = runtime.new_router(Options()), runtime.gateway.catalogue
    router.require_endpoint("reason")
    if refresh:
        catalogue.forget_refusals()
    listed = await _fetch(
        router, [n for n, e in router.endpoints.items() if refresh or catalogue.is_stale(e)]
    )
    everything = model_rows(router)
    rows = filter_models(everything, search)
    nothing = (
        f"No model matches '{one_line(search)}'." if everything else "No endpoint has listed a chat model."
    )
    _show(rows, as_json, lambda width: [draw_models(rows) if rows else nothing])
    return 0 if listed or everything else 1


@_command
async def usage(runtime: AgentRuntime, days: int | None, session: str | None, as_json: bool) -> None:
    store = runtime.store
    session = session and store.find(session, current_folder())
    since = time.time() - days * 86400 if days else 0
    titles = {summary.id: summary.title for summary in store.recent(None)}
    report = usage_report(runtime.gateway.ledger, titles, session, since)
    heading = (
        f"Session {session[:8]}" if session else f"The last {plural(days, 'day')}" if days else "All time"
    )
    _show(report, as_json, lambda width: [draw_usage(report, heading, min(width, 110))])
