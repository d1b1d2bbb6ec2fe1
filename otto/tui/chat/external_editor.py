"""Writing a message in the user's own editor."""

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

_FALLBACK_EDITORS = ("notepad",) if sys.platform == "win32" else ("editor", "nano", "vi")
# A shell's exit code for a program that it can't find.
_NOT_FOUND = 127


def edit_text(app: App[object], text: str, environ: Mapping[str, str]) -> str:
    """Open the text in the user's editor, and return what they save. Raises `OttoError` if that fails.

    It blocks the screen's event loop on purpose, because nothing may draw over the editor. A running turn
    continues, because it is on another thread.
    """
    editor = _editor_command(environ)
    try:
        with tempfile.TemporaryDirectory(prefix="otto-", ignore_cleanup_errors=True) as folder:
            file = Path(folder) / "message.md"
            file.write_text(f"{well_formed(text)}\n" if text else "", encoding="utf-8")
            with app.suspend():
                exit_code = _run_editor(editor, file, environ)
            if exit_code == 0:
                return file.read_text(encoding="utf-8-sig", errors="replace").rstrip()
    except SuspendNotSupported:
        raise OttoError("An editor needs a terminal.") from None
    except OSError as error:
        raise OttoError(f"The editor's file can't be used ({error.strerror}). Nothing changed.") from None
    problem = (
        "can't be run. Set VISUAL or EDITOR" if exit_code == _NOT_FOUND else f"ended with code {exit_code}"
    )
    raise OttoError(f"The editor `{one_line(editor, 60)}` {problem}. Your message is as it was.")


def _editor_command(environ: Mapping[str, str]) -> str:
    """The command line that starts the user's editor. It may include arguments."""
    configured = environ.get("VISUAL", "").strip() or environ.get("EDITOR", "").strip()
    return configured or next(filter(shutil.which, _FALLBACK_EDITORS), _FALLBACK_EDITORS[-1])


def _run_editor(editor: str, file: Path, environ: Mapping[str, str]) -> int:
    """Return the editor's exit code. This never raises, because Textual would then stay suspended."""
    try:
        if sys.platform == "win32":
            process = subprocess.Popen(f'{editor} "{file}"', shell=True, env=environ)
        else:
            process = subprocess.Popen(["/bin/sh", "-c", f'{editor} "$1"', "sh", file], env=environ)
    except OSError:
        return _NOT_FOUND
    # Ctrl+C in the editor reaches this process too, so Otto ignores it until the editor exits.
    previous_handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        return process.wait()
    finally:
        signal.signal(signal.SIGINT, previous_handler)
