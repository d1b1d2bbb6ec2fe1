"""Reporting tool calls to the editor (the client of `otto acp`): their titles, progress, output and diffs."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from acp import schema

from otto.core.events import LIVE_OUTPUT_CHARS, SET_ASIDE
from otto.core.steps import CHECK_JOB
from otto.core.text import one_line, printable, visible, well_formed
from otto.masking.masker import mask
from otto.presentation.reply_assembler import ChildJob
from otto.presentation.wording import approval_title, code_block, run_title
from otto.servers.acp import diffs
from otto.servers.acp.update_sender import UpdateSender, new_id, text_block

if TYPE_CHECKING:
    from otto.core.event_types import (
        ApprovalRequestEvent,
        CheckProgressEvent,
        ToolOutputEvent,
        ToolResultEvent,
        ToolStartedEvent,
    )

# A diff of a larger file is sent hunk by hunk, rather than as the file's whole old and new text.
MAX_WHOLE_FILE_BYTES = 256 * 1024

# The protocol's kind for each tool, and the words that start a call's title.
_KIND_AND_VERB_BY_TOOL: dict[str, tuple[schema.ToolKind, str]] = {
    "read_file": ("read", "Read"),
    "view_image": ("read", "View"),
    "list_files": ("read", "List"),
    "load_skill": ("read", "Load the skill"),
    "look": ("read", "Look"),
    "write_file": ("edit", "Write"),
    "edit_file": ("edit", "Edit"),
    "search_files": ("search", "Search"),
    "code_map": ("search", "Map"),
    "rag": ("search", "Search by topic:"),
    "recall_memory": ("search", "Recall"),
    "find_tools": ("search", "Find tools:"),
    "execute_bash": ("execute", ""),
    "execute_python": ("execute", "Python:"),
    "exercise": ("execute", "Walk through"),
    "browse": ("fetch", "Browse"),
    "browse_act": ("fetch", "On the page:"),
    "web_search": ("fetch", "Search the web:"),
    "delegate": ("think", "Delegate"),
    "switch_mode": ("think", "Switch to"),
    "ask_user": ("other", "Ask:"),
}
# A call's result links to at most this many of the files that it changed.
_MAX_LOCATIONS = 50
# The key of Otto's own run of a check among the running calls. Such runs never overlap.
_CHECK_RUN = (None, "Otto's check")

_CallContent = schema.ContentToolCallContent | schema.FileEditToolCallContent


def markdown_content(markdown: str) -> schema.ContentToolCallContent:
    return schema.ContentToolCallContent(content=text_block(markdown))


@dataclass
class _OpenCall:
    """A call that the client is showing as unfinished."""

    # The id that the client knows it by. Otto makes this, because a vendor's call ids can repeat.
    id: str
    output: str = ""


class ToolCallReporter:
    """Keeps the client up to date on one session's tool calls.

    `root` is the folder that paths are relative to. `may_read_files` is False where the files on disk say
    nothing about a call: in a container's session, and during a replay.
    """

    def __init__(self, sender: UpdateSender, root: Path, secrets: Callable[[], Collection[str]]) -> None:
        self.root = root
        self.may_read_files = True
        self._sender = sender
        self._secrets = secrets
        self._running: dict[tuple[ChildJob | None, str], _OpenCall] = {}
        self._awaiting_approval: dict[str, _OpenCall] = {}

    def announce_approval(self, request: ApprovalRequestEvent) -> schema.ToolCallUpdate:
        """Announce a call that needs approval, and return what the permission request should show."""
        fields = self._describe(request["name"], request["target"], request["arguments"])
        fields.update(status="pending", content=self._approval_content(request))
        if request["call"] == SET_ASIDE:
            fields["title"] = approval_title(request)
        elif request["outside"]:
            fields["title"] += " (outside the sandbox)"
        call = _OpenCall(new_id())
        self._awaiting_approval[request["call"]] = call
        self._sender.send(schema.ToolCallStart(tool_call_id=call.id, **fields))
        return schema.ToolCallUpdate(tool_call_id=call.id, **fields)

    def close_approval(self, request: ApprovalRequestEvent, approved: bool) -> None:
        """Mark an approval request as finished, if no tool call will follow it.

        When a command changes a file that runs later, such as a git hook, Otto sets the change aside until
        the user approves it. That approval has no tool call, and nor has one for Otto's own run of a check.
        """
        if request["call"] not in (SET_ASIDE, CHECK_JOB):
            return
        if call := self._awaiting_approval.pop(request["call"], None):
            self._send_progress(call, status="completed" if approved else "failed")

    def report_start(self, event: ToolStartedEvent, job: ChildJob | None = None) -> None:
        if call := self._awaiting_approval.pop(event["id"], None):
            self._send_progress(call, status="in_progress")
        else:
            call = self._announce(event, job)
        self._running[job, event["id"]] = call

    def report_output(self, event: ToolOutputEvent, job: ChildJob | None = None) -> None:
        call = self._running.get((job, event["id"]))
        if not call:
            return
        call.output = (call.output + event["text"])[-LIVE_OUTPUT_CHARS:]
        # Each update replaces the one before it, so a slow client loses nothing if some are skipped.
        if not self._sender.transport.is_backlogged:
            self._send_progress(call, content=[markdown_content(code_block(printable(call.output)))])

    def report_result(self, event: ToolResultEvent, job: ChildJob | None = None) -> None:
        call = (
            self._running.pop((job, event["id"]), None)
            or self._awaiting_approval.pop(event["id"], None)
            # A call that was refused has a result but no start.
            or self._announce(event, job)
        )
        changed_paths = event.get("changed") or []
        locations = [
            schema.ToolCallLocation(path=self._absolute_path(name)) for name in changed_paths[:_MAX_LOCATIONS]
        ]
        content = []
        if changed_paths and (diff_text := event.get("diff")):
            diff = diffs.parse_diff(diff_text)
            content = self._diff_content(changed_paths[0], diff, side_on_disk="new")
            if diff.hunks:
                locations[0].line = diff.hunks[0].start["new"] + 1
        text = event["text"] or event["summary"]
        if text and not content:
            content = [markdown_content(code_block(printable(text)))]
        self._send_progress(
            call,
            status="completed" if event["ok"] else "failed",
            content=content,
            locations=locations or None,
            raw_output={
                "outcome": event["outcome"],
                "summary": event["summary"],
                "exit_code": event["exit_code"],
            },
        )

    def report_check_run(self, event: CheckProgressEvent, *, is_new: bool) -> None:
        """Show one of Otto's own runs of a check as a tool call.

        It ends as completed even if tests fail, because they are meant to fail on the starting files.
        """
        if is_new:
            self._running[_CHECK_RUN] = _OpenCall(new_id())
            start = schema.ToolCallStart(
                tool_call_id=self._running[_CHECK_RUN].id,
                title=f"checking: {run_title(event)}",
                kind="execute",
                status="in_progress",
            )
            self._sender.send(start)
        call = self._running.get(_CHECK_RUN)
        if not call:
            return
        content = [markdown_content(code_block(printable(event["text"])))]
        if event["state"] == "ended":
            self._send_progress(self._running.pop(_CHECK_RUN), status="completed", content=content)
        elif event["text"] and not self._sender.transport.is_backlogged:
            self._send_progress(call, content=content)

    def fail_open_calls(self) -> None:
        """Mark every unfinished call as failed, so that the client isn't left showing it as running."""
        for calls in (self._running, self._awaiting_approval):
            for call in calls.values():
                self._send_progress(call, status="failed")
            calls.clear()

    def _announce(self, event: ToolStartedEvent | ToolResultEvent, job: ChildJob | None) -> _OpenCall:
        if event["type"] == "tool_started":
            fields = self._describe(event["name"], event["target"], event["arguments"])
            fields["status"] = "in_progress"
        else:
            fields = self._describe(event["name"], event["target"], None)
            fields["status"] = "pending"
        if job:
            fields["title"] = f"{job.label}: {fields['title']}"
        call = _OpenCall(new_id())
        self._sender.send(schema.ToolCallStart(tool_call_id=call.id, **fields))
        return call

    def _send_progress(self, call: _OpenCall, **fields: Any) -> None:
        self._sender.send(schema.ToolCallProgress(tool_call_id=call.id, **fields))

    def _describe(self, tool: str, target: str, arguments: Mapping[str, object] | None) -> dict[str, Any]:
        """Return the protocol's fields that say what a call is."""
        name = one_line(tool, 100)
        kind, verb = _KIND_AND_VERB_BY_TOOL.get(name, ("other", name))
        title = f"{verb} {one_line(target)}".strip() or name
        fields: dict[str, Any] = {"title": title, "name": name, "kind": kind, "raw_input": arguments}
        path = arguments.get("path") if arguments else None
        if name in _KIND_AND_VERB_BY_TOOL and isinstance(path, str):
            fields["locations"] = [schema.ToolCallLocation(path=self._absolute_path(path))]
        return fields

    def _approval_content(self, request: ApprovalRequestEvent) -> list[_CallContent]:
        preview = request["preview"]
        is_diff = request["language"] == "diff"
        content = []
        if is_diff:
            content = self._diff_content(request["target"], diffs.parse_diff(preview), side_on_disk="old")
            preview = preview.replace("\r\n", "\n")
        # The user must see everything that they approve, so control codes are spelt out in a second copy.
        if not content or visible(preview) != preview:
            content.append(markdown_content(code_block(visible(preview), request["language"])))
        # Toad, one of the protocol's clients, draws a diff in its permission prompt only if the diff is the
        # only content.
        if not is_diff or request["outside"]:
            content.append(markdown_content(code_block(request["why"])))
        return content

    def _absolute_path(self, name: str) -> str:
        return well_formed(str(self.root / name))

    def _diff_content(
        self, name: str, diff: diffs.ParsedDiff, side_on_disk: diffs.Side
    ) -> list[_CallContent]:
        path = self._absolute_path(name)
        content: list[_CallContent] = [
            schema.FileEditToolCallContent(path=path, old_text=old, new_text=new)
            for old, new in diff.texts(self._read_small_file(Path(path)), side_on_disk)
        ]
        if diff.left_out:
            content.append(markdown_content(diff.left_out))
        return content

    def _read_small_file(self, file: Path) -> str | None:
        """Read a file, with secrets masked.

        This blocks the event loop on purpose, so that no later tool call can change the file first.
        """
        with suppress(OSError, ValueError):
            if self.may_read_files and file.is_file() and file.stat().st_size <= MAX_WHOLE_FILE_BYTES:
                return mask(file.read_bytes().decode(), self._secrets())
        return None
