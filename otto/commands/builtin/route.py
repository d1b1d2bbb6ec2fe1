"""`/route`: show which model fills each seat, and why."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from otto.commands.command import Command
from otto.commands.frontend import DrawnOutput, Frontend, View
from otto.commands.session_info import router_with_listings
from otto.routing.seats import seat_table
from otto.runtime.session import AgentSession

if TYPE_CHECKING:
    from otto.presentation.routes import SeatRow


@dataclass(frozen=True)
class SeatsView(View[None]):
    """Each seat, with the models that it tries in order."""

    rows: Sequence[SeatRow]

    async def show_plain(self, session: AgentSession, ui: Frontend) -> None:
        from rich.console import Group

        from otto.presentation.routes import draw_seat

        await ui.say(DrawnOutput(lambda width: Group(*(draw_seat(row, brief=True) for row in self.rows))))


async def run(session: AgentSession, ui: Frontend, argument: str) -> None:
    from otto.presentation.routes import seat_row

    await ui.say("Listing models…", "progress")
    router = await router_with_listings(session)
    await ui.show(SeatsView([seat_row(router, seat) for seat in seat_table().seats]))


COMMAND = Command("route", "which model fills each seat", run=run)
