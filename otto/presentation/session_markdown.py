"""A session as a document to read. It can't be imported."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import pairwise

from markdown_it import MarkdownIt

from otto.core.entries import ATTACHMENT_TOPIC, USER_MESSAGE_KINDS
from otto.core.events import Event, event_of
from otto.core.steps import CHECK_JOB, DOCUMENT_JOB, JUDGE_JOB
from otto.core.text import dollars, escape_markdown, plural, printable, tokens
from otto.presentation import receipts
from otto.presentation.wording import attachment_line, undo_headline
from otto.sessions.archive import FORMAT, SessionArchive

FORMAT_COMMENT = f"<!-- {FORMAT} -->"


def to_markdown(archive: SessionArchive) -> Iterator[str]:
    session, parser = archive.session, MarkdownIt()
    facts = [session.workspace or "no workspace", _when(session.created_at), plural(session.turns, "turn")]
    facts += [dollars(session.cost, session.cost_partial)] * (session.cost is not None)
    yield f"{FORMAT_COMMENT}\n\n# {escape_markdown(session.title)}\n\n"
    yield f"{escape_markdown(' · '.join([*facts, session.id]))}\n"
    speaker = None
    asked = {entry.turn: entry for entry in archive.entries if entry.kind == "prompt"}
    settled = {entry.body["of"] for entry in archive.entries if entry.kind == "receipt"}
    undos = (entry for entry in archive.entries if entry.kind == "undo")
    finished = {begun.id for begun, then in pairwise(undos) if then.body["stage"] == "done"}
    for entry in archive.entries:
        event = event_of(entry)
        if (event.get("pending") and entry.turn in settled) or entry.id in finished:
            continue
        blocks = list(_blocks(event, parser))
        if blocks and entry.kind == "receipt" and (prompt := asked.get(event["of"])):
            blocks.insert(0, f"For the earlier message: {escape_markdown(prompt.body['text'][:200])}")
        if entry.kind in USER_MESSAGE_KINDS:
            speaker = "person"
            yield f"\n## You{', during the turn' * (entry.kind == 'steer')} · {_when(entry.at)}\n"
        elif blocks and speaker != "otto" and not entry.is_attachment:
            speaker = "otto"
            yield "\n## Otto\n"
        yield from (f"\n{block}\n" for block in blocks)


def _blocks(event: Event, parser: MarkdownIt) -> Iterator[str]:
    match event["type"]:
        case "prompt" | "steer":
            yield _fenced(event["text"])
        case "reply":
            if event["thinking"].strip():
                yield f"<details><summary>Thinking</summary>\n\n{_fenced(event['thinking'])}\n\n</details>"
            if text := printable(event["text"]).strip("\n"):
                # An answer that leaves a fence or a comment open would swallow all that follows.
                closed = parser.parse(f"{text}\n\n---")[-1].type == "hr"
                yield text if closed else _fenced(text, "markdown")
        case "tool_started" if isinstance(command := event["arguments"].get("command"), str):
            yield _fenced(command, "sh")
        case "tool_started" if event["name"] == "execute_python":
            yield _fenced(str(event["arguments"].get("code", "")), "python")
        case "note" if event["topic"] == ATTACHMENT_TOPIC and isinstance(event.get("command"), str):
            yield f"**You ran a command** · {escape_markdown(event['about'])}"
            yield _fenced(event["command"], "sh")
            yield _fenced(event["content"])
        case "tool_result":
            outcome = escape_markdown(event["summary"] or event["outcome"])
            yield f"**{escape_markdown(event['name'])}** {escape_markdown(event['target'])} · {outcome}"
            yield _fenced(event["diff"], "diff") if event["diff"] else _fenced(event["text"])
        case "note" if event["topic"] == ATTACHMENT_TOPIC:
            yield f"> {escape_markdown(attachment_line(event))}"
        case "notice":
            yield f"> {escape_markdown(event['text'])}"
        case "undo":
            yield f"> **{undo_headline(event)}**"
            lines = [f"- {file['change']} {escape_markdown(file['path'])}" for file in event["files"]]
            lines += [
                f"- left {escape_markdown(file['path'])}: {escape_markdown(file['reason'])}"
                for file in event["skipped"]
            ]
            if lines and event["stage"] == "done":
                yield "\n".join(lines)
        case "compaction":
            yield f"> Compacted from {tokens(event['before'])} to {tokens(event['after'])} tokens."
        case "child" if event["event"]["type"] == "tool_result":
            job = event["job"] if event["job"] in (JUDGE_JOB, CHECK_JOB, DOCUMENT_JOB) else "delegate"
            step = event["event"]
            yield from _blocks(step | {"name": f"{job}: {step['name']}"}, parser)
        case "criteria" if points := receipts.checklist(event):
            yield f"**{receipts.checklist_title(event)}:**"
            yield "\n".join(f"- [ ] {escape_markdown(point)}" for point in points)
        case "verdict" if event["rework"]:
            yield "> **Rejected.** The answer above went back for rework."
            for mark in (mark for mark in event["criteria"] if mark["met"] != "yes"):
                yield f"> **{escape_markdown(mark['text'])}** · {escape_markdown(receipts.criterion_finding(mark))}"
        case "turn_end" | "receipt" if receipts.has_receipt(event):
            if event["status"] == "needs_input":
                yield f"> **Needs input.** {escape_markdown(event['text'])}"
            yield receipts.as_markdown(event)
        case "turn_end" if event["status"] != "answered":
            asks = event["text"] if event["status"] == "needs_input" else ""
            why = asks or event.get("error") or event.get("reason") or ""
            yield f"> **{event['status'].replace('_', ' ').capitalize()}.** {escape_markdown(why)}".rstrip()
        case _ if aside := receipts.status_note(event):
            yield f"> {escape_markdown(aside)}"


def _fenced(text: str, language: str = "text") -> str:
    text = printable(text).rstrip("\n")
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"


def _when(timestamp: float) -> str:
    return f"{datetime.fromtimestamp(timestamp, UTC):%Y-%m-%d %H:%M} UTC"
