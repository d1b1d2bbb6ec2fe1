"""Holds a pty for a command, where the command runs: stdin is the keyboard and stdout the screen.

It is run as source text, perhaps by a container's older Python, so it uses only the standard library.
"""

import os
import signal
import sys
from contextlib import suppress

assert sys.platform != "win32"


def main(columns: int, rows: int, argv: "list[str]") -> int:
    import fcntl
    import pty
    import select
    import struct
    import termios

    child, master = pty.fork()
    if not child:
        fcntl.ioctl(0, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))
        for name in ("COLUMNS", "LINES"):
            os.environ.pop(name, None)
        # Python ignores SIGPIPE and a shell's background job SIGINT, and a program would inherit that.
        for number in (signal.SIGPIPE, signal.SIGINT, signal.SIGQUIT):
            signal.signal(number, signal.SIG_DFL)
        os.execvpe(argv[0], argv, dict(os.environ, TERM="xterm-256color"))

    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: sys.exit(1))
    os.set_blocking(master, False)
    sources, pending_input, status = [0, master], b"", None
    try:
        while True:
            writers = [master] if pending_input and master in sources else []
            readable, writable, _ = select.select(sources, writers, [], 0.02)
            if 0 in readable:
                keys = os.read(0, 65536)
                if not keys:
                    return 1
                pending_input += keys
            if writable:
                with suppress(OSError):
                    pending_input = pending_input[os.write(master, pending_input[:1024]) :]
            if master in readable and not relay_output(master):
                sources.remove(master)
            if status is None:
                ended, result = os.waitpid(child, os.WNOHANG)
                status = result if ended else None
            elif master not in readable:
                return 128 + os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
    finally:
        # It leads a session of its own, where ending this one wouldn't reach it.
        with suppress(OSError):
            foreground_group = os.tcgetpgrp(master)
            if foreground_group > 0:
                os.killpg(foreground_group, signal.SIGKILL)
        with suppress(OSError):
            os.killpg(child, signal.SIGKILL)


def relay_output(master: int) -> bool:
    try:
        output = os.read(master, 65536)
    except BlockingIOError:
        return True
    except OSError:
        # Linux's way to say that the other side is closed.
        return False
    sys.stdout.buffer.write(output)
    sys.stdout.buffer.flush()
    return bool(output)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3:]))
