"""Reading text or an image from the operating system's clipboard, for Ctrl+V."""

import asyncio
import os
import tempfile
import threading
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass

from otto.core.errors import OttoError
from otto.files.path_completion import format_mention

_TIMEOUT_SECONDS = 10


@dataclass(frozen=True)
class ClipboardContent:
    """What to insert into the message. For an image or copied files, `text` is their `@` mentions."""

    text: str
    # The image's size in pixels, such as "800x600". It is empty unless the clipboard held an image.
    image_size: str = ""


async def read_clipboard() -> ClipboardContent:
    """Read what is on the clipboard. Raises `OttoError` if there is nothing to paste."""
    result: Future[ClipboardContent] = Future()

    def read() -> None:
        try:
            result.set_result(_read_image_or_files() or _read_text())
        except OttoError as error:
            result.set_exception(error)

    # The program that holds the clipboard may never answer. A pool's thread would then keep Otto from
    # exiting, so this uses a daemon thread.
    result.set_running_or_notify_cancel()
    threading.Thread(target=read, daemon=True).start()
    try:
        return await asyncio.wait_for(asyncio.wrap_future(result), _TIMEOUT_SECONDS)
    except TimeoutError:
        raise OttoError("The program that holds the clipboard didn't answer. Copy it again.") from None


def _read_image_or_files() -> ClipboardContent | None:
    """Read an image or copied files. An image is saved to a temporary file, so a message can name it."""
    from PIL import Image, ImageGrab

    try:
        grabbed = ImageGrab.grabclipboard()
    except Image.DecompressionBombError:
        raise OttoError("The image on the clipboard is too large. Scale it down, or crop it.") from None
    except (NotImplementedError, OSError, ValueError):
        return None
    if grabbed is None:
        return None
    if isinstance(grabbed, list):
        return ClipboardContent(" ".join(map(format_mention, grabbed)))
    try:
        descriptor, name = tempfile.mkstemp(".png", "otto-paste-")
        with os.fdopen(descriptor, "wb") as file:
            grabbed.convert("RGBA").save(file, "PNG", compress_level=1)
    except OSError as error:
        raise OttoError(f"The image can't be saved in the temporary folder: {error}") from None
    # The name is quoted, so that what is typed right after it isn't read as part of it.
    return ClipboardContent(f'@"{name}"', f"{grabbed.width}x{grabbed.height}")


def _read_text() -> ClipboardContent:
    import pyperclip

    with suppress(pyperclip.PyperclipException, OSError, ValueError):
        if text := pyperclip.paste():
            return ClipboardContent(text)
    raise OttoError(
        "The clipboard is empty or out of reach. Linux needs xclip or wl-paste; over SSH, use @PATH."
    )
