"""Turning a session's events into transcript items.

A resumed session replays the same events as a live one, so both give the same screen. An item is one thing on
screen, such as a prompt or a tool call. In this file, a draft is the model's reply while it is still
streaming.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from otto.core.entries import ATTACHMENT_TOPIC, Entry, latest
from otto.core.events import Event
from otto.presentation import wording
from otto.presentation.reply_assembler import (
    AssembledReply,
    ChildJob,
    ConversationRenderer,
    DraftKind,
    ReplyAssembler,
)
from otto.tui.transcript.item_list import ItemList
from otto.tui.transcript.items import AnswerItem, NoticeItem, PromptItem, ThoughtItem, TranscriptItem
from otto.tui.transcript.progress_items import OutlineItem, SectionProgressItem
from otto.tui.transcript.tool_call_items import ToolCallIndex
from otto.tui.transcript.turn_end_items import TurnEndBuilder

if TYPE_CHECKING:
    from otto.core.event_types import CompactionEvent, DocumentEvent, TurnEndEvent, UndoEvent
    from otto.presentation.reply_assembler import ToolEvent
    from otto.tui.transcript.shell_calls import ShellCallTracker

# A resumed session first shows about this many entries. The rest are added when the user scrolls up to them.
INITIAL_ENTRIES = 400

_STATUS_NOTE_SYMBOL_AND_STYLE = {"mode": ("⇄", "secondary"), "note": ("※", "muted"), "hold": ("‖", "muted")}


class TranscriptModel(ItemList, ConversationRenderer):
    """The items of one session. Give it each new event with `apply`.

    It starts with the whole turns that contain the last `max_entries` of `entries`, and keeps the entries
    before those in `earlier_entries`. Rarer kinds of item are imported on use, to keep the first frame quick.
    """

    def __init__(self, entries: Sequence[Entry] = (), max_entries: int = INITIAL_ENTRIES) -> None:
        super().__init__()
        self._assembler = ReplyAssembler(self)
        self._tool_calls = ToolCallIndex(self)
        self._turn_ends = TurnEndBuilder(self, self._tool_calls)
        self._drafts: dict[DraftKind, AnswerItem | ThoughtItem] = {}
        self._section_progress: SectionProgressItem | None = None
        start = _first_shown_index(entries, max_entries)
        self.earlier_entries = entries[:start]
        # The workspace's name, to notice when it changes. It is None before the first `context` event.
        self._workspace: str | None = None
        if context := latest(self.earlier_entries, "context"):
            self._workspace = context.body["workspace"] or "none"
        for _ in self.replay(entries[start:]):
            pass

    def apply(self, event: Event) -> None:
        self._assembler.apply(event)

    def replay(self, entries: Sequence[Entry]) -> Iterator[Entry]:
        """Add the items for logged entries. Yields each entry once its items are there."""
        yield from self._assembler.replay(entries)
        self.shifts.clear()

    def prepend_earlier(self, items: list[TranscriptItem] | None = None) -> int:
        """Put the items for `earlier_entries` at the top, and return how many there are.

        A caller that has already built them, on another thread, passes them as `items`.
        """
        if items is None:
            items = TranscriptModel(self.earlier_entries, len(self.earlier_entries)).items
        self.items[:0] = items
        self.earlier_entries = ()
        self._record_change(0)
        if self.all_unfolded:
            self.set_all_unfolded(True)
        return len(items)

    def last_answer(self) -> str:
        """The text of the lowest answer on screen, even if it is still streaming."""
        return next((answer.text.strip() for answer in self.newest_first(AnswerItem)), "")

    def append_draft(self, kind: DraftKind, text: str) -> None:
        draft = self._drafts.get(kind)
        if draft is None:
            if not text.strip():
                return
            draft = self._start_draft(kind)
        draft.extend(text)
        self.mark_changed(draft)

    def replace_draft(self, text: str) -> None:
        if "text" not in self._drafts:
            self.append_draft("text", text)
            return
        answer = AnswerItem(self._assembler.cut_off_text + text)
        self.replace(self._drafts["text"], answer)
        self._drafts["text"] = answer

    def discard_draft(self) -> None:
        # If the draft continued an answer that hit the output limit, it holds that answer's text too. That
        # earlier text must be shown again.
        cut_off_text = self._assembler.cut_off_text if "text" in self._drafts else ""
        self._drafts.clear()
        self.remove_streaming()
        if cut_off_text:
            self.add(AnswerItem(cut_off_text))

    def show_reply(self, reply: AssembledReply) -> None:
        thought_draft = self._drafts.pop("thinking", None)
        answer_draft = self._drafts.pop("text", None)
        self.remove_streaming()
        has_answer = answer_draft is not None or bool(reply.text.strip())
        if has_answer and answer_draft is None:
            self._remove_cut_off_answer(reply.earlier_text)
        if reply.thinking.strip():
            thought = ThoughtItem(reply.thinking)
            thought.open = thought_draft is not None and thought_draft.open
            self.add(thought)
        if answer_draft and answer_draft.text == reply.whole_text:
            # Keeping the draft's item saves splitting its Markdown again.
            self.add(answer_draft)
        elif has_answer and reply.whole_text:
            self.add(AnswerItem(reply.whole_text))

    def show_tool_event(self, event: ToolEvent, job: ChildJob | None) -> None:
        self._tool_calls.apply(event, job.turn if job else self._assembler.turn, job)

    def show_turn_end(self, end: TurnEndEvent, *, closing_text: str, awaits_receipt: bool) -> None:
        self._drafts.clear()
        self.streaming.clear()
        self._section_progress = None
        self._turn_ends.add_turn_end(
            end, self._assembler.turn, closing_text=closing_text, awaits_receipt=awaits_receipt
        )

    def show_event(self, event: Event) -> None:
        match event["type"]:
            case "prompt":
                self.add(PromptItem(event["text"], self._assembler.turn))
            case "steer":
                self.add(PromptItem(event["text"]))
            case "criteria":
                self._turn_ends.add_criteria(event)
            case "verdict" if event["rework"]:
                self._turn_ends.add_rework(event)
            case "receipt":
                self._turn_ends.add_late_receipt(event)
            case "notice" | "warning":
                self.add(NoticeItem(event["text"]))
            case "compaction":
                self._add_compaction(event)
            case "undo":
                self._add_undo(event)
            case "document" if "stage" in event:
                self._add_document_step(event)
            case "context":
                self._note_workspace(event["workspace"] or "none")
            case "shell_started" | "shell_output" | "shell_ended":
                self._shell_calls.apply(event)
            case "note" if event.get("topic") == ATTACHMENT_TOPIC:
                if isinstance(event.get("command"), str):
                    self._shell_calls.apply(event)
                else:
                    self.add(NoticeItem(wording.attachment_line(event), "+", "muted"))
            case "mode" | "note" | "hold":
                if note := wording.status_note(event):
                    self.add(NoticeItem(note, *_STATUS_NOTE_SYMBOL_AND_STYLE[event["type"]]))

    @cached_property
    def _shell_calls(self) -> ShellCallTracker:
        from otto.tui.transcript.shell_calls import ShellCallTracker

        return ShellCallTracker(self)

    def _start_draft(self, kind: DraftKind) -> AnswerItem | ThoughtItem:
        draft: AnswerItem | ThoughtItem
        if kind == "text":
            self._remove_cut_off_answer(self._assembler.cut_off_text)
            draft = AnswerItem(self._assembler.cut_off_text)
        else:
            draft = ThoughtItem(is_streaming=True)
        self._drafts[kind] = draft
        self.insert(len(self.items), draft)
        self.streaming.append(draft)
        return draft

    def _remove_cut_off_answer(self, text: str) -> None:
        """Remove an answer that hit the output limit. Its text moves down into the item that continues it."""
        if not text:
            return
        for answer in self.newest_first(AnswerItem):
            if answer.text == text:
                self.remove(answer)
                return

    def _add_compaction(self, event: CompactionEvent) -> None:
        from otto.tui.transcript.compaction_item import CompactionItem

        self.add(CompactionItem(event))

    def _add_undo(self, event: UndoEvent) -> None:
        from otto.tui.transcript.undo_item import UndoItem

        previous = next(self.newest_first(UndoItem), None)
        if previous and previous.is_finished_by(event):
            self.remove(previous)
        self.add(UndoItem(event))

    def _add_document_step(self, event: DocumentEvent) -> None:
        if event["stage"] == "outline":
            self.add(OutlineItem(wording.read_outline(event)))
        elif event["stage"] == "section":
            # A turn has one progress bar, which moves down as sections are written.
            if self._section_progress:
                self.remove(self._section_progress)
            self._section_progress = SectionProgressItem(wording.read_section_progress(event))
            self.add(self._section_progress)

    def _note_workspace(self, workspace: str) -> None:
        if self._workspace not in (None, workspace):
            self.add(NoticeItem(f"Workspace: {workspace}", "→", "muted"))
        self._workspace = workspace


def _first_shown_index(entries: Sequence[Entry], max_entries: int) -> int:
    """Find the latest prompt that has at least `max_entries` entries from it to the end.

    It goes further back if a receipt that came during a later turn would otherwise be shown without its own
    turn.
    """
    oldest_needed_turn = entries[-1].turn if entries else 0
    for index in range(len(entries) - 1, 0, -1):
        entry = entries[index]
        has_enough_entries = len(entries) - index >= max_entries
        if entry.kind == "receipt":
            oldest_needed_turn = min(oldest_needed_turn, entry.body["of"])
        elif entry.kind == "prompt" and has_enough_entries and entry.turn <= oldest_needed_turn:
            return index
    return 0
