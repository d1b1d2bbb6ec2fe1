"""Questions, put inline and one at a time. An empty line never agrees to anything."""

import asyncio
from collections.abc import Mapping
from typing import TypeVar

from otto.core.events import Event
from otto.core.gates import ApprovalDecision
from otto.core.text import one_line, visible
from otto.presentation.wording import approval_title
from otto.repl.input import InputReader
from otto.repl.printer import Printer

T = TypeVar("T")


class Asker:
    """Hold `floor` from before printing what a question is about until it is answered."""

    def __init__(self, page: Printer, keyboard: InputReader) -> None:
        self._page, self._keyboard = page, keyboard
        self.floor = asyncio.Lock()

    async def request(self, event: Event) -> ApprovalDecision | str:
        async with self.floor:
            self._page.print_gap()
            return await (self._approval if event["type"] == "approval_request" else self._question)(event)

    async def choose(self, title: str, choices: Mapping[T, str], *, guarded: bool = False) -> T | None:
        """By its number, or its name. None for an empty line."""
        self._page.print_text(title, "bold")
        numbered = {str(number): key for number, key in enumerate(choices, 1)}
        self._page.print_lines(
            f"{number:>3}  {one_line(choices[key], 400)}" for number, key in numbered.items()
        )
        known = {key.lower(): key for key in choices if isinstance(key, str)} | numbered
        while typed := await self._keyboard.read("Number (Enter cancels): ", guarded=guarded):
            if typed.lower() in known:
                return known[typed.lower()]
            self._page.print_text(f"Type a number from 1 to {len(choices)}.")
            guarded = False
        return None

    async def confirm(self, question: str) -> bool:
        return (await self._keyboard.read(f"{question} [y/N] ")).lower() in ("y", "yes")

    async def _approval(self, request: Event) -> ApprovalDecision:
        page = self._page
        page.print_text(approval_title(request), "bold yellow")
        page.print_code(request["preview"], request["language"])
        offers = {
            "y": (ApprovalDecision("once"), "Yes, once"),
            "a": (ApprovalDecision("session"), f"Yes, and for this session: {', '.join(request['scopes'])}"),
            "w": (
                ApprovalDecision("always"),
                f"Yes, always in this workspace: {', '.join(request['rules'])}",
            ),
            "n": (ApprovalDecision("no"), "No. A reason can follow: n use the staging one"),
        }
        if not request["rules"]:
            del offers["w"]
        page.print_text(request["why"], "dim")
        page.print_lines(f"  {key}  {one_line(label, 400)}" for key, (_, label) in offers.items())
        guarded = True
        while True:
            typed = await self._keyboard.read(f"Allow? [{'/'.join(offers)}] ", guarded=guarded)
            word, *reason = typed.split(None, 1) or [""]
            key = {"yes": "y", "no": "n"}.get(word := word.lower().rstrip(",.:"), word)
            if key == "n":
                return ApprovalDecision("no", "".join(reason))
            # "a moment, please" is not an answer.
            if key in offers and not reason:
                return offers[key][0]
            page.print_text(f"Type one of {', '.join(offers)}, or press Ctrl+C to stop the turn.")
            guarded = False

    async def _question(self, request: Event) -> str:
        self._page.print_text(visible(request["question"]), "bold")
        choices = {str(number): str(choice) for number, choice in enumerate(request["choices"], 1)}
        self._page.print_lines(f"{number:>3}  {visible(choice)}" for number, choice in choices.items())
        label = "Number, or your own answer: " if choices else "Answer: "
        typed = await self._keyboard.read(label)
        while not typed:
            typed = await self._keyboard.read(label, guarded=False)
        return choices.get(typed, typed)
