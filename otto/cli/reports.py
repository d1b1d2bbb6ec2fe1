"""The implementations of `otto route`, `otto models` and `otto usage`. Their flags are in root.py."""

import asyncio
import json
import os
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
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

# How long to wait for the endpoints to list their models.
MAX_LISTING_SECONDS = 10.0
# Both widths are in terminal columns.
_WIDTH_IN_A_PIPE = 160
_MAX_CHART_WIDTH = 110


def _with_runtime(command: Callable[Concatenate[AgentRuntime, P], Awaitable[T]]) -> Callable[P, T]:
    """A decorator that makes an async command a plain function, and passes it a new `AgentRuntime`."""

    async def run_and_close(*args: P.args, **kwargs: P.kwargs) -> T:
        runtime = AgentRuntime(os.environ)
        try:
            return await command(runtime, *args, **kwargs)
        finally:
            await runtime.close()

    return lambda *args, **kwargs: event_loop.run(run_and_close(*args, **kwargs))


@_with_runtime
async def show_routes(
    runtime: AgentRuntime,
    seat: str | None,
    *,
    pins: Sequence[ModelRef] | None,
    accept: Sequence[str],
    model: ModelRef | None,
    as_json: bool,
) -> None:
    """Save any pins and accepted vendors, then print one seat or all of them.

    An empty `pins` unpins the seat, and None leaves it as it is.
    """
    if seat is not None:
        seat = seat.lower().replace("-", "_")
        if seat not in SEATS:
            raise ConfigError(unknown_name_message("seat", seat, SEATS))
    if accept:
        seats.accept_endpoints(runtime.home, runtime.config, [name.lower() for name in accept])
    if pins is not None:
        if not seat:
            raise ConfigError("Name the seat too: otto route reason --pin ENDPOINT:MODEL")
        seats.pin_seat(runtime.home, runtime.config, seat, pins)
    router = runtime.new_router(Options(model=model))
    await _refresh_model_lists(router, router.require_endpoint("reason").unlisted)
    rows = [seat_row(router, name) for name in ([seat] if seat else SEATS)]
    _print_report(rows, lambda width: (draw_seat(row, brief=not seat) for row in rows), as_json=as_json)


@_with_runtime
async def transfer_outcomes(
    runtime: AgentRuntime, *, export_to: Path | None, import_from: Path | None, as_json: bool
) -> None:
    """Import or export the record of how each model's turns were judged."""
    outcomes = runtime.gateway.outcomes
    counts = {}
    if import_from:
        counts["imported"] = outcomes.import_from(import_from)
    if export_to:
        counts["exported"] = outcomes.export_to(export_to)
    lines = [f"{plural(count, 'outcome')} {verb}." for verb, count in counts.items()]
    _print_report(counts, lambda width: lines, as_json=as_json)


@_with_runtime
async def show_models(runtime: AgentRuntime, search: str, *, refresh: bool, as_json: bool) -> int:
    """Print the models that match `search`. Return exit code 1 if listing failed and no model is known."""
    router = runtime.new_router(Options())
    catalogue = runtime.gateway.catalogue
    router.require_endpoint("reason")
    if refresh:
        catalogue.forget_refusals()
    to_list = [name for name, endpoint in router.endpoints.items() if refresh or catalogue.is_stale(endpoint)]
    all_listed = await _refresh_model_lists(router, to_list)
    all_rows = model_rows(router)
    rows = filter_models(all_rows, search)
    if all_rows:
        empty_message = f"No model matches '{one_line(search)}'."
    else:
        empty_message = "No endpoint has listed a chat model."
    _print_report(rows, lambda width: [draw_models(rows) if rows else empty_message], as_json=as_json)
    return 0 if all_listed or all_rows else 1


@_with_runtime
async def show_usage(runtime: AgentRuntime, *, days: int | None, session: str | None, as_json: bool) -> None:
    store = runtime.store
    session_id = session and store.find(session, current_folder())
    since = time.time() - days * 86400 if days else 0
    titles = {summary.id: summary.title for summary in store.recent(None)}
    report = usage_report(runtime.gateway.ledger, titles, session_id, since)
    if session_id:
        heading = f"Session {session_id[:8]}"
    elif days:
        heading = f"The last {plural(days, 'day')}"
    else:
        heading = "All time"
    _print_report(
        report, lambda width: [draw_usage(report, heading, min(width, _MAX_CHART_WIDTH))], as_json=as_json
    )


def _print_report(data: object, draw: Callable[[int], Iterable[RenderableType]], *, as_json: bool) -> None:
    """Print `data` as JSON, or print what `draw` returns when it is given the console's width."""
    if as_json:
        click.echo(json.dumps(data))
        return
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal and "COLUMNS" not in os.environ:
        console.width = _WIDTH_IN_A_PIPE
    for drawing in draw(console.width):
        console.print(drawing)


async def _refresh_model_lists(router: Router, endpoint_names: Iterable[str]) -> bool:
    """Ask endpoints for their models, and report failures on stderr. Return whether all of them answered."""
    try:
        errors = await asyncio.wait_for(router.refresh_listings(endpoint_names), MAX_LISTING_SECONDS)
    except TimeoutError:
        problems = ["An endpoint didn't list its models in time. `otto doctor` says which."]
    else:
        problems = [str(error) for error in errors.values()]
    for problem in problems:
        click.echo(f"otto: {printable(problem)}", err=True)
    return not problems
