"""What one session sends to the client. A chunk that has been sent can't be taken back."""

import os
import re
from typing import Any, Literal

from acp import CLIENT_METHODS, schema

from otto.core.text import escape_markdown, one_line, well_formed
from otto.servers.acp.stdio_transport import StdioTransport

Kind = Literal["text", "thinking"]

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_AGAIN = "\n\n*(That was cut off. It starts again.)*\n\n"


def text_block(text: str) -> schema.TextContentBlock:
    """Without control codes, as the client may be a terminal."""
    return schema.TextContentBlock(type="text", text=_CONTROLS.sub("", well_formed(text)))


def code_block(text: str, language: str = "") -> str:
    """Clients draw text as Markdown, and output has to stay as it is."""
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def new_id() -> str:
    return os.urandom(8).hex()


class SentText:
    """The text of one reply. A retry that repeats what was sent adds only what is new."""

    def __init__(self) -> None:
        self.sent: list[str] = []
        self._repeated: str | None = None
        self._at = 0

    def restart(self) -> None:
        self._repeated, self._at = "".join(self.sent) or None, 0

    def add(self, text: str) -> str:
        """Returns what to send."""
        if (old := self._repeated) is None:
            self.sent.append(text)
            return text
        if old.startswith(text, self._at):
            self._at += len(text)
            return ""
        self._repeated, self.sent = None, [old[: self._at], text]
        rest = old[self._at :]
        return text[len(rest) :] if text.startswith(rest) else _AGAIN + "".join(self.sent)

    def finish(self, whole: str) -> str:
        """Where deltas came, `whole` adds nothing: it differs only by gaps, or by a call written as text."""
        if self._repeated is None:
            return "" if self.sent else whole
        if whole.startswith(self._repeated):
            return whole[len(self._repeated) :]
        return whole and _AGAIN + whole


class UpdateSender:
    """`notices` says that the client has a place for them outside the conversation."""

    def __init__(self, wire: StdioTransport, session: str, *, notices: bool) -> None:
        self.transport, self._session, self._notices = wire, session, notices
        self._drafts: dict[Kind, SentText] = {}
        self._message = new_id()
        self._after_text = self._goes_on = False
        self._held: list[str] = []

    def send(self, update: Any) -> None:
        if isinstance(update, schema.ToolCallStart | schema.UserMessageChunk | schema.AgentThoughtChunk):
            self._after_text = False
        note = schema.SessionNotification(session_id=self._session, update=update)
        params = note.model_dump(mode="json", by_alias=True, exclude_none=True)
        self.transport.notify(CLIENT_METHODS["session_update"], params)

    def send_user_message(self, text: str) -> None:
        self.send(schema.UserMessageChunk(content=text_block(text), message_id=new_id()))

    def stream(self, kind: Kind, text: str) -> None:
        if text:
            self._chunk(kind, self._draft(kind).add(text))

    def restart(self, *kinds: Kind) -> None:
        for kind in kinds:
            if kind in self._drafts:
                self._drafts[kind].restart()

    def finish(self, text: str = "", thinking: str = "", *, goes_on: bool = False) -> None:
        """End the reply. If it `goes_on`, the next one is the rest of its sentence."""
        if thinking:
            self._chunk("thinking", self._draft("thinking").finish(thinking))
        if text:
            self._chunk("text", self._draft("text").finish(text))
        self._drafts.clear()
        self._goes_on = goes_on
        if goes_on:
            return
        self._message = new_id()
        held, self._held = self._held, []
        for markdown in held:
            self.send_message(markdown)

    def send_message(self, markdown: str) -> None:
        """A message of Otto's own. It waits for the end of a reply that has begun."""
        if "text" in self._drafts:
            self._held.append(markdown)
        elif markdown:
            content = text_block("\n\n" * self._after_text + markdown)
            self.send(schema.AgentMessageChunk(content=content, message_id=new_id()))
            self._after_text = True

    def send_remark(self, text: str) -> None:
        self.send_message(f"> {escape_markdown(text)}")

    def send_notice(self, text: str) -> None:
        if self._notices:
            self.send(schema.SessionUpdateNotice(severity="warning", title=one_line(text, 2000)))
        else:
            self.send_remark(text)

    def _draft(self, kind: Kind) -> SentText:
        if kind not in self._drafts:
            self._drafts[kind] = SentText()
            # Some clients ignore message ids, and join neighbouring chunks.
            self._chunk(kind, "\n\n" * (kind == "text" and self._after_text and not self._goes_on))
        return self._drafts[kind]

    def _chunk(self, kind: Kind, text: str) -> None:
        if text and kind == "text":
            self.send(schema.AgentMessageChunk(content=text_block(text), message_id=self._message))
            self._after_text = True
        elif text:
            self.send(schema.AgentThoughtChunk(content=text_block(text), message_id=self._message))
