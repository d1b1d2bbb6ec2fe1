"""What runs in the interpreter. That may be any Python from 3.8 on, with nothing installed.

A request is its length on a line and then that much code. Anything sent while code runs interrupts it.
Each answer is the mark and a line of JSON, among the code's own output.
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
from json import dumps
from os import dup2, getpid, read, write
from typing import Any

_NO_INPUT = "nobody can type here. Put the value in the code"


class Kernel:
    def __init__(self, mark: bytes) -> None:
        self.mark, self.pid, self.folder = mark, getpid(), os.path.realpath(".") + os.sep
        self.requests, self.answers = os.dup(0), os.dup(1)
        dup2(os.open(os.devnull, os.O_RDONLY), 0)
        builtins.input = _no_input
        self.names = vars(builtins)
        self.pristine = dict(self.names)
        self.streams = [_stream(1), _stream(2)]
        self.main = sys.modules["__main__"] = types.ModuleType("__main__")
        self.running = False
        self.cells = 0
        self.loaded: dict[str, tuple[str, object]] = {}
        self.outdated: set[str] = set()
        self.inbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def serve(self) -> None:
        if sys.platform == "win32":
            _thread.start_new_thread(self._listen, ())
        else:
            import fcntl

            # A signal, unlike a thread, can interrupt C code that holds the GIL.
            signal.signal(signal.SIGIO, signal.SIG_IGN)
            fcntl.fcntl(self.requests, fcntl.F_SETOWN, self.pid)
            fcntl.fcntl(self.requests, fcntl.F_SETFL, fcntl.fcntl(self.requests, fcntl.F_GETFL) | os.O_ASYNC)
        while True:
            code = self.inbox.get() if sys.platform == "win32" else self._request()
            if code:
                answer = self._run(code.decode())
                write(self.answers, self.mark + dumps(answer).encode() + b"\n")

    def _request(self) -> bytes:
        head, body = b"", b""
        while not head.endswith(b"\n"):
            head += self._some(1)
        while len(body) < int(head):
            body += self._some(int(head) - len(body))
        return body

    def _some(self, most: int) -> bytes:
        return read(self.requests, most) or os._exit(0)

    def _listen(self) -> None:
        while True:
            if code := self._request():
                self.inbox.put(code)
            elif self.running:
                _thread.interrupt_main()

    def _on_input(self, *_: object) -> None:
        from select import select

        # The signal for the request itself can come late.
        if self.running and select([self.requests], [], [], 0)[0]:
            self.running = False
            raise KeyboardInterrupt

    def _run(self, code: str) -> dict[str, Any]:
        self._tidy()
        self._forget_changed()
        failure = None
        try:
            try:
                self.running = True
                self._execute(code)
            finally:
                self.running = False
        except self.pristine["BaseException"] as error:
            failure = error
        self.names.update(self.pristine)
        if getpid() != self.pid:
            os._exit(0)
        self._tidy()
        self._note_loaded()
        if isinstance(failure, SystemExit) and not failure.code:
            failure = None
        if failure is not None:
            self._show(failure)
        error_name = "" if failure is None else type(failure).__name__
        return {"error": error_name, "outdated": sorted(self.outdated)}

    def _execute(self, code: str) -> None:
        self.cells += 1
        name = f"<call {self.cells}>"
        linecache.cache[name] = (len(code), None, code.splitlines(True), name)
        tree = ast.parse(code, name)
        last = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
        exec(compile(tree, name, "exec", dont_inherit=True), vars(self.main))
        self.names.update(self.pristine)
        if isinstance(last, ast.Expr):
            value = eval(
                compile(ast.Expression(last.value), name, "eval", dont_inherit=True), vars(self.main)
            )
            if value is not None:
                self.streams[0].write(f"{value!r}\n")

    def _tidy(self) -> None:
        """Undo whatever the code did to the ways in and out."""
        for number, stream in enumerate(self.streams, 1):
            try:
                dup2(self.answers, number)
                stream.flush()
            except (OSError, ValueError):
                self.streams[number - 1] = _stream(number)
        sys.stdout, sys.stderr = self.streams
        if sys.platform != "win32":
            signal.signal(signal.SIGIO, self._on_input)

    def _show(self, failure: BaseException) -> None:
        report = traceback.TracebackException.from_exception(failure)
        frames = report.stack
        first = next(
            (at for at, frame in enumerate(frames) if frame.filename.startswith("<call ")), len(frames)
        )
        frames[:] = [frame for frame in frames[first:] if frame.filename != "<string>"]
        self.streams[1].write("".join(report.format()))

    def _note_loaded(self) -> None:
        for name, module in list(sys.modules.items()):
            # Asking a lazy module for an attribute would import it.
            file = (
                name not in self.loaded and type(module) is types.ModuleType and vars(module).get("__file__")
            )
            if isinstance(file, str) and file.endswith(".py") and "-packages" not in file:
                file = os.path.abspath(file)  # noqa: PTH100
                if file.startswith(self.folder) and not file.startswith(sys.base_prefix + os.sep + "lib"):
                    self.loaded[name] = file, _state(file)
                    self.outdated.discard(name)

    def _forget_changed(self) -> None:
        """Else `import` would give the code as it was. One module may hold another, so all go."""
        importlib.invalidate_caches()
        if changed := [name for name, (file, state) in self.loaded.items() if _state(file) != state]:
            self.outdated.update(name for name in changed if _state(self.loaded[name][0]))
            for name in self.loaded:
                sys.modules.pop(name, None)
            self.loaded.clear()


def _state(file: str) -> object:
    with contextlib.suppress(OSError):
        facts = os.stat(file)  # noqa: PTH116
        return facts.st_mtime_ns, facts.st_size, facts.st_ino
    return None


def _stream(number: int) -> Any:
    return os.fdopen(number, "w", 1, "utf-8", "backslashreplace", closefd=False)


def _no_input(prompt: object = "") -> str:
    raise EOFError(_NO_INPUT)


def main(mark: bytes) -> None:
    # Bytecode is trusted by the second and the size, which an edit may leave the same.
    sys.dont_write_bytecode = True
    sys.path.insert(0, os.path.realpath("."))
    if sys.prefix != sys.base_prefix:
        os.environ["PATH"] = os.path.dirname(sys.executable) + os.pathsep + os.environ.get("PATH", "")  # noqa: PTH120
    os.environ.setdefault("MPLBACKEND", "Agg")
    Kernel(mark).serve()
