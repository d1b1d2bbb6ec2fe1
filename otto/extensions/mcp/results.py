"""Turning an MCP tool's result into text for the model. Binary content is saved to files."""

import base64
import hashlib
import json
import mimetypes
from collections.abc import Collection
from pathlib import Path

from otto.core.messages import Json
from otto.core.text import byte_size, one_line, plural
from otto.core.tools import ToolOutput
from otto.masking.masker import mask, mask_body

# The most files that are saved from one result.
MAX_FILES = 20


def read_result(result: Json, folder: Path, secrets: Collection[str]) -> ToolOutput:
    """Convert a result, saving its files in `folder`. This does blocking I/O, and doesn't limit the size."""
    parts = []
    file_count = 0
    has_text = False
    for block in result.get("content", ()):
        content = block.get("resource", block)
        if "text" in content and "resource" in block:
            parts.append(f"[Resource {content['uri']}]\n{content['text']}")
        elif "text" in content:
            has_text = True
            parts.append(content["text"])
        elif block["type"] == "resource_link":
            about = " ".join(filter(None, [block.get("name"), block.get("description")]))
            parts.append(f"[Link to {block['uri']}: {about}]")
        else:
            file_count += 1
            if file_count <= MAX_FILES:
                parts.append(_save_file(content, folder, secrets))
    if file_count > MAX_FILES:
        parts.append(f"[{plural(file_count - MAX_FILES, 'more file')} left out]")
    structured = result.get("structuredContent")
    if structured is not None and not (has_text and _duplicates_text(structured, parts)):
        parts.append(json.dumps(mask_body({"all": structured}, secrets)["all"], ensure_ascii=False))
    text = mask("\n".join(parts), secrets)
    if result.get("isError"):
        text = text or "The tool failed, and didn't say why."
        return ToolOutput(text, ok=False, summary=one_line(text, 120))
    lines = text.strip().count("\n") + 1
    summary = one_line(text, 80) if lines == 1 else plural(lines, "line")
    return ToolOutput(text or "(no output)", summary=summary)


def _duplicates_text(structured: object, parts: list[str]) -> bool:
    """Whether the structured result only repeats the text, as it does for most servers.

    The SDKs wrap a bare value in an object with one key, so that value is compared too.
    """
    forms = [structured]
    if isinstance(structured, dict) and len(structured) == 1:
        forms.extend(structured.values())
    values = [_parse_if_json(part) for part in parts]
    return any(form in (parts, values) or form in parts or form in values for form in forms)


def _parse_if_json(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def _save_file(block: Json, folder: Path, secrets: Collection[str]) -> str:
    """Save a binary block, and return the line that tells the model where it is."""
    media_type = one_line(block.get("mimeType", "application/octet-stream"), 60)
    try:
        data = base64.b64decode(block.get("data", block.get("blob", "")))
        if media_type.startswith("text/") or media_type.endswith(("json", "yaml", "xml", "pem-file")):
            data = mask(data.decode(errors="surrogateescape"), secrets).encode(errors="surrogateescape")
        extension = mimetypes.guess_extension(media_type) or ".bin"
        path = folder / f"mcp-{hashlib.sha256(data).hexdigest()[:12]}{extension}"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.write_bytes(data)
    except (ValueError, OSError) as error:
        return f"[{media_type} that couldn't be saved: {error}]"
    advice = " (view_image can look at it)" if media_type.startswith("image/") else ""
    return f"[{media_type}, {byte_size(len(data))}, saved as {path}{advice}]"
