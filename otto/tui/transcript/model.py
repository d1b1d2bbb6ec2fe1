"""Events become items. Resuming replays the same events, so it gives the same screen."""

from collections.abc import Iterator, Sequence

from otto.core.entries import ATTACHMENT_TOPIC, Entry, latest
from otto.core.events import Event, event_of
from otto.presentation import receipts
from otto.presentation.wording import attachment_line
from otto.tui.transcript.compaction_item import CompactionItem
from otto.tui.transcript.item_list import ItemList
from otto.tui.transcript.items import AnswerItem, NoticeItem, PromptItem, ThoughtItem, TranscriptItem
from otto.tui.transcript.progress_items import OutlineItem, SectionProgressItem
from otto.tui.transcript.shell_calls import ShellCallTracker
from otto.tui.transcript.tool_call_items import ToolCallIndex
from otto.tui.transcript.turn_end_items import TurnEndBuilder
from otto.tui.transcript.undo_item import UndoItem

INITIAL_ENTRIES = 400

_ASIDES = {"mode": ("⇄", "secondary"), "note": ("※", "muted"), "hold": ("‖", "muted")}


def _first_shown(entries: Sequence[Entry], most: int) -> int:
    """The prompt that starts the last `most` entries, with no late receipt parted from its turn."""
    oldest = entries[-1].turn if entries else 0
    for index in range(len(entries) - 1, 0, -1):
        entry = entries[index]
        if entry.kind == "receipt":
            oldest = min(oldest, entry.body["of"])
        elif entry.kind == "prompt" and index <= len(entries) - most and entry.turn <= oldest:
            return index
    return 0


