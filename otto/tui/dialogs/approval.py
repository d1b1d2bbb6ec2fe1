"""The dialog that asks whether a tool call may run, and shows its exact command or diff."""

from __future__ import annotations

import math
import re
import textwrap
from collections.abc import Callable
from pathlib import PurePath
from typing import TYPE_CHECKING, ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import Input, OptionList, Static
from textual.widgets.option_list import Option

from otto.core.gates import ApprovalDecision
from otto.core.text import one_line, visible
from otto.presentation.wording import approval_title
from otto.tui.bar import KeyHints
from otto.tui.composer import Composer
from otto.tui.dialogs.base import (
    EDIT_CRITERIA,
    STILL_TYPING_HINTS,
    STOP_TURN_HINT,
    Dialog,
    typed_message_line,
)
from otto.tui.text_field import TextField
from otto.tui.transcript.items import StaticItem
from otto.tui.transcript.line_cursor import START
from otto.tui.transcript.model import TranscriptModel
from otto.tui.transcript.parts import CodeBlock, diff_parts, split_text
from otto.tui.transcript.view import TranscriptView

if TYPE_CHECKING:
    from otto.core.event_types import ApprovalRequestEvent

# A key that comes sooner than this after the dialog opens was pressed before the user had read the question.
IGNORE_KEYS_SECONDS = 0.3

# A scope is the text that says what "allow for this session" would cover. This matches the endings that the
# user needn't see: the digest that keeps a shortened scope distinct, and the words about the sandbox, which
# are already in the dialog's title.
_SCOPE_SUFFIX = re.compile(r"(?<=`)( \([0-9a-f]{16}\))?( outside the sandbox)?$")
_CHOOSING_HINTS = (("↑↓", "choose"), ("enter", "confirm"), STOP_TURN_HINT)
# The number of lines besides the preview, the reason for asking and the choices: the border, a gap, and the
# key hints.
_FIXED_LINES = 4
# The reason for asking gets one line for each this many lines of the terminal.
_TERMINAL_LINES_PER_REASON_LINE = 8
_SHORTCUTS = {"once": "y", "session": "a", "always": "w", "no": "n"}


