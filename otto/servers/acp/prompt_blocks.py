"""Turning the content blocks of an editor's prompt into one message and its attachments."""

import base64
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from acp import schema

from otto.core.errors import ConfigError
from otto.core.text import one_line, well_formed
from otto.turn.attachments import SuppliedAttachment

# Text that starts like this needs no space in front of it.
_SPACE_OR_PUNCTUATION = re.compile(r"[\s,;:?)]|[.!](\s|$)")


def read_prompt(blocks: Sequence[Any], root: Path) -> tuple[str, list[SuppliedAttachment]]:
    """Return the message and its attachments.

    The message has only the name of each attachment. If the content were in the message, Otto would treat it
    as something that the user had said.
    """
    typed = "".join(block.text for block in blocks if isinstance(block, schema.TextContentBlock))
    parts: list[str] = []
    attachments: list[SuppliedAttachment] = []
    for block in blocks:
        if isinstance(block, schema.TextContentBlock):
            part = block.text
        elif isinstance(block, schema.ResourceContentBlock):
            part = _link_as_text(block, root)
        else:
            attachment = _to_attachment(block, root, number=len(attachments) + 1)
            attachments.append(attachment)
            part = "" if f"@{attachment.name}" in typed else f"[{attachment.name}]"
        if not part:
            continue
        if parts and not parts[-1][-1].isspace() and not _SPACE_OR_PUNCTUATION.match(part):
            parts.append(" ")
        parts.append(part)
    return well_formed("".join(parts)), attachments


def _to_attachment(block: Any, root: Path, number: int) -> SuppliedAttachment:
    if isinstance(block, schema.ImageContentBlock):
        path, _ = _local_file(block.uri or "")
        return SuppliedAttachment(f"image {number}", _decode_base64(block.data), is_image=True, path=path)
    if not isinstance(block, schema.EmbeddedResourceContentBlock):
        raise ConfigError("Otto takes no audio. Send text, files or images.")
    resource = block.resource
    path, fragment = _local_file(resource.uri)
    name = one_line(_display_path(path, root) + fragment if path else resource.uri, 400)
    if isinstance(resource, schema.TextResourceContents):
        return SuppliedAttachment(name, well_formed(resource.text).encode(), path=path)
    mime_type = resource.mime_type or ""
    is_image = mime_type.startswith("image/") and "svg" not in mime_type
    return SuppliedAttachment(name, _decode_base64(resource.blob), is_image=is_image, path=path)


def _link_as_text(block: schema.ResourceContentBlock, root: Path) -> str:
    """A link as part of the message.

    A link to a local file becomes an @ mention, which attaches the file. Any other becomes a Markdown link.
    """
    path, fragment = _local_file(block.uri)
    if not path:
        return f"[{one_line(block.name)}]({block.uri})"
    name = _display_path(path, root)
    if re.search(r'["\n]', name):
        # A quoted @ mention can't contain a quote or a newline, but a URI escapes them.
        name = path.as_uri()
    elif re.search(r"[^\w./-]", name):
        name = f'"{name}"'
    return f"@{name} ({fragment})" if fragment else f"@{name}"


def _local_file(uri: str) -> tuple[Path | None, str]:
    """The file on this machine that a URI names, if any, and the part of that file, such as `#L3:9`."""
    try:
        url = urlsplit(uri)
        path = Path(url2pathname(url.path))
    except (ValueError, OSError):
        return None, ""
    is_local = url.scheme == "file" and url.netloc in ("", "localhost")
    if not is_local or not path.is_absolute() or "\0" in str(path):
        return None, ""
    return path, f"#{url.fragment}" if url.fragment else ""


def _display_path(path: Path, root: Path) -> str:
    if path == root:
        return "./"
    return path.relative_to(root).as_posix() if path.is_relative_to(root) else str(path)


def _decode_base64(data: str) -> bytes:
    try:
        return base64.b64decode("".join(data.split()), validate=True)
    except ValueError:
        raise ConfigError("An attachment is not valid base64. Attach it again.") from None
