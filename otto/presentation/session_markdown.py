"""A session as a Markdown document, for reading. Unlike the JSON export, it can't be imported."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from markdown_it import MarkdownIt

from otto.core.entries import ATTACHMENT_TOPIC, USER_MESSAGE_KINDS
from otto.core.events import Event
from otto.core.text import dollars, escape_markdown, plural, printable
from otto.presentation import measurements, receipts, wording
from otto.presentation.reply_assembler import AssembledReply, ChildJob, ConversationRenderer, ReplyAssembler
from otto.sessions.archive import FORMAT, SessionArchive

if TYPE_CHECKING:
    from otto.core.event_types import NoteEvent, ToolStartedEvent, TurnEndEvent, UndoEvent
    from otto.presentation.receipts import EndEvent
    from otto.presentation.reply_assembler import ToolEvent

# The first line of the file. It shows that the file is an export, which a later export may overwrite.
FORMAT_COMMENT = f"<!-- {FORMAT} -->"


def to_markdown(archive: SessionArchive) -> Iterator[str]:
    """Yield the document in pieces, so that a long session can be written as it is rendered."""
    yield _title_block(archive)
    prompts = {entry.turn: entry.body["text"] for entry in archive.entries if entry.kind == "prompt"}
    renderer = _MarkdownRenderer(prompts)
    is_under_otto_heading = False
    for entry in ReplyAssembler(renderer).replay(archive.entries):
        blocks = renderer.take_blocks()
        if entry.kind in USER_MESSAGE_KINDS:
            is_under_otto_heading = False
            speaker = "You, during the turn" if entry.kind == "steer" else "You"
            yield f"\n## {speaker} · {_utc_time(entry.at)}\n"
        elif blocks and not is_under_otto_heading and not entry.is_attachment:
            is_under_otto_heading = True
            yield "\n## Otto\n"
        yield from (f"\n{block}\n" for block in blocks)


class _MarkdownRenderer(ConversationRenderer):
    """Collects the Markdown blocks for each event. `prompts` has the user's message for each turn."""

    def __init__(self, prompts: Mapping[int, str]) -> None:
        self._prompts = prompts
        self._parser = MarkdownIt()
        self._blocks: list[str] = []

    def take_blocks(self) -> list[str]:
        """Return the blocks that were added since the last call."""
        blocks = self._blocks
        self._blocks = []
        return blocks

    def show_reply(self, reply: AssembledReply) -> None:
        if reply.thinking.strip():
            thinking = _code_block(reply.thinking)
            self._blocks.append(f"<details><summary>Thinking</summary>\n\n{thinking}\n\n</details>")
        self._add_answer(reply.text)

    def show_tool_event(self, event: ToolEvent, job: ChildJob | None) -> None:
        if event["type"] == "tool_started" and not job:
            self._add_call_input(event)
        elif event["type"] == "tool_result":
            name = escape_markdown(f"{job.label}: {event['name']}" if job else event["name"])
            outcome = escape_markdown(event["summary"] or event["outcome"])
            self._blocks.append(f"**{name}** {escape_markdown(event['target'])} · {outcome}")
            diff = event["diff"]
            self._blocks.append(_code_block(diff, "diff") if diff else _code_block(event["text"]))

    def show_turn_end(self, end: TurnEndEvent, *, closing_text: str, awaits_receipt: bool) -> None:
        needs_input = end["status"] == "needs_input"
        if needs_input:
            self._add_quote(end["text"], lead="Needs input.")
        else:
            self._add_answer(closing_text)
        if awaits_receipt:
            return
        if receipts.has_receipt(end):
            self._add_receipt(end)
        elif end["status"] != "answered" and not needs_input:
            reason = end.get("error") or end.get("reason") or ""
            self._add_quote(reason, lead=f"{receipts.outcome_style(end).word}.")

    def show_event(self, event: Event) -> None:
        match event["type"]:
            case "prompt" | "steer":
                self._blocks.append(_code_block(event["text"]))
            case "note" if event["topic"] == ATTACHMENT_TOPIC:
                self._add_attachment(event)
            case "undo":
                self._add_undo(event)
            case "criteria":
                if points := receipts.checklist(event):
                    self._blocks.append(f"**{receipts.checklist_title(event)}:**")
                    self._blocks.append("\n".join(f"- [ ] {escape_markdown(point)}" for point in points))
            case "verdict" if event["rework"]:
                self._add_quote("", lead=f"{receipts.rework_style(event).word}.")
                for mark in receipts.unmet_criteria(event):
                    self._add_quote(f"· {receipts.rework_finding(mark)}", lead=mark["text"])
            case "receipt" if receipts.has_receipt(event):
                if prompt := self._prompts.get(event["of"]):
                    self._blocks.append(f"For the earlier message: {escape_markdown(prompt[:200])}")
                self._add_receipt(event)
            case _:
                if remark := wording.remark_line(event):
                    self._add_quote(remark)

    def _add_receipt(self, end: EndEvent) -> None:
        self._blocks.append(receipts.as_markdown(end))
        if runs := list(measurements.runs_as_markdown(end)):
            self._blocks += ["<details><summary>What Otto ran</summary>", *runs, "</details>"]

    def _add_quote(self, text: str, *, lead: str = "") -> None:
        """Add a block quote. `lead` goes first, in bold."""
        bold_lead = f"**{escape_markdown(lead)}** " if lead else ""
        self._blocks.append(f"> {bold_lead}{escape_markdown(text)}".rstrip())

    def _add_answer(self, text: str) -> None:
        text = printable(text).strip("\n")
        if not text:
            return
        # An answer that leaves a code fence or an HTML comment open would swallow the rest of the document.
        # To find out, add a horizontal rule (---) after it. If that parses as a rule, nothing is open.
        is_closed = self._parser.parse(f"{text}\n\n---")[-1].type == "hr"
        self._blocks.append(text if is_closed else _code_block(text, "markdown"))

    def _add_call_input(self, event: ToolStartedEvent) -> None:
        command = event["arguments"].get("command")
        if isinstance(command, str):
            self._blocks.append(_code_block(command, "sh"))
        elif event["name"] == "execute_python":
            self._blocks.append(_code_block(str(event["arguments"].get("code", "")), "python"))

    def _add_attachment(self, note: NoteEvent) -> None:
        command = note.get("command")
        if isinstance(command, str):
            self._blocks.append(f"**You ran a command** · {escape_markdown(note['about'])}")
            self._blocks += [_code_block(command, "sh"), _code_block(note["content"])]
        else:
            self._add_quote(wording.attachment_line(note))

    def _add_undo(self, event: UndoEvent) -> None:
        self._blocks.append(f"> **{wording.undo_headline(event)}**")
        lines = [f"- {file['change']} {escape_markdown(file['path'])}" for file in event["files"]]
        for skipped in event["skipped"]:
            lines.append(f"- left {escape_markdown(skipped['path'])}: {escape_markdown(skipped['reason'])}")
        if lines and event["stage"] == "done":
            self._blocks.append("\n".join(lines))


def _title_block(archive: SessionArchive) -> str:
    session = archive.session
    facts = [
        session.workspace or "no workspace",
        _utc_time(session.created_at),
        plural(session.turns, "turn"),
    ]
    if session.cost is not None:
        facts.append(dollars(session.cost, session.cost_partial))
    facts.append(session.id)
    return f"{FORMAT_COMMENT}\n\n# {escape_markdown(session.title)}\n\n{escape_markdown(' · '.join(facts))}\n"


def _code_block(text: str, language: str = "text") -> str:
    return wording.code_block(printable(text), language)


def _utc_time(timestamp: float) -> str:
    return f"{datetime.fromtimestamp(timestamp, UTC):%Y-%m-%d %H:%M} UTC"