class ApprovalDialog(Dialog[ApprovalDecision]):
    """Asks the user to approve a call. Only Enter or a click answers, and Esc stops the turn.

    The dialog can open while the user is typing their next message. Their keys then still go to `composer`,
    until they press Tab or an arrow. `make_room` is told the row where the dialog starts, so that the
    transcript can end above it.
    """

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

    def __init__(
        self, request: ApprovalRequestEvent, composer: Composer, make_room: Callable[[int], None]
    ) -> None:
        super().__init__()
        self._request = request
        self._composer = composer
        self._make_room = make_room
        self._is_typing = bool(composer.text)
        # A shortcut key that has just highlighted a choice. It may turn out to start a word instead.
        self._pending_shortcut = ""
        self._preview_overflows = False
        # Keys and clicks from before this time can't answer the question.
        self._accepts_answers_at = math.inf

        self._preview = TranscriptView(_preview_model(request), START, margin=0)
        self._why = Static(id="why", classes="muted")
        self._choices = OptionList()
        self._index_by_key: dict[str, int] = {}
        for index, (choice, label) in enumerate(_choice_labels(request).items()):
            letter = _SHORTCUTS[choice]
            self._index_by_key[letter] = self._index_by_key[str(index + 1)] = index
            self._choices.add_option(Option(Content.assemble((f" {letter} ", "bold"), f" {label}"), choice))
        # Keys go to the dialog rather than the list, so that the dialog can tell an answer from typing.
        self._choices.can_focus = False
        self._refusal_reason = TextField("Why not, or what to do instead (optional)")
        self._hints = KeyHints(_CHOOSING_HINTS)

    def compose(self) -> ComposeResult:
        with Vertical(classes="frame") as frame:
            frame.border_title = Content(approval_title(self._request))
            yield from (self._preview, self._why, self._choices, self._refusal_reason, self._hints)

    def on_mount(self) -> None:
        self._set_typing(self._is_typing)
        self.watch(self._composer, "selection", self._show_state)
        if IGNORE_KEYS_SECONDS:
            self.set_timer(IGNORE_KEYS_SECONDS, self._start_accepting_answers)
        else:
            self._start_accepting_answers()

    def on_resize(self) -> None:
        self.call_after_refresh(self._fit_preview)

    def on_key(self, event: events.Key) -> None:
        if self._refusal_reason.display:
            return
        event.prevent_default().stop()
        pending_shortcut = self._pending_shortcut
        self._pending_shortcut = ""
        if event.time < self._accepts_answers_at:
            if self._is_typing or event.is_printable:
                self._send_to_composer(event.copy())
        elif event.key in ("up", "down", "tab"):
            if self._is_typing:
                self._set_typing(False)
            else:
                self._move_highlight(-1 if event.key == "up" else 1)
        elif not self._is_typing and event.key == "enter":
            self._choices.action_select()
        elif not self._is_typing and not pending_shortcut and event.key in self._index_by_key:
            self._pending_shortcut = event.key
            self._choices.highlighted = self._index_by_key[event.key]
        elif self._is_typing or event.is_printable:
            # If the last key looked like a shortcut, it was really the first letter of a word.
            self._composer.insert_text(pending_shortcut)
            self._send_to_composer(event.copy())

    def on_paste(self, event: events.Paste) -> None:
        self._send_to_composer(events.Paste(event.text))

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        if event.time < self._accepts_answers_at:
            return
        match event.option_id:
            case "no":
                self._ask_for_reason()
            case "always":
                self.finish(ApprovalDecision("always"))
            case "session":
                self.finish(ApprovalDecision("session"))
            case _:
                self.finish(ApprovalDecision("once"))

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.finish(ApprovalDecision("no", event.value.strip()))

    def action_page(self, direction: int) -> None:
        self._preview.scroll_pages(direction)

    def _fit_preview(self) -> None:
        reason_height = max(1, len(self._reason_lines()))
        self._why.styles.height = reason_height
        other_lines = _FIXED_LINES + reason_height + self._choices.option_count
        # Three lines of the chat stay visible above the dialog.
        max_height = max(1, self.size.height - other_lines - 3)
        line_count = self._preview.count_lines(max_height + 1)
        height = min(line_count, max_height)
        self._preview.styles.height = height
        self._preview.top = START
        self._make_room(self.size.height - height - other_lines)
        self._preview_overflows = line_count > max_height
        self._show_state()

    def _reason_lines(self) -> list[str]:
        """The reason for asking, wrapped. A short terminal gets fewer lines, and the last is cut."""
        reason = self._request["why"]
        # The width is not known until the dialog has been laid out.
        if not self._why.size.width:
            return [reason]
        max_lines = max(1, self.size.height // _TERMINAL_LINES_PER_REASON_LINE)
        lines = textwrap.wrap(reason, self._why.size.width, break_on_hyphens=False)
        if len(lines) > max_lines:
            lines[max_lines - 1 :] = [" ".join(lines[max_lines - 1 :])]
        return lines

    def _start_accepting_answers(self) -> None:
        # A new event reads the same clock that key events are stamped with.
        self._accepts_answers_at = events.Event().time
        self._set_typing(self._is_typing)

    def _move_highlight(self, step: int) -> None:
        self._choices.highlighted = ((self._choices.highlighted or 0) + step) % self._choices.option_count

    def _send_to_composer(self, event: events.Key | events.Paste) -> None:
        self._set_typing(True)
        self._composer.post_message(event)

    def _set_typing(self, is_typing: bool) -> None:
        self._is_typing = is_typing
        self._choices.highlighted = None if is_typing or self._accepts_answers_at == math.inf else 0
        self._show_state()

    def _show_state(self) -> None:
        if self._refusal_reason.display:
            return
        if self._is_typing:
            self._why.update(Content(typed_message_line(self._composer.text, self.size.width)))
        else:
            self._why.update(Content("\n".join(self._reason_lines())))
        hints = [("pagedown", "see the rest")] if self._preview_overflows else []
        if self._accepts_answers_at == math.inf:
            hints.append(STOP_TURN_HINT)
        else:
            hints += STILL_TYPING_HINTS if self._is_typing else _CHOOSING_HINTS
        self._hints.show(tuple(hints))

    def _ask_for_reason(self) -> None:
        self._choices.display = False
        self._refusal_reason.display = True
        self._hints.show((("enter", "say no"), STOP_TURN_HINT))
        self.set_focus(self._refusal_reason)


def _preview_model(request: ApprovalRequestEvent) -> TranscriptModel:
    text = visible(request["preview"])
    model = TranscriptModel()
    if request["language"] == "diff":
        model.add(StaticItem(diff_parts(text, PurePath(request["target"]).name, indent=0)))
    else:
        model.add(StaticItem(CodeBlock(piece, request["language"]) for piece in split_text(text)))
    return model


def _choice_labels(request: ApprovalRequestEvent) -> dict[str, str]:
    scopes = one_line(", ".join(_SCOPE_SUFFIX.sub("", scope) for scope in request["scopes"]), 300)
    labels = {"once": "Yes, once", "session": f"Yes, and for this session: {scopes}"}
    if request["rules"]:
        patterns = one_line(", ".join(map(_rule_pattern, request["rules"])), 300)
        labels["always"] = f"Yes, always in this workspace: {patterns}"
    labels["no"] = "No, and say why"
    return labels


def _rule_pattern(rule: str) -> str:
    """The PATTERN of a rule TOOL(PATTERN). The dialog's title already names the tool."""
    return rule.partition("(")[2].removesuffix(")") or "every such call"