class TranscriptModel(ItemList):
    def __init__(self, entries: Sequence[Entry] = (), max_entries: int = INITIAL_ENTRIES) -> None:
        """Starts with the whole turns that hold the last `most` entries, and leaves the rest in `earlier`."""
        super().__init__()
        self._turn = 0
        self._cut_off = ""
        self._drafts: dict[str, AnswerItem | ThoughtItem] = {}
        self._sections: SectionProgressItem | None = None
        self._steps = ToolCallIndex(self)
        self._shell = ShellCallTracker(self)
        self._endings = TurnEndBuilder(self, self._steps)
        start = _first_shown(entries, max_entries)
        self.earlier_entries = entries[:start]
        context = latest(self.earlier_entries, "context")
        self._workspace: str | None = (context.body["workspace"] or "none") if context else None
        for _ in self.replay(entries[start:]):
            pass

    def replay(self, entries: Sequence[Entry]) -> Iterator[Entry]:
        """Yields each entry once it is applied."""
        self._endings.settled = {entry.body["of"] for entry in entries if entry.kind == "receipt"}
        for entry in entries:
            self.apply(event_of(entry))
            yield entry
        self._endings.settled = None
        self.shifts.clear()

    def prepend_earlier(self, built: list[TranscriptItem] | None = None) -> int:
        """Put the earlier turns, perhaps `built` already, in front. Returns how far every index moved."""
        items = (
            TranscriptModel(self.earlier_entries, len(self.earlier_entries)).items if built is None else built
        )
        self.items[:0], self.earlier_entries, self.first_changed_index = items, (), 0
        self.change_count += 1
        if self.all_unfolded:
            self.set_all_unfolded(True)
        return len(items)

    def last_answer(self) -> str:
        return next((answer.text.strip() for answer in self.newest_first(AnswerItem)), "")

    def apply(self, event: Event) -> None:
        self._turn = max(self._turn, event.get("turn") or 0)
        match event["type"]:
            case "prompt":
                self.add(PromptItem(event["text"], self._turn))
            case "steer":
                self.add(PromptItem(event["text"]))
            case "reply":
                self._settle(event["thinking"], event["text"], event["stop"])
            case "text_replace":
                self._redraw(event["text"])
            case "text_delta" | "thinking_delta":
                self._stream(event["type"], event["text"])
            case "reply_reset":
                self._settle("", "", "length" if self._cut_off else "")
            case "tool_started" | "tool_output" | "tool_result":
                self._cut_off = ""
                self._steps.apply(event, self._turn)
            case "child":
                self._steps.apply(event["event"], event["of"], event["job"])
            case "criteria" if not event.get("late"):
                self._endings.criteria(event)
            case "verdict" if event["rework"]:
                self._endings.rework(event)
            case "receipt":
                self._endings.receipt(event)
            case "turn_end":
                self._end_streams()
                self._cut_off, self._sections = "", None
                self._endings.end(event, self._turn)
            case _:
                self._remark(event)

    def _remark(self, event: Event) -> None:
        match event["type"]:
            case "notice" | "warning":
                self.add(NoticeItem(event["text"]))
            case "compaction":
                self.add(CompactionItem(event))
            case "undo":
                begun = next(self.newest_first(UndoItem), None) if event["stage"] == "done" else None
                if begun and not begun.finished:
                    self.remove(begun)
                self.add(UndoItem(event))
            case "context":
                workspace = event["workspace"] or "none"
                if self._workspace not in (None, workspace):
                    self.add(NoticeItem(f"Workspace: {workspace}", "→", "muted"))
                self._workspace = workspace
            case "shell_started" | "shell_output" | "shell_ended":
                self._shell.apply(event)
            case "note" if event.get("topic") == ATTACHMENT_TOPIC and isinstance(event.get("command"), str):
                self._shell.apply(event)
            case "note" if event.get("topic") == ATTACHMENT_TOPIC:
                self.add(NoticeItem(attachment_line(event), "+", "muted"))
            case "mode" | "note" | "hold" if aside := receipts.status_note(event):
                self.add(NoticeItem(aside, *_ASIDES[event["type"]]))
            case "document" if event.get("stage") == "outline":
                self.add(OutlineItem(event))
            case "document" if event.get("stage") == "section":
                if self._sections:
                    self.remove(self._sections)
                self._sections = SectionProgressItem(event)
                self.add(self._sections)

    def _stream(self, kind: str, text: str) -> None:
        if kind not in self._drafts:
            if not text.strip():
                return
            self._drafts[kind] = (
                AnswerItem(self._take_cut_off()) if kind == "text_delta" else ThoughtItem(live=True)
            )
            self.insert(len(self.items), self._drafts[kind])
            self.streaming.append(self._drafts[kind])
        self._drafts[kind].extend(text)
        self.mark_changed(self._drafts[kind])

    def _end_streams(self) -> None:
        self._drafts.clear()
        self.streaming.clear()

    def _redraw(self, text: str) -> None:
        """A diffusion model rewrites its whole answer, in place."""
        if "text_delta" not in self._drafts:
            self._stream("text_delta", text)
            return
        answer = AnswerItem(self._cut_off + text)
        self.replace(self._drafts["text_delta"], answer)
        self._drafts["text_delta"] = answer
        self.streaming[:] = self._drafts.values()

    def _take_cut_off(self) -> str:
        """An answer that hit the output limit moves down to join the text that continues it."""
        for answer in self.newest_first(AnswerItem) if self._cut_off else ():
            if answer.text == self._cut_off:
                self.remove(answer)
                break
        return self._cut_off

    def _settle(self, thinking: str, text: str, stop: str) -> None:
        """The logged reply replaces what streamed, keeping what is already drawn where they agree."""
        streamed = dict(self._drafts)
        if streamed:
            del self.items[-len(streamed) :]
            self.change_count += 1
            self.first_changed_index = min(self.first_changed_index, len(self.items))
            self._end_streams()
        if thinking.strip():
            thought = ThoughtItem(thinking)
            thought.open = "thinking_delta" in streamed and streamed["thinking_delta"].open
            self.add(thought)
        drawn = streamed.get("text_delta")
        if text.strip() or (drawn and self._cut_off):
            text = (self._cut_off if drawn else self._take_cut_off()) + text
            self.add(drawn if drawn and drawn.text == text else AnswerItem(text))
            self._cut_off = text if stop == "length" else ""
