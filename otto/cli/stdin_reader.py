"""Reading the input that is piped in beside a prompt."""

import os
import re
import stat
import sys
import time
from collections.abc import Callable
from contextlib import suppress

from otto.core.piped_input import PartialText
from otto.core.text import byte_size, well_formed
from otto.files.encoding import Encoding, encoding_of

MAX_KEPT_BYTES = 8 * 1024 * 1024
MAX_READ_BYTES = 4096 * 1024 * 1024
FIRST_BYTE_SECONDS = 2.0

_NOTICE_SECONDS = 2.0
_LONGEST_LINE = 64 * 1024
# Control codes that no terminal output has.
_BINARY_BYTE = re.compile(rb"[\x01-\x06\x10-\x1a\x1c-\x1f]")

Warn = Callable[[str], object]


class _Ends:
    """The two ends of a stream, `MOST_BYTES` in all. `stopped` says that it was not read to its end."""

    def __init__(self) -> None:
        self.head = bytearray()
        self.size = 0
        self.stopped = False
        self._tail = bytearray()

    def add(self, piece: bytes) -> None:
        room = MAX_KEPT_BYTES // 2 - len(self.head)
        self.head += piece[:room]
        self._tail += piece[room:]
        del self._tail[: -MAX_KEPT_BYTES // 2]
        self.size += len(piece)

    def text(self) -> str | None:
        """None if the stream is not text."""
        head, tail = bytes(self.head), bytes(self._tail)
        if not (encoding := _encoding(head + tail)):
            return None
        if self.size <= MAX_KEPT_BYTES:
            text = _decoded(head + tail, encoding)
            return PartialText(text, self.size, 0, ended=False) if self.stopped else text
        # Whole lines, so that the cut leaves no half of a secret, which masking would miss.
        newline = "\n".encode(encoding.name)
        if (last := head.rfind(newline, -_LONGEST_LINE)) >= 0:
            head = head[: last + len(newline)]
        if (first := tail.find(newline, 0, _LONGEST_LINE)) >= 0:
            tail = tail[first + len(newline) :]
        dropped = self.size - len(head) - len(tail)
        gap = f"[… {byte_size(dropped)} of the input were not kept here …]\n"
        text = _decoded(head, encoding) + gap + _decoded(tail, encoding)
        return PartialText(text, self.size, dropped, ended=not self.stopped)


def read_piped_input(patient: bool, warn: Warn) -> str:
    """All of stdin, or both ends of it. Unless `patient`, a stdin that isn't meant for Otto gives nothing."""
    ends = _Ends()
    try:
        if sys.stdin is not None and (patient or _is_input()):
            _collect(ends, patient, warn)
    except OSError as error:
        # A stdin that is closed, or open only for writing, has nothing to give.
        if ends.size:
            ends.stopped = True
            warn(f"stdin can't be read to its end ({error.strerror}). Otto goes on with what came.")
    if not ends.size:
        return ""
    if (text := ends.text()) is None:
        warn("The input on stdin is not text, so it was left out. Name it as a file instead.")
        return ""
    if ends.size > MAX_KEPT_BYTES:
        warn(
            f"stdin gave {byte_size(ends.size)}, of which the first and last {byte_size(MAX_KEPT_BYTES // 2)} "
            "are kept. Put it in a file for Otto to search all of it."
        )
    return text if text.strip() else ""


def _encoding(data: bytes) -> Encoding | None:
    """None for binary input. NULs alone don't make it so: `find -print0` and a crashed log have them."""
    if encoding := encoding_of(data):
        return encoding
    return None if _BINARY_BYTE.search(data) else encoding_of(data.replace(b"\0", b"\n"))


def _decoded(data: bytes, encoding: Encoding) -> str:
    text = well_formed(encoding.decode(data)).removeprefix("\ufeff").replace("\r\n", "\n")
    return re.sub("\0+", "\n", text)


def _is_input() -> bool:
    mode = os.fstat(0).st_mode
    if stat.S_ISREG(mode):
        # A file that is partly read belongs to the script around Otto, as in `while read ... done < list`.
        return os.lseek(0, 0, os.SEEK_CUR) == 0
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)


def _collect(ends: _Ends, patient: bool, warn: Warn) -> None:
    notice_at: float | None = time.monotonic() + _NOTICE_SECONDS
    if not patient and not _ready(FIRST_BYTE_SECONDS):
        from otto.cli.stdin_writer_check import in_pipeline

        # The writer may have written and ended while Otto looked for it.
        if not in_pipeline() and not _ready(0):
            warn("Nothing came on stdin. To wait for it, add --stdin. To skip the wait, add --no-stdin.")
            return
    may_be_endless = not patient and not stat.S_ISREG(os.fstat(0).st_mode)
    while True:
        if notice_at is not None and time.monotonic() >= notice_at:
            notice_at = None
            so_far = f"{byte_size(ends.size)} so far" if ends.size else "nothing yet"
            warn(f"Waiting for the end of the input on stdin ({so_far}). Ctrl+C stops; --no-stdin skips it.")
        if not _ready(0.25):
            continue
        if not (piece := os.read(0, 1 << 20)):
            return
        ends.add(piece)
        if may_be_endless and ends.size > MAX_READ_BYTES:
            ends.stopped = True
            warn(f"stdin hasn't ended after {byte_size(MAX_READ_BYTES)}. To read it all, add --stdin.")
            return


def _ready(seconds: float) -> bool:
    if sys.platform == "win32":
        import _winapi
        import msvcrt

        deadline = time.monotonic() + seconds
        # It raises for a file, and at a pipe's end. Reading either doesn't block.
        with suppress(OSError):
            while not _winapi.PeekNamedPipe(msvcrt.get_osfhandle(0))[0]:
                if time.monotonic() > deadline:
                    return False
                time.sleep(0.02)
        return True
    import select

    return bool(select.select([0], [], [], seconds)[0])
