"""A prompt's content blocks, as one message and the things attached to it."""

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


def read_prompt(blocks: Sequence[Any], root: Path) -> tuple[str, list[SuppliedAttachment]]:
    """Content stays out of the message, where it would count as the person's own words."""
    parts: list[str] = []
    given: list[SuppliedAttachment] = []
    typed = "".join(block.text for block in blocks if isinstance(block, schema.TextContentBlock))
    for block in blocks:
        if isinstance(block, schema.TextContentBlock):
            part = block.text
        elif isinstance(block, schema.ResourceContentBlock):
            part = _link(block, root)
        else:
            given.append(one := _given(block, root, len(given) + 1))
            part = "" if f"@{one.name}" in typed else f"[{one.name}]"
        if part and parts and not parts[-1][-1].isspace() and not re.match(r"[\s,;:?)]|[.!](\s|$)", part):
            parts.append(" ")
        parts += filter(None, [part])
    return well_formed("".join(parts)), given


def _given(block: Any, root: Path, number: int) -> SuppliedAttachment:
    if isinstance(block, schema.ImageContentBlock):
        return SuppliedAttachment(f"image {number}", _decoded(block.data), True, _located(block.uri or "")[0])
    if not isinstance(block, schema.EmbeddedResourceContentBlock):
        raise ConfigError("Otto takes no audio. Send text, files or images.")
    resource = block.resource
    path, part = _located(resource.uri)
    name = one_line(_shown(path, root) + part if path else resource.uri, 400)
    if isinstance(resource, schema.TextResourceContents):
        return SuppliedAttachment(name, well_formed(resource.text).encode(), path=path)
    kind = resource.mime_type or ""
    return SuppliedAttachment(
        name, _decoded(resource.blob), kind.startswith("image/") and "svg" not in kind, path
    )


def _link(block: schema.ResourceContentBlock, root: Path) -> str:
    """A file is written as an @ mention, which attaches it."""
    path, part = _located(block.uri)
    if not path:
        return f"[{one_line(block.name)}]({block.uri})"
    name = _shown(path, root)
    if re.search(r'["\n]', name):
        name = path.as_uri()
    elif re.search(r"[^\w./-]", name):
        name = f'"{name}"'
    return f"@{name} ({part})" if part else f"@{name}"


def _located(uri: str) -> tuple[Path | None, str]:
    """The file on this machine, and the part of it, such as `#L3:9`."""
    try:
        url = urlsplit(uri)
        path = Path(url2pathname(url.path))
    except (ValueError, OSError):
        return None, ""
    here = url.scheme == "file" and url.netloc in ("", "localhost") and "\0" not in str(path)
    return (path, url.fragment and f"#{url.fragment}") if here and path.is_absolute() else (None, "")


def _shown(path: Path, root: Path) -> str:
    if path == root:
        return "./"
    return path.relative_to(root).as_posix() if path.is_relative_to(root) else str(path)


def _decoded(data: str) -> bytes:
    try:
        return base64.b64decode("".join(data.split()), validate=True)
    except ValueError:
        raise ConfigError("An attachment is not valid base64. Attach it again.") from None
