"""Applying a model's edit to a file's bytes, so that every byte outside the edit stays the same.

The model sees a simplified "view" of a file: it has no byte order mark (BOM), its line endings are line
feeds, and a byte that isn't valid in the file's encoding is U+FFFD. An edit is matched against the view, and
then applied at the same place in the real text.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Collection
from dataclasses import dataclass, field

from otto.core.errors import ToolError
from otto.core.text import well_formed
from otto.files.diffs import line_changes
from otto.files.edit_match_checks import cuts_a_word, refuse_cutting_numbers, refuse_repeats
from otto.files.edit_matching import EditMatch, find_matches
from otto.files.encoding import UTF8, encoding_of
from otto.files.lines import split_lines
from otto.files.masked_text import secrets_near
from otto.files.recoding import encode_change
from otto.masking.finding import MASK
from otto.masking.unmasking import unmask, unmask_copies, unmask_quote

_BOM = "\ufeff"


@dataclass(frozen=True)
class EditResult:
    """A file's bytes after an edit, and the number of places that were replaced."""

    data: bytes
    count: int
    # How `old` matched, if the model should check the result, such as "ignoring indentation". Otherwise "".
    match_note: str
    # The real text of `old`, if it had masked secrets in it. Otherwise "".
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
    """Replace `old` with `new` in a file's content. Raises `ToolError` if that can't be done safely.

    `old` and `new` have the file's secrets masked, as the model saw them. `earlier_lines` are lines that the
    file once had, so that `new` can put back a secret that was in one of them.
    """
    encoding = encoding_of(data)
    if encoding is None:
        raise ToolError("This is a binary file. Change it with a command.")
    old = _view_of(old)
    new = _view_of(new)
    text = encoding.decode(data)
    if old.startswith(_BOM) and text.startswith(_BOM):
        old = old.removeprefix(_BOM)
        new = new.removeprefix(_BOM)
    if not old:
        raise ToolError("`old` is empty. Quote the text to replace, or use write_file for a whole file.")
    if old == new:
        raise ToolError("`old` and `new` are the same, so there is nothing to change.")
    view = _view_of(text.removeprefix(_BOM))
    if _ends_lines_with_cr(view):
        old = old.replace("\n", "\r")
        new = new.replace("\n", "\r")
    has_masks = MASK in old
    old = unmask_quote(old, view, secrets)
    new = unmask_copies(unmask(new, old, secrets), f"{view}\n{earlier_lines}", secrets)
    matches, match_note = find_matches(view, old, new, replace_all=replace_all, secrets=secrets)
    _refuse_cutting_secrets(view, matches, secrets)
    refuse_repeats(view, matches)
    refuse_cutting_numbers(view, matches)
    if not match_note and cuts_a_word(view, matches):
        match_note = "as part of a longer word"
    return EditResult(
        data=encode_change(data, encoding, _replace_matches(text, matches)),
        count=len(matches),
        match_note=match_note,
        unmasked_old=old if has_masks else "",
    )


def rewrite_content(data: bytes, content: str, secrets: Collection[str] = ()) -> bytes:
    """The bytes that replace a whole file, `data`, with `content`.

    The file keeps its encoding and its BOM. It keeps its line endings too, unless `content` has CRLF endings
    or a BOM of its own.
    """
    encoding = encoding_of(data)
    if encoding is None or not content:
        return content.encode()
    text = encoding.decode(data)
    view = _view_of(text.removeprefix(_BOM))
    if _ends_lines_with_cr(view) and "\r\n" not in content:
        content = content.replace("\n", "\r")
    content = unmask(content, view, secrets)
    if encoding != UTF8:
        content = content.removeprefix(_BOM)
    if "\r\n" not in content and not content.startswith(_BOM):
        content = _replace_matches(text, [EditMatch(0, len(view), content)])
    elif text.startswith(_BOM):
        content = _BOM + content.removeprefix(_BOM)
    return encode_change(data, encoding, content)


