"""The program that runs the model's code inside a Python process that stays alive between tool calls.

That process may be any Python from 3.8 on, with nothing installed, so this file imports only the standard
library. `interpreter.py` sends its source over stdin.

A request is a line with a length, followed by that many bytes of code. Anything that is sent while code runs
interrupts the code. Each reply goes to stdout, among the code's own output: it is the reply marker, a random
text that Otto chose, followed by one line of JSON.
"""

from __future__ import annotations

import _thread
import ast
import builtins
import contextlib
import importlib
import linecache
import os
import queue
import signal
import sys
import traceback
import types

# These are imported by name, so that they still work if the model's code replaces them in their modules.
from json import dumps
from os import dup2, getpid, read, write
from typing import Any

_NO_INPUT = "nobody can type here. Put the value in the code"


class PythonKernel:
    """Reads requests and runs their code, all in one `__main__` module."""

    def __init__(self, reply_marker: bytes) -> None:
        self.reply_marker = reply_marker
        self.pid = getpid()
        self.workspace_prefix = os.path.realpath(".") + os.sep
        # The kernel keeps its own copies of stdin and stdout, and the code gets an empty stdin.
        self.request_descriptor = os.dup(0)
        self.reply_descriptor = os.dup(1)
        dup2(os.open(os.devnull, os.O_RDONLY), 0)
        builtins.input = _refuse_input
        # The code may replace builtins that the kernel needs, so they are put back after each call.
        self.builtins = vars(builtins)
        self.original_builtins = dict(self.builtins)
        self.stdout_and_stderr = [_text_stream(1), _text_stream(2)]
        self.main_module = sys.modules["__main__"] = types.ModuleType("__main__")
        self.is_running_code = False
        self.call_count = 0
        # For each module that was imported from the workspace, its file and that file's `_file_stamp` at the
        # time.
        self.workspace_modules: dict[str, tuple[str, object]] = {}
        self.outdated_modules: set[str] = set()
        self.windows_requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def serve(self) -> None:
        """Answer requests until stdin closes."""
        if sys.platform == "win32":
            _thread.start_new_thread(self._read_requests_on_windows, ())
        else:
            import fcntl

            # New input raises SIGIO. A signal, unlike a thread, can interrupt C code that holds the GIL.
            signal.signal(signal.SIGIO, signal.SIG_IGN)
            fcntl.fcntl(self.request_descriptor, fcntl.F_SETOWN, self.pid)
            flags = fcntl.fcntl(self.request_descriptor, fcntl.F_GETFL)
            fcntl.fcntl(self.request_descriptor, fcntl.F_SETFL, flags | os.O_ASYNC)
        while True:
            code = self.windows_requests.get() if sys.platform == "win32" else self._read_request()
            if code:
                reply = self._run(code.decode())
                write(self.reply_descriptor, self.reply_marker + dumps(reply).encode() + b"\n")

    def _read_request(self) -> bytes:
        length_line = b""
        while not length_line.endswith(b"\n"):
            length_line += self._read_or_exit(1)
        code = b""
        while len(code) < int(length_line):
            code += self._read_or_exit(int(length_line) - len(code))
        return code

    def _read_or_exit(self, max_bytes: int) -> bytes:
        data = read(self.request_descriptor, max_bytes)
        if not data:
            os._exit(0)
        return data

    def _read_requests_on_windows(self) -> None:
        """Windows has no SIGIO, so a thread reads the requests. An empty request is an interrupt."""
        while True:
            if code := self._read_request():
                self.windows_requests.put(code)
            elif self.is_running_code:
                _thread.interrupt_main()

    def _interrupt_on_input(self, *_: object) -> None:
        from select import select

        # The signal for the request itself can come late, so there must really be more input waiting.
        if self.is_running_code and select([self.request_descriptor], [], [], 0)[0]:
            self.is_running_code = False
            raise KeyboardInterrupt

    def _run(self, code: str) -> dict[str, Any]:
        """Run one request's code, print any traceback, and return the reply."""
        self._restore_streams()
        self._unload_changed_modules()
        failure = None
        try:
            try:
                self.is_running_code = True
                self._execute(code)
            finally:
                self.is_running_code = False
        except self.original_builtins["BaseException"] as error:
            failure = error
        self.builtins.update(self.original_builtins)
        if getpid() != self.pid:
            # The code forked, and this is the child. Only the parent may reply.
            os._exit(0)
        self._restore_streams()
        self._record_workspace_modules()
        if isinstance(failure, SystemExit) and not failure.code:
            failure = None
        if failure is not None:
            self._print_traceback(failure)
        exception_name = "" if failure is None else type(failure).__name__
        return {"error": exception_name, "outdated": sorted(self.outdated_modules)}

    def _execute(self, code: str) -> None:
        """Run `code`. If it ends in an expression, print the value, as Python's own prompt does."""
        self.call_count += 1
        file_name = f"<call {self.call_count}>"
        linecache.cache[file_name] = (len(code), None, code.splitlines(True), file_name)
        tree = ast.parse(code, file_name)
        last = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
        exec(compile(tree, file_name, "exec", dont_inherit=True), vars(self.main_module))
        self.builtins.update(self.original_builtins)
        if isinstance(last, ast.Expr):
            expression = compile(ast.Expression(last.value), file_name, "eval", dont_inherit=True)
            value = eval(expression, vars(self.main_module))
            if value is not None:
                self.stdout_and_stderr[0].write(f"{value!r}\n")

    def _restore_streams(self) -> None:
        """Undo whatever the code did to stdout, to stderr and to the handler for interrupts."""
        for descriptor, stream in enumerate(self.stdout_and_stderr, 1):
            try:
                dup2(self.reply_descriptor, descriptor)
                stream.flush()
            except (OSError, ValueError):
                self.stdout_and_stderr[descriptor - 1] = _text_stream(descriptor)
        sys.stdout, sys.stderr = self.stdout_and_stderr
        if sys.platform != "win32":
            signal.signal(signal.SIGIO, self._interrupt_on_input)

    def _print_traceback(self, failure: BaseException) -> None:
        """Print the traceback without the kernel's own frames, whose file name is "<string>"."""
        report = traceback.TracebackException.from_exception(failure)
        frames = report.stack
        code_indexes = (index for index, frame in enumerate(frames) if frame.filename.startswith("<call "))
        first_index = next(code_indexes, len(frames))
        frames[:] = [frame for frame in frames[first_index:] if frame.filename != "<string>"]
        self.stdout_and_stderr[1].write("".join(report.format()))

    def _record_workspace_modules(self) -> None:
        for name, module in list(sys.modules.items()):
            # Only plain modules are looked at, because asking a lazy one for an attribute would import it.
            if name in self.workspace_modules or type(module) is not types.ModuleType:
                continue
            file = vars(module).get("__file__")
            if isinstance(file, str) and file.endswith(".py") and "-packages" not in file:
                file = os.path.abspath(file)  # noqa: PTH100
                is_standard_library = file.startswith(sys.base_prefix + os.sep + "lib")
                if file.startswith(self.workspace_prefix) and not is_standard_library:
                    self.workspace_modules[name] = file, _file_stamp(file)
                    self.outdated_modules.discard(name)

    def _unload_changed_modules(self) -> None:
        """Make the next `import` read the workspace's files again, if any of them has changed.

        All of the workspace's modules are unloaded, because an unchanged module may have imported a changed
        one.
        """
        importlib.invalidate_caches()
        any_changed = False
        for name, (file, old_stamp) in self.workspace_modules.items():
            stamp = _file_stamp(file)
            if stamp != old_stamp:
                any_changed = True
                if stamp is not None:
                    self.outdated_modules.add(name)
        if any_changed:
            for name in self.workspace_modules:
                sys.modules.pop(name, None)
            self.workspace_modules.clear()


def _file_stamp(file: str) -> object:
    """A value that changes when the file does, or None if it is missing."""
    with contextlib.suppress(OSError):
        status = os.stat(file)  # noqa: PTH116
        return status.st_mtime_ns, status.st_size, status.st_ino
    return None


def _text_stream(descriptor: int) -> Any:
    return os.fdopen(descriptor, "w", buffering=1, encoding="utf-8", errors="backslashreplace", closefd=False)


def _refuse_input(prompt: object = "") -> str:
    raise EOFError(_NO_INPUT)


def main(reply_marker: bytes) -> None:
    # Python trusts cached bytecode if the source has the same size, and the same time to the second. A quick
    # edit may change neither.
    sys.dont_write_bytecode = True
    sys.path.insert(0, os.path.realpath("."))
    if sys.prefix != sys.base_prefix:
        # In a virtual environment, programs that the code starts should come from that environment too.
        os.environ["PATH"] = os.path.dirname(sys.executable) + os.pathsep + os.environ.get("PATH", "")  # noqa: PTH120
    os.environ.setdefault("MPLBACKEND", "Agg")
    PythonKernel(reply_marker).serve()
