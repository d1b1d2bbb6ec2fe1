"""A script that runs a command on a pty. It sends its stdin to the pty, and the pty's output to its stdout.

The terminal driver runs it wherever commands run, by passing its source to `python -c`. That may be an older
Python in a container, so it uses only the standard library.
"""

import os
import signal
import sys
from contextlib import suppress

assert sys.platform != "win32"


def main(columns: int, rows: int, argv: "list[str]") -> int:
    """Run `argv` on a pty of this size, and return its exit code."""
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
        # Python ignores SIGPIPE, and a shell's background job ignores SIGINT. The program would inherit both.
        for number in (signal.SIGPIPE, signal.SIGINT, signal.SIGQUIT):
            signal.signal(number, signal.SIG_DFL)
        os.execvpe(argv[0], argv, dict(os.environ, TERM="xterm-256color"))

    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: sys.exit(1))
    os.set_blocking(master, False)
    stdin = 0
    sources = [stdin, master]
    pending_input = b""
    status = None
    try:
        while True:
            writers = [master] if pending_input and master in sources else []
            readable, writable, _ = select.select(sources, writers, [], 0.02)
            if stdin in readable:
                keys = os.read(stdin, 65536)
                if not keys:
                    return 1
                pending_input += keys
            if writable:
                with suppress(OSError):
                    written = os.write(master, pending_input[:1024])
                    pending_input = pending_input[written:]
            if master in readable and not relay_output(master):
                sources.remove(master)
            if status is None:
                ended, result = os.waitpid(child, os.WNOHANG)
                status = result if ended else None
            elif master not in readable:
                return 128 + os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
    finally:
        # The child leads a session of its own, so stopping this script's process group would not reach it.
        with suppress(OSError):
            foreground_group = os.tcgetpgrp(master)
            if foreground_group > 0:
                os.killpg(foreground_group, signal.SIGKILL)
        with suppress(OSError):
            os.killpg(child, signal.SIGKILL)


def relay_output(master: int) -> bool:
    """Copy what the program has written to stdout. Returns False once the pty is closed."""
    try:
        output = os.read(master, 65536)
    except BlockingIOError:
        return True
    except OSError:
        # This is how Linux reports that the other side of the pty is closed.
        return False
    sys.stdout.buffer.write(output)
    sys.stdout.buffer.flush()
    return bool(output)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3:]))
