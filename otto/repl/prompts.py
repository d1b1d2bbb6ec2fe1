"""Questions in `otto chat`, asked inline and one at a time. An empty line never agrees to anything."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping
from typing import TYPE_CHECKING, TypeVar

from otto.core.gates import ApprovalDecision
from otto.core.text import one_line, visible
from otto.presentation.wording import approval_title
from otto.repl.input import InputReader
from otto.repl.printer import Printer

if TYPE_CHECKING:
    from otto.core.event_types import ApprovalRequestEvent, QuestionRequestEvent, RequestEvent

T = TypeVar("T")

_ALLOWING_DECISIONS = {
    "y": ApprovalDecision("once"),
    "a": ApprovalDecision("session"),
    "w": ApprovalDecision("always"),
}
_LETTER_BY_WORD = {"yes": "y", "no": "n"}


class InlinePrompter:
    """Prints a question and reads its answer."""

    def __init__(self, printer: Printer, reader: InputReader) -> None:
        self._printer = printer
        self._reader = reader
        # This lock is held from the first printed line of a question until its answer, so that two questions
        # never mix. The methods here take it themselves. Other code must take it before it calls
        # `InputReader.read_answer`.
        self.lock = asyncio.Lock()

    async def ask_request(self, request: RequestEvent) -> ApprovalDecision | str:
        """Show a running turn's approval request or question, and return the user's answer."""
        async with self.lock:
            self._printer.print_gap()
            if request["type"] == "approval_request":
                return await self._ask_approval(request)
            return await self._ask_question(request)

    async def choose(
        self, title: str, options: Mapping[T, str], *, details: str = "", guarded: bool = False
    ) -> T | None:
        """Return the key of the option that the user picks, by number or by key.

        An empty line gives None. With `guarded`, the answer is read only after the user has paused in typing.
        """
        key_by_number = {str(number): key for number, key in enumerate(options, 1)}
        key_by_answer = {key.lower(): key for key in options if isinstance(key, str)} | key_by_number
        async with self.lock:
            self._printer.print_text(title, "bold")
            self._printer.print_lines(details.splitlines())
            self._printer.print_lines(
                f"{number:>3}  {one_line(options[key], 400)}" for number, key in key_by_number.items()
            )
            while typed := await self._reader.read_answer("Number (Enter cancels): ", guarded=guarded):
                if typed.lower() in key_by_answer:
                    return key_by_answer[typed.lower()]
                self._printer.print_text(f"Type a number from 1 to {len(options)}.")
                guarded = False
        return None

    async def confirm(self, question: str, *, details: str = "") -> bool:
        async with self.lock:
            self._printer.print_lines(details.splitlines(), "yellow")
            typed = await self._reader.read_answer(f"{question} [y/N] ")
        return typed.lower() in ("y", "yes")

    async def _ask_approval(self, request: ApprovalRequestEvent) -> ApprovalDecision:
        labels = {"y": "Yes, once", "a": f"Yes, and for this session: {', '.join(request['scopes'])}"}
        if request["rules"]:
            labels["w"] = f"Yes, always in this workspace: {', '.join(request['rules'])}"
        labels["n"] = "No. A reason can follow: n use the staging one"
        self._printer.print_text(approval_title(request), "bold yellow")
        self._printer.print_code(request["preview"], request["language"])
        self._printer.print_text(request["why"], "dim")
        self._printer.print_lines(f"  {letter}  {one_line(label, 400)}" for letter, label in labels.items())
        guarded = True
        while True:
            typed = await self._reader.read_answer(f"Allow? [{'/'.join(labels)}] ", guarded=guarded)
            first_word, *rest = typed.split(None, 1) or [""]
            first_word = first_word.lower().rstrip(",.:")
            letter = _LETTER_BY_WORD.get(first_word, first_word)
            if letter == "n":
                return ApprovalDecision("no", "".join(rest))
            # A yes must be the whole line. Otherwise "a moment, please" would be read as the choice "a".
            if letter in labels and not rest:
                return _ALLOWING_DECISIONS[letter]
            self._printer.print_text(f"Type one of {', '.join(labels)}, or press Ctrl+C to stop the turn.")
            guarded = False

    async def _ask_question(self, request: QuestionRequestEvent) -> str:
        choices = {str(number): str(choice) for number, choice in enumerate(request["choices"], 1)}
        self._printer.print_text(visible(request["question"]), "bold")
        self._printer.print_lines(f"{number:>3}  {visible(choice)}" for number, choice in choices.items())
        label = "Number, or your own answer: " if choices else "Answer: "
        typed = await self._reader.read_answer(label)
        while not typed:
            typed = await self._reader.read_answer(label, guarded=False)
        return choices.get(typed, typed)
