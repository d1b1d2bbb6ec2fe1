"""Asking before a change, with the exact command or diff."""

import math
import re
from collections.abc import Callable
from pathlib import PurePath
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import Input, OptionList, Static
from textual.widgets.option_list import Option

from otto.core.events import Event
from otto.core.gates import ApprovalDecision
from otto.core.text import one_line, visible
from otto.presentation.wording import approval_title
from otto.tui.bar import KeyHints
from otto.tui.composer import Composer
from otto.tui.dialogs.base import EDIT_CRITERIA, Dialog
from otto.tui.text_field import TextField
from otto.tui.transcript.items import StaticItem
from otto.tui.transcript.line_cursor import START
from otto.tui.transcript.model import TranscriptModel
from otto.tui.transcript.parts import CodeBlock, diff_parts, split_text
from otto.tui.transcript.view import TranscriptView

# A key that comes sooner than this was pressed by someone who had not yet seen the question.
IGNORE_KEYS_SECONDS = 0.3
# A shortened scope ends in a digest that keeps it distinct.
_DIGEST = re.compile(r"(?<=`)( \([0-9a-f]{16}\))?( outside the sandbox)?$")
_HINTS = (("↑↓", "choose"), ("enter", "confirm"), ("escape", "stop the turn"))
_TYPING_HINTS = (("tab", "answer the question"), ("enter", "queue your message"), _HINTS[-1])
# The frame, a gap, the reason for asking and the hints.
_OTHER_LINES = 5


class ApprovalDialog(Dialog[ApprovalDecision]):
    """Only Enter answers, and Esc stops the turn. Anyone who is typing a message goes on typing it."""

    AUTO_FOCUS = ""
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("pageup", "page(-1)", priority=True),
        Binding("pagedown", "page(1)", priority=True),
        EDIT_CRITERIA,
    ]
    DEFAULT_CSS = """
    ApprovalDialog {
        align: center bottom;
        background: $background 0%;
        & .frame { width: 100%; border: round $warning; }
        & TranscriptView { height: 1; }
        & #why { margin-top: 1; height: 1; text-wrap: nowrap; text-overflow: ellipsis; }
        & Input { display: none; }
    }
    """

    def __init__(self, request: Event, composer: Composer, make_room: Callable[[int], None]) -> None:
        super().__init__()
        self._make_room = make_room
        self._request = request
        self._composer = composer
        self._typing = bool(composer.text)
        self._letter = ""
        self._more = False
        self._why = Static(id="why", classes="muted")
        text = visible(request["preview"])
        story = TranscriptModel()
        if request["language"] == "diff":
            story.add(StaticItem(diff_parts(text, PurePath(request["target"]).name, 0)))
        else:
            story.add(StaticItem(CodeBlock(run, request["language"]) for run in split_text(text)))
        self._preview = TranscriptView(story, START, margin=0)
        self._hints = KeyHints(_HINTS)
        scopes = one_line(", ".join(_DIGEST.sub("", scope) for scope in request["scopes"]), 300)
        labels = {
            "once": ("y", "Yes, once"),
            "session": ("a", f"Yes, and for this session: {scopes}"),
            "always": ("w", f"Yes, always in this workspace: {_rules(request['rules'])}"),
            "no": ("n", "No, and say why"),
        }
        if not request["rules"]:
            del labels["always"]
        self._keys = {name: at for at, (key, _) in enumerate(labels.values()) for name in (key, str(at + 1))}
        self._seen_at = math.inf
        self._choices = OptionList(
            *(
                Option(Content.assemble((f" {key} ", "bold"), f" {label}"), id)
                for id, (key, label) in labels.items()
            )
        )
        # Keys come to the dialog first, so that it can tell an answer from typing.
        self._choices.can_focus = False
        self._reason = TextField("Why not, or what to do instead (optional)")

    def compose(self) -> ComposeResult:
        with Vertical(classes="frame") as frame:
            frame.border_title = Content(approval_title(self._request))
            yield self._preview
            yield from (self._why, self._choices, self._reason, self._hints)

    def on_resize(self) -> None:
        self.call_after_refresh(self._fit)

    def _fit(self) -> None:
        others = _OTHER_LINES + self._choices.option_count
        room = max(1, self.size.height - others - 3)
        lines = self._preview.count_lines(room + 1)
        self._preview.styles.height = min(lines, room)
        self._preview.top = START
        self._make_room(self.size.height - min(lines, room) - others)
        self._more = lines > room
        self._show_state()

    def on_mount(self) -> None:
        self._set_typing(self._typing)
        self.watch(self._composer, "selection", self._show_state)
        if IGNORE_KEYS_SECONDS:
            self.set_timer(IGNORE_KEYS_SECONDS, self._seen)
        else:
            self._seen()

    def _seen(self) -> None:
        # The clock that keys are stamped with.
        self._seen_at = events.Event().time
        self._set_typing(self._typing)

    def on_key(self, event: events.Key) -> None:
        if self._reason.display:
            return
        event.prevent_default().stop()
        letter, self._letter = self._letter, ""
        if event.time < self._seen_at:
            if self._typing or event.is_printable:
                self._set_typing(True)
                self._composer.post_message(event.copy())
        elif event.key in ("up", "down", "tab"):
            if self._typing:
                self._set_typing(False)
            else:
                self._choices.highlighted = (
                    (self._choices.highlighted or 0) + (-1 if event.key == "up" else 1)
                ) % self._choices.option_count
        elif not self._typing and event.key == "enter":
            self._choices.action_select()
        elif not self._typing and not letter and event.key in self._keys:
            self._letter, self._choices.highlighted = event.key, self._keys[event.key]
        elif self._typing or event.is_printable:
            # What looked like a choice was the first letter of a word.
            self._composer.insert_text(letter)
            self._set_typing(True)
            self._composer.post_message(event.copy())

    def on_paste(self, event: events.Paste) -> None:
        self._set_typing(True)
        self._composer.post_message(events.Paste(event.text))

    def _set_typing(self, typing: bool) -> None:
        self._typing = typing
        self._choices.highlighted = None if typing or self._seen_at == math.inf else 0
        self._show_state()

    def _show_state(self) -> None:
        if self._reason.display:
            return
        typed = one_line(self._composer.text[-max(10, self.size.width - 22) :])
        self._why.update(Content(f"Your message: {typed}▏" if self._typing else self._request["why"]))
        more = (("pagedown", "see the rest"),) if self._more else ()
        usual = _TYPING_HINTS if self._typing else _HINTS
        self._hints.show((*more, *(usual[-1:] if self._seen_at == math.inf else usual)))

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        if event.time >= self._seen_at:
            self._choose(event.option_id)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.finish(ApprovalDecision("no", event.value.strip()))

    def action_page(self, direction: int) -> None:
        self._preview.scroll_pages(direction)

    def _choose(self, choice: str | None) -> None:
        if choice == "no":
            self._choices.display, self._reason.display = False, True
            self._hints.show((("enter", "say no"), _HINTS[-1]))
            self.set_focus(self._reason)
        else:
            self.finish(
                ApprovalDecision(
                    "always" if choice == "always" else "session" if choice == "session" else "once"
                )
            )


def _rules(rules: list[str]) -> str:
    """Without the tool's name, which the title has."""
    return one_line(", ".join(rule.partition("(")[2][:-1] or "every such call" for rule in rules), 300)