def _refuse_cutting_secrets(text: str, matches: list[EditMatch], secrets: Collection[str]) -> None:
    """Raise `ToolError` if a match starts or ends inside a secret, which the model can't have meant."""
    edges = [edge for match in matches for edge in (match.start, match.end)]
    for start, end in secrets_near(text, secrets, edges[0], edges[-1]):
        next_edge = bisect_right(edges, start)
        if next_edge < len(edges) and edges[next_edge] < end:
            raise ToolError(f"`old` also matches a key, which you see as {MASK}. Add neighbouring text.")


def _ends_lines_with_cr(view: str) -> bool:
    """Whether lines end in a carriage return alone, as in classic Mac OS and in some CSV exports."""
    return "\r" in view and "\n" not in view


def _view_of(text: str) -> str:
    return well_formed(text).replace("\r\n", "\n")


def _replace_matches(text: str, matches: list[EditMatch]) -> str:
    """Make the replacements in the real `text`. The offsets in `matches` are offsets in its view."""
    bom = _BOM if text.startswith(_BOM) else ""
    text = text.removeprefix(_BOM)
    # The offset in the view of each CRLF. Each is one character longer in the real text.
    crlfs = [crlf.start() - index for index, crlf in enumerate(re.finditer("\r\n", text))]
    pieces = [bom]
    copied = 0
    line_end = -1
    last_line_feed = text.rfind("\n")
    for match in matches:
        start = match.start + bisect_left(crlfs, match.start)
        end = match.end + bisect_left(crlfs, match.end)
        if line_end < start:
            line_end = text.find("\n", start) if start <= last_line_feed else last_line_feed
        ending = "\r\n" if line_end > 0 and text[line_end - 1] == "\r" else "\n"
        pieces += text[copied:start], _real_replacement(text[start:end], match.replacement, ending)
        copied = end
    return "".join([*pieces, text[copied:]])


def _real_replacement(original: str, replacement: str, ending: str) -> str:
    """Turn `replacement` from a view into real text, to stand in place of the real text `original`.

    A line that didn't change keeps its bytes. A new line gets the line ending of the line beside it, or
    `ending` if `original` has none.
    """
    if "\r\n" not in original and well_formed(original) == original:
        return replacement if "\n" in original else replacement.replace("\n", ending)
    old_lines = split_lines(original)
    new_lines = split_lines(replacement)
    pieces: list[str] = []
    copied = 0
    for change in line_changes([_view_of(line) for line in old_lines], new_lines):
        pieces += old_lines[copied : change.old_start]
        written = []
        for index, line in enumerate(new_lines[change.new_start : change.new_end], change.old_start):
            nearest = max(0, min(index, change.old_end - 1))
            beside = old_lines[nearest]
            if not beside.endswith("\n"):
                beside = old_lines[max(0, nearest - 1)]
            if beside.endswith("\n"):
                ending = "\r\n" if beside.endswith("\r\n") else "\n"
            written.append(line.replace("\n", ending))
        replaced = "".join(old_lines[change.old_start : change.old_end])
        pieces.append(_restore_invalid_bytes(replaced, "".join(written)))
        copied = change.old_end
    return "".join(pieces + old_lines[copied:])


def _restore_invalid_bytes(original: str, changed: str) -> str:
    """Replace each U+FFFD in `changed` with the invalid byte of `original` that it stands for.

    Raises `ToolError` if the two counts differ, because it is then unknown which byte goes where.
    """
    if "\ufffd" not in changed:
        return changed
    invalid = re.findall("[\udc80-\udcff\ufffd]", original)
    if len(invalid) == changed.count("\ufffd"):
        remaining = iter(invalid)
        return re.sub("\ufffd", lambda _: next(remaining), changed)
    if well_formed(original) != original:
        raise ToolError(
            "The change touches bytes that aren't valid text, shown as \ufffd, and would damage them. "
            "Use edit_file on the text next to them, leaving them out of `old` and `new`."
        )
    return changed
