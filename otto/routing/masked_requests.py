"""Masking secrets in each request as it leaves Otto.

The log masks most text when it is stored, but not all text in a request comes from the log.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, NamedTuple, cast

from otto.core.messages import Message, dump_message, load_message
from otto.core.models import FillInMiddle, NextEdit, Request
from otto.masking.finding import apply_masks, find_secrets
from otto.masking.masker import mask, mask_entry

if TYPE_CHECKING:
    from otto.core.json_types import StoredMessage

# `RequestMasker` remembers the last request of this many conversations.
MAX_CONVERSATIONS = 8


class _SentRequest(NamedTuple):
    """A conversation's last request, before and after masking."""

    original_messages: Sequence[Message]
    masked_messages: Sequence[Message]
    masked_system: str


class RequestMasker:
    """Masks requests, and remembers the last one of each recent conversation.

    A message that was sent before is sent in the same form again, even if new secrets have been found since.
    That way a request only grows at its end, and the vendor's cache stays useful.
    """

    def __init__(self) -> None:
        self._last_requests: dict[tuple[str, str], _SentRequest] = {}

    def mask(self, request: Request, session: str, secrets: Collection[str]) -> Request:
        key = (session, request.system)
        # Removing the item and adding it again keeps the dictionary in order of last use.
        last = self._last_requests.pop(key, None) or _SentRequest((), (), mask(request.system, secrets))
        originals = last.original_messages
        messages = []
        for index, message in enumerate(request.messages):
            if index < len(originals) and (message is originals[index] or message == originals[index]):
                messages.append(last.masked_messages[index])
            else:
                messages.append(_mask_message(message, secrets))
        self._last_requests[key] = _SentRequest(request.messages, messages, last.masked_system)
        if len(self._last_requests) > MAX_CONVERSATIONS:
            del self._last_requests[next(iter(self._last_requests))]
        code = _mask_code(request.code, secrets) if request.code else None
        return replace(request, system=last.masked_system, messages=tuple(messages), code=code)


def _mask_message(message: Message, secrets: Collection[str]) -> Message:
    stored = dump_message(message)
    # Masking changes only the strings in the JSON, so its shape stays the same.
    result = cast("StoredMessage", mask_entry(stored, secrets))
    return message if result == stored else load_message(result)


def _mask_code(code: FillInMiddle | NextEdit, secrets: Collection[str]) -> FillInMiddle | NextEdit:
    if isinstance(code, FillInMiddle):
        return FillInMiddle(*_mask_parts([code.before, code.after], secrets))
    above, before, after, below = _mask_parts([code.above, code.before, code.after, code.below], secrets)
    history = tuple(mask(diff, secrets) for diff in code.history)
    return NextEdit(code.path, above, before, after, below, history)


def _mask_parts(parts: Sequence[str], secrets: Collection[str]) -> list[str]:
    """Mask consecutive parts of a file as one text, and return each part masked.

    A request for code completion splits the file at the editor's cursor, which may be inside a secret.
    """
    text = "".join(parts)
    spans = find_secrets(text, secrets)
    edges = pairwise([0, *accumulate(map(len, parts))])
    return [apply_masks(text, spans, start, end) if start < end else "" for start, end in edges]
