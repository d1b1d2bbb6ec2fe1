"""Reading the native clipboard."""

import asyncio
import os
import tempfile
import threading
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass

from otto.core.errors import OttoError
from otto.files.path_completion import format_mention

_PATIENCE_SECONDS = 10
_NOTHING = "The clipboard is empty or out of reach. Linux needs xclip or wl-paste; over SSH, use @PATH."


@dataclass(frozen=True)
class ClipboardContent:
    """An image has a `size`, and its `text` names the file that holds it."""

    text: str
    size: str = ""


async def read_clipboard() -> ClipboardContent:
    result: Future[ClipboardContent] = Future()

    def read() -> None:
        try:
            result.set_result(_image() or _text())
        except OttoError as error:
            result.set_exception(error)

    # The clipboard's owner may never answer, and a pool's thread would then keep Otto from exiting.
    result.set_running_or_notify_cancel()
    threading.Thread(target=read, daemon=True).start()
    try:
        return await asyncio.wait_for(asyncio.wrap_future(result), _PATIENCE_SECONDS)
    except TimeoutError:
        raise OttoError("The program that holds the clipboard didn't answer. Copy it again.") from None


def _image() -> ClipboardContent | None:
    from PIL import Image, ImageGrab

    try:
        found = ImageGrab.grabclipboard()
    except Image.DecompressionBombError:
        raise OttoError("The image on the clipboard is too large. Scale it down, or crop it.") from None
    except (NotImplementedError, OSError, ValueError):
        return None
    if isinstance(found, list):
        return ClipboardContent(" ".join(map(format_mention, found)))
    if found is None:
        return None
    try:
        descriptor, name = tempfile.mkstemp(".png", "otto-paste-")
        with os.fdopen(descriptor, "wb") as file:
            found.convert("RGBA").save(file, "PNG", compress_level=1)
    except OSError as error:
        raise OttoError(f"The image can't be saved in the temporary folder: {error}") from None
    # Quoted, so that what is typed right after the chip isn't read as part of the name.
    return ClipboardContent(f'@"{name}"', f"{found.width}x{found.height}")


def _text() -> ClipboardContent:
    import pyperclip

    with suppress(pyperclip.PyperclipException, OSError, ValueError):
        if text := pyperclip.paste():
            return ClipboardContent(text)
    raise OttoError(_NOTHING)
