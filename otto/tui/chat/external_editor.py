"""Writing a message in the person's own editor."""

import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from textual.app import App, SuspendNotSupported

from otto.core.errors import OttoError
from otto.core.text import one_line, well_formed

_FALLBACKS = ("notepad",) if sys.platform == "win32" else ("editor", "nano", "vi")
_NOT_FOUND = 127


def edited(app: App[None], text: str, environ: Mapping[str, str]) -> str:
    """It blocks the screen's loop on purpose: nothing may draw over the editor. The core's loop goes on."""
    editor = environ.get("VISUAL", "").strip() or environ.get("EDITOR", "").strip()
    editor = editor or next(filter(shutil.which, _FALLBACKS), _FALLBACKS[-1])
    try:
        with tempfile.TemporaryDirectory(prefix="otto-", ignore_cleanup_errors=True) as folder:
            file = Path(folder) / "message.md"
            file.write_text(well_formed(text) + "\n" * bool(text), encoding="utf-8")
            with app.suspend():
                code = _run(editor, file, environ)
            if code == 0:
                return file.read_text(encoding="utf-8-sig", errors="replace").rstrip()
    except SuspendNotSupported:
        raise OttoError("An editor needs a terminal.") from None
    except OSError as error:
        raise OttoError(f"The editor's file can't be used ({error.strerror}). Nothing changed.") from None
    why = "can't be run. Set VISUAL or EDITOR" if code == _NOT_FOUND else f"ended with code {code}"
    raise OttoError(f"The editor `{one_line(editor, 60)}` {why}. Your message is as it was.")


def _run(editor: str, file: Path, environ: Mapping[str, str]) -> int:
    """It never raises, as Textual would then stay suspended. The variable holds a command line."""
    try:
        if sys.platform == "win32":
            process = subprocess.Popen(f'{editor} "{file}"', shell=True, env=environ)
        else:
            process = subprocess.Popen(["/bin/sh", "-c", f'{editor} "$1"', "sh", file], env=environ)
    except OSError:
        return _NOT_FOUND
    # Ctrl+C in the editor reaches this process too.
    before = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        return process.wait()
    finally:
        signal.signal(signal.SIGINT, before)
