"""Removes every credential from a settings file of any syntax, however short or ordinary its value."""

import os
import re
from collections.abc import Iterator
from itertools import chain

from otto.masking.finding import apply_masks, find_by_shape, merge_spans
from otto.masking.passwords import find_url_user_info
from otto.masking.scanned_text import ScannedText, Span
from otto.masking.secret_names import is_named_secret

# Yarn puts only a space after a name such as `_authToken`.
_ASSIGNMENT = r"""(?x) (?<![\w.-])
    (?: (?P<name>[\w.-]{1,200}+) ["']? [ \t]*+ [=:] | (?P<spaced>_\w{1,200}+) "? [ ]++ (?![=:]) ) [ \t]*+
    (?= "(?P<double>(?:\\.|[^"\\\r\n])*)" | '(?P<single>[^'\r\n]*)'
      | (?P<bare>[^\s"'{\[][^"';\r\n]{0,100}) )"""
# A value without quotes is judged by its start, so that a line of many assignments doesn't take quadratic
# time. This pattern then finds the rest of the value.
_REST_OF_VALUE = r"""[^"';\r\n]*"""


def without_credentials(content: bytes) -> bytes:
    """The file's content with the word "withheld" in place of each credential.

    The usual `[secret]` is not used, because its brackets could break the file's syntax.
    """
    text = os.fsdecode(content)
    spans = merge_spans(
        chain(find_by_shape(ScannedText(text)), find_url_user_info(text), _credential_spans(text))
    )
    return os.fsencode(apply_masks(text, spans, mask="withheld"))


def _credential_spans(text: str) -> Iterator[Span]:
    end = 0
    for match in re.finditer(_ASSIGNMENT, text):
        name = match["name"] or match["spaced"]
        # The group that holds the value is "double", "single" or "bare".
        value_group = match.lastgroup or "bare"
        if match.start() >= end and _is_credential(name, match[value_group].strip()):
            rest = (
                re.compile(_REST_OF_VALUE).match(text, match.end(value_group))
                if value_group == "bare"
                else None
            )
            end = rest.end() if rest else match.end(value_group)
            yield match.start(value_group), end


def _is_credential(name: str, value: str) -> bool:
    # Git's extra header can hold a key under any name, and npm's `_auth` holds a user and a password.
    if name.lower().endswith("extraheader") or name == "_auth":
        return True
    return is_named_secret(name, value) or value.lower().startswith("bearer ")
