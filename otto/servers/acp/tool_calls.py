"""Tool calls, as the client draws them."""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from acp import schema

from otto.core.events import LIVE_OUTPUT_CHARS, SET_ASIDE, Event
from otto.core.steps import CHECK_JOB, DOCUMENT_JOB, JUDGE_JOB
from otto.core.text import one_line, printable, visible, well_formed
from otto.masking.masker import mask
from otto.presentation.wording import approval_title
from otto.servers.acp import diffs
from otto.servers.acp.update_sender import UpdateSender, code_block, new_id, text_block

MAX_WHOLE_FILE_BYTES = 256 * 1024

_TOOLS: dict[str, tuple[schema.ToolKind, str]] = {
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
_MOST_LOCATIONS = 50


def markdown_content(markdown: str) -> schema.ContentToolCallContent:
    return schema.ContentToolCallContent(content=text_block(markdown))


@dataclass
class _Open:
    id: str
    output: str = ""


class ToolCallReporter:
    """Ids are Otto's own, as a vendor's can repeat. Files are read only while `live`."""

    def __init__(self, channel: UpdateSender, root: Path, secrets: Callable[[], Collection[str]]) -> None:
        self._channel, self._secrets = channel, secrets
        self.root, self.may_read_files = root, True
        self._running: dict[tuple[str, str], _Open] = {}
        self._asked: dict[str, _Open] = {}

    def announce_approval(self, request: Event) -> schema.ToolCallUpdate:
        """Announce the call of an `approval_request`, and return what the person is to see of it."""
        preview, content = request["preview"], []
        is_diff = request["language"] == "diff"
        if is_diff:
            content = self._diff(request["target"], preview, "old")
        plain = preview.replace("\r\n", "\n") if is_diff else preview
        # What the person approves has to be seen whole, control codes and all.
        if not content or visible(plain) != plain:
            content.append(markdown_content(code_block(visible(plain), request["language"])))
        # Toad draws a diff in its question only if there is nothing else.
        if not is_diff or request["outside"]:
            content.append(markdown_content(code_block(request["why"])))
        about: dict[str, Any] = self._about(request) | {"status": "pending", "content": content}
        if request["call"] == SET_ASIDE:
            about["title"] = approval_title(request)
        elif request["outside"]:
            about["title"] += " (outside the sandbox)"
        call = self._asked[request["call"]] = _Open(new_id())
        self._channel.send(schema.ToolCallStart(tool_call_id=call.id, **about))
        return schema.ToolCallUpdate(tool_call_id=call.id, **about)

    def close_approval(self, request: Event, agreed: bool) -> None:
        """Close a question that no call will follow."""
        if request["call"] == SET_ASIDE and (call := self._asked.pop(SET_ASIDE, None)):
            self._update(call, status="completed" if agreed else "failed")

    def report_start(self, event: Event, job: str = "") -> None:
        if call := self._asked.pop(event["id"], None):
            self._update(call, status="in_progress")
        else:
            call = self._announce(event, job, "in_progress")
        self._running[job, event["id"]] = call

    def report_output(self, event: Event, job: str = "") -> None:
        if call := self._running.get((job, event["id"])):
            call.output = (call.output + event["text"])[-LIVE_OUTPUT_CHARS:]
            if not self._channel.transport.is_backlogged:
                self._update(call, content=[markdown_content(code_block(printable(call.output)))])

    def report_result(self, event: Event, job: str = "") -> None:
        call = self._running.pop((job, event["id"]), None) or self._asked.pop(event["id"], None)
        call = call or self._announce(event, job, "pending")
        changed, content = event.get("changed") or (), []
        if event.get("diff") and changed:
            content = self._diff(changed[0], event["diff"], "new")
        if not content and (text := event["text"] or event["summary"]):
            content = [markdown_content(code_block(printable(text)))]
        places = [schema.ToolCallLocation(path=self._path(name)) for name in changed[:_MOST_LOCATIONS]]
        if places and event.get("diff") and (hunks := diffs.parse_diff(event["diff"]).hunks):
            places[0].line = hunks[0].start["new"] + 1
        self._update(
            call,
            status="completed" if event["ok"] else "failed",
            content=content,
            locations=places or None,
            raw_output={name: event.get(name) for name in ("outcome", "summary", "exit_code")},
        )

    def fail_open_calls(self) -> None:
        """Leave no spinner behind."""
        for calls in (self._running, self._asked):
            for call in calls.values():
                self._update(call, status="failed")
            calls.clear()

    def _announce(self, event: Event, job: str, status: schema.ToolCallStatus) -> _Open:
        call, about = _Open(new_id()), self._about(event)
        if job:
            about["title"] = (
                f"{job if job in (JUDGE_JOB, CHECK_JOB, DOCUMENT_JOB) else 'delegate'}: {about['title']}"
            )
        self._channel.send(schema.ToolCallStart(tool_call_id=call.id, status=status, **about))
        return call

    def _update(self, call: _Open, **fields: Any) -> None:
        self._channel.send(schema.ToolCallProgress(tool_call_id=call.id, **fields))

    def _about(self, event: Event) -> dict[str, Any]:
        name, arguments = one_line(event["name"], 100), event.get("arguments")
        kind, verb = _TOOLS.get(name, ("other", name))
        title = f"{verb} {one_line(event['target'])}".strip() or name
        about = {"title": title, "name": name, "kind": kind, "raw_input": arguments}
        if name in _TOOLS and isinstance(path := (arguments or {}).get("path"), str):
            about["locations"] = [schema.ToolCallLocation(path=self._path(path))]
        return about

    def _path(self, name: str) -> str:
        return well_formed(str(self.root / name))

    def _diff(self, name: str, diff: str, on_disk: diffs.Side) -> list[Any]:
        change, path = diffs.parse_diff(diff), self._path(name)
        pairs = change.texts(self._text_of(Path(path)), on_disk)
        content = [
            schema.FileEditToolCallContent(path=path, old_text=old, new_text=new) for old, new in pairs
        ]
        return [*content, *[markdown_content(change.left_out)] * bool(change.left_out)]

    def _text_of(self, file: Path) -> str | None:
        """It is read at once, before the next call can change it, and so only if it is small."""
        with suppress(OSError, ValueError):
            if self.may_read_files and file.is_file() and file.stat().st_size <= MAX_WHOLE_FILE_BYTES:
                return mask(file.read_bytes().decode(), self._secrets())
        return None
