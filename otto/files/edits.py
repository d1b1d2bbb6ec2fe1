"""Changing a file's text while keeping every other byte.

A model sees no BOM, no carriage return before a line feed, and U+FFFD for each byte that isn't
in the file's encoding. Edits are matched against that view and then carried back to the real bytes.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Collection
from dataclasses import dataclass, field

from otto.core.errors import ToolError
from otto.core.text import well_formed
from otto.files.diffs import line_changes, split_lines
from otto.files.edit_match_checks import cuts_a_word, refuse_cutting_numbers, refuse_repeats
from otto.files.edit_matching import EditMatch, locate
from otto.files.encoding import UTF8, encoding_of
from otto.files.masked_text import secrets_near
from otto.files.recoding import encode_change
from otto.masking.finding import MASK
from otto.masking.unmasking import unmask, unmask_copies, unmask_quote

_BOM = "\ufeff"


@dataclass(frozen=True)
class EditResult:
    """The result of an edit. `how` says why the match needs a look, and is empty if it doesn't.

    `replaced` is the real text of an `old` that had masks in it, and is otherwise empty.
    """

    data: bytes
    count: int
    match_note: str
    unmasked_old: str = field(repr=False)


def apply_edit(
    data: bytes,
    old: str,
    new: str,
    *,
    replace_all: bool = False,
    secrets: Collection[str] = (),
    earlier_lines: str = "",
) -> EditResult:
    """`old` and `new` have the file's secrets masked, as the model saw them.

    `earlier` has lines that the file had before, which `new` may put back.
    """
    encoding = encoding_of(data)
    if encoding is None:
        raise ToolError("This is a binary file. Change it with a command.")
    old, new = _view(old), _view(new)
    text = encoding.decode(data)
    if old.startswith(_BOM) and text.startswith(_BOM):
        old, new = old[1:], new.removeprefix(_BOM)
    if not old:
        raise ToolError("`old` is empty. Quote the text to replace, or use write_file for a whole file.")
    if old == new:
        raise ToolError("`old` and `new` are the same, so there is nothing to change.")
    view = _view(text.removeprefix(_BOM))
    if _ends_lines_with_cr(view):
        old, new = old.replace("\n", "\r"), new.replace("\n", "\r")
    has_masks = MASK in old
    old = unmask_quote(old, view, secrets)
    new = unmask_copies(unmask(new, old, secrets), f"{view}\n{earlier_lines}", secrets)
    hits, how = locate(view, old, new, replace_all, secrets)
    _refuse_cutting_secrets(view, hits, secrets)
    refuse_repeats(view, hits)
    refuse_cutting_numbers(view, hits)
    if not how and cuts_a_word(view, hits):
        how = "as part of a longer word"
    return EditResult(
        encode_change(data, encoding, _apply(text, hits)), len(hits), how, old if has_masks else ""
    )


def rewrite_content(data: bytes, content: str, secrets: Collection[str] = ()) -> bytes:
    """`content` in the encoding of `data`, and with its BOM and line endings unless it brings its own."""
    encoding = encoding_of(data)
    if encoding is None or not content:
        return content.encode()
    text = encoding.decode(data)
    view = _view(text.removeprefix(_BOM))
    if _ends_lines_with_cr(view) and "\r\n" not in content:
        content = content.replace("\n", "\r")
    content = unmask(content, view, secrets)
    if encoding != UTF8:
        content = content.removeprefix(_BOM)
    if "\r\n" not in content and not content.startswith(_BOM):
        content = _apply(text, [EditMatch(0, len(view), content)])
    elif text.startswith(_BOM):
        content = _BOM + content.removeprefix(_BOM)
    return encode_change(data, encoding, content)


def _refuse_cutting_secrets(text: str, hits: list[EditMatch], secrets: Collection[str]) -> None:
    """The model can't see inside a secret, so it never means to match a part of one."""
    edges = [edge for hit in hits for edge in (hit.start, hit.end)]
    for start, end in secrets_near(text, secrets, edges[0], edges[-1]):
        after_start = bisect_right(edges, start)
        if after_start < len(edges) and edges[after_start] < end:
            raise ToolError(f"`old` also matches a key, which you see as {MASK}. Add neighbouring text.")


def _ends_lines_with_cr(view: str) -> bool:
    """As classic Mac OS did, and some spreadsheets' CSV files still do."""
    return "\r" in view and "\n" not in view


def _view(text: str) -> str:
    return well_formed(text).replace("\r\n", "\n")


def _apply(text: str, hits: list[EditMatch]) -> str:
    bom = _BOM if text.startswith(_BOM) else ""
    text = text.removeprefix(_BOM)
    # Where each CRLF lies in the view.
    crlfs = [found.start() - k for k, found in enumerate(re.finditer("\r\n", text))]
    pieces = [bom]
    at, line_end = 0, -1
    last_break = text.rfind("\n")
    for hit in hits:
        start, end = (offset + bisect_left(crlfs, offset) for offset in (hit.start, hit.end))
        if line_end < start:
            line_end = text.find("\n", start) if start <= last_break else last_break
        ending = "\r\n" if line_end > 0 and text[line_end - 1] == "\r" else "\n"
        pieces += text[at:start], _restore(text[start:end], hit.replacement, ending)
        at = end
    return "".join([*pieces, text[at:]])


def _restore(original: str, replacement: str, ending: str) -> str:
    """Give the lines that `replacement` keeps their own bytes, and new lines their neighbour's ending."""
    if "\r\n" not in original and well_formed(original) == original:
        return replacement.replace("\n", "\n" if "\n" in original else ending)
    raw, wanted = split_lines(original), split_lines(replacement)
    pieces: list[str] = []
    at = 0
    for i1, i2, j1, j2 in line_changes([_view(line) for line in raw], wanted):
        pieces += raw[at:i1]
        lines = []
        for k, line in enumerate(wanted[j1:j2]):
            row = max(0, min(i1 + k, i2 - 1))
            neighbour = raw[row] if raw[row].endswith("\n") else raw[max(0, row - 1)]
            if neighbour.endswith("\n"):
                ending = "\r\n" if neighbour.endswith("\r\n") else "\n"
            lines.append(line.replace("\n", ending))
        pieces.append(_restore_bytes("".join(raw[i1:i2]), "".join(lines)))
        at = i2
    return "".join(pieces + raw[at:])


def _restore_bytes(original: str, changed: str) -> str:
    """Put back the bytes that a changed line quotes as U+FFFD, when it quotes them all."""
    if "\ufffd" not in changed:
        return changed
    odd = re.findall("[\udc80-\udcff\ufffd]", original)
    if len(odd) == changed.count("\ufffd"):
        supply = iter(odd)
        return re.sub("\ufffd", lambda _: next(supply), changed)
    if well_formed(original) != original:
        raise ToolError(
            "The change touches bytes that aren't valid text, shown as \ufffd, and would damage them. "
            "Use edit_file on the text next to them, leaving them out of `old` and `new`."
        )
    return changed
