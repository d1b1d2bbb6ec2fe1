"""Sending one session's updates, such as streamed text, to the editor (the client of `otto acp`).

Text that has been sent can't be taken back. A reply streams in small pieces, called deltas, and is called a
draft until it is finished.
"""

import os
import re
from typing import Any

from acp import CLIENT_METHODS, schema

from otto.core.text import escape_markdown, one_line, well_formed
from otto.presentation.reply_assembler import AssembledReply, DraftKind
from otto.servers.acp.stdio_transport import StdioTransport

_CONTROL_CODES = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
# This is sent when a retry says something different from the text that was already sent.
_RESTART_NOTE = "\n\n*(The reply was cut off, and starts again.)*\n\n"


def text_block(text: str) -> schema.TextContentBlock:
    """Wrap text for the protocol. Control codes are removed, because the client may be a terminal."""
    return schema.TextContentBlock(type="text", text=_CONTROL_CODES.sub("", well_formed(text)))


def new_id() -> str:
    return os.urandom(8).hex()


class SentText:
    """The text that has been sent for one reply. `add` and `finish` return what to send next.

    After a retry, the model often repeats what was already sent. The repeated part is not sent again. If the
    retry says something else, a note tells the user that the reply starts again.
    """

    def __init__(self) -> None:
        self._chunks: list[str] = []
        # During a retry, the text that was sent before it, and how much of that the retry has repeated.
        self._before_retry: str | None = None
        self._repeated_chars = 0

    def restart(self) -> None:
        """Note that a retry begins."""
        self._before_retry = "".join(self._chunks) or None
        self._repeated_chars = 0

    def add(self, delta: str) -> str:
        before_retry = self._before_retry
        if before_retry is None:
            self._chunks.append(delta)
            return delta
        if before_retry.startswith(delta, self._repeated_chars):
            self._repeated_chars += len(delta)
            return ""
        self._before_retry = None
        self._chunks = [before_retry[: self._repeated_chars], delta]
        not_yet_repeated = before_retry[self._repeated_chars :]
        if delta.startswith(not_yet_repeated):
            return delta[len(not_yet_repeated) :]
        return _RESTART_NOTE + "".join(self._chunks)

    def finish(self, whole_text: str, unstreamed_text: str = "") -> str:
        """Take the finished text. `unstreamed_text` is the end of it that no delta carried."""
        if self._before_retry is None:
            return unstreamed_text if self._chunks else whole_text
        if whole_text.startswith(self._before_retry):
            return whole_text[len(self._before_retry) :]
        return _RESTART_NOTE + whole_text if whole_text else ""


class UpdateSender:
    """Sends a session's updates. `notices` says that the client can show notices outside the conversation."""

    def __init__(self, transport: StdioTransport, session_id: str, *, notices: bool) -> None:
        self.transport = transport
        self._session_id = session_id
        self._supports_notices = notices
        self._drafts: dict[DraftKind, SentText] = {}
        self._message_id = new_id()
        # Some clients ignore message ids and join neighbouring text, so new text after text needs a gap.
        self._last_sent_was_text = False
        self._continues_cut_off_reply = False
        # Otto's own messages that are waiting for the streaming reply to end.
        self._held_messages: list[str] = []

    def send(self, update: Any) -> None:
        """Send any of the protocol's session updates."""
        if isinstance(update, schema.ToolCallStart | schema.UserMessageChunk | schema.AgentThoughtChunk):
            self._last_sent_was_text = False
        notification = schema.SessionNotification(session_id=self._session_id, update=update)
        params = notification.model_dump(mode="json", by_alias=True, exclude_none=True)
        self.transport.notify(CLIENT_METHODS["session_update"], params)

    def send_user_message(self, text: str) -> None:
        self.send(schema.UserMessageChunk(content=text_block(text), message_id=new_id()))

    def send_delta(self, kind: DraftKind, text: str) -> None:
        if text:
            self._send_chunk(kind, self._open_draft(kind).add(text))

    def restart_drafts(self, *kinds: DraftKind) -> None:
        for kind in kinds:
            if kind in self._drafts:
                self._drafts[kind].restart()

    def send_reply(self, reply: AssembledReply) -> None:
        """Send what the deltas left out of a finished reply.

        If the reply hit the model's output limit, the message stays open for the next reply to continue.
        """
        if reply.thinking:
            self._send_chunk("thinking", self._open_draft("thinking").finish(reply.thinking))
        if reply.text:
            # If the deltas differ from the reply, it is because they held a tool call written as text.
            unstreamed_text = reply.unstreamed_text or ""
            self._send_chunk("text", self._open_draft("text").finish(reply.text, unstreamed_text))
        if reply.is_cut_off:
            self._drafts.clear()
            self._continues_cut_off_reply = True
        else:
            self.finish()

    def finish(self) -> None:
        """End the model's message, and send the messages that were waiting for that."""
        self._drafts.clear()
        self._continues_cut_off_reply = False
        self._message_id = new_id()
        held_messages = self._held_messages
        self._held_messages = []
        for markdown in held_messages:
            self.send_message(markdown)

    def send_message(self, markdown: str) -> None:
        """Send a message from Otto itself. If a reply is streaming, the message waits for its end."""
        if "text" in self._drafts:
            self._held_messages.append(markdown)
        elif markdown:
            gap = "\n\n" if self._last_sent_was_text else ""
            self.send(schema.AgentMessageChunk(content=text_block(gap + markdown), message_id=new_id()))
            self._last_sent_was_text = True

    def send_remark(self, text: str) -> None:
        """Send one line of plain text, as a block quote."""
        self.send_message(f"> {escape_markdown(text)}")

    def send_notice(self, text: str) -> None:
        """Send a warning, outside the conversation if the client can show it there."""
        if self._supports_notices:
            self.send(schema.SessionUpdateNotice(severity="warning", title=one_line(text, 2000)))
        else:
            self.send_remark(text)

    def _open_draft(self, kind: DraftKind) -> SentText:
        if kind not in self._drafts:
            self._drafts[kind] = SentText()
            if kind == "text" and self._last_sent_was_text and not self._continues_cut_off_reply:
                self._send_chunk(kind, "\n\n")
        return self._drafts[kind]

    def _send_chunk(self, kind: DraftKind, text: str) -> None:
        if not text:
            return
        if kind == "text":
            self.send(schema.AgentMessageChunk(content=text_block(text), message_id=self._message_id))
            self._last_sent_was_text = True
        else:
            self.send(schema.AgentThoughtChunk(content=text_block(text), message_id=self._message_id))
