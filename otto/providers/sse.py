"""A parser for server-sent events.

httpx2 has such a parser, but it drops the `error:` lines with which llama.cpp reports a failure.
"""

import codecs

MAX_EVENT_BYTES = 16 * 2**20


class EventParser:
    """Turns chunks of bytes into (event name, data) pairs.

    Lines that are not part of an event collect in `other_lines`. They matter because a server that ignores
    the request's `stream` option answers with plain JSON, and Gemini writes its errors that way.
    """

    def __init__(self) -> None:
        self.other_lines = bytearray()
        self._line = bytearray()
        self._data = bytearray()
        self._name = b""
        self._after_cr = False

    def feed(self, chunk: bytes) -> list[tuple[str, str]]:
        events: list[tuple[str, str]] = []
        for piece in chunk.splitlines(keepends=True):
            ends_split_crlf = self._after_cr and piece == b"\n"
            self._after_cr = piece.endswith(b"\r")
            if ends_split_crlf:
                continue
            self._line += piece
            if piece.endswith((b"\n", b"\r")):
                self._read_line(bytes(self._line).rstrip(b"\r\n"), events)
                self._line.clear()
            if len(self._line) + len(self._data) + len(self.other_lines) > MAX_EVENT_BYTES:
                raise ValueError(f"an event is larger than {MAX_EVENT_BYTES // 2**20} MB")
        return events

    def close(self) -> list[tuple[str, str]]:
        """Return the last event, in case the server left out the blank line after it."""
        self._after_cr = False
        return self.feed(b"\n\n")

    def _read_line(self, line: bytes, events: list[tuple[str, str]]) -> None:
        line = line.removeprefix(codecs.BOM_UTF8)
        field, _, value = line.partition(b":")
        if not line:
            if data := self._data.strip():
                events.append((self._name.decode(errors="replace"), data.decode(errors="replace")))
            self._data.clear()
            self._name = b""
        elif field == b"data":
            self._data += value.removeprefix(b" ") + b"\n"
        elif field == b"event":
            self._name = value.strip()
        elif field == b"error":
            # llama.cpp reports failures in a field of its own.
            events.append(("error", value.decode(errors="replace")))
        elif field not in (b"", b"id", b"retry"):
            self.other_lines += line + b"\n"
