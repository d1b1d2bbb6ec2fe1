"""Masking each request as it leaves. The log masks most text first, but not all text comes through it."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import NamedTuple

from otto.core.messages import Message, dump_message, load_message
from otto.core.models import FillInMiddle, NextEdit, Request
from otto.masking.finding import apply_masks, find_secrets
from otto.masking.masker import mask, mask_entry

MAX_CONVERSATIONS = 8


class _Sent(NamedTuple):
    """A conversation's last request: its messages as they were given, and what was sent."""

    given: Sequence[Message]
    messages: Sequence[Message]
    system: str


class RequestMasker:
    """Sends a message that it has sent before in the same form, so that a request only grows at its end."""

    def __init__(self) -> None:
        self._last: dict[tuple[str, str], _Sent] = {}

    def mask(self, request: Request, session: str, secrets: Collection[str]) -> Request:
        key = (session, request.system)
        last = self._last.pop(key, None) or _Sent((), (), mask(request.system, secrets))
        messages = [
            last.messages[place]
            if place < len(last.given) and (message is last.given[place] or message == last.given[place])
            else _mask_message(message, secrets)
            for place, message in enumerate(request.messages)
        ]
        self._last[key] = _Sent(request.messages, messages, last.system)
        if len(self._last) > MAX_CONVERSATIONS:
            del self._last[next(iter(self._last))]
        code = request.code and _mask_code(request.code, secrets)
        return replace(request, system=last.system, messages=tuple(messages), code=code)


def _mask_message(message: Message, secrets: Collection[str]) -> Message:
    stored = dump_message(message)
    result = mask_entry(stored, secrets)
    return message if result == stored else load_message(result)


def _mask_code(code: FillInMiddle | NextEdit, secrets: Collection[str]) -> FillInMiddle | NextEdit:
    if isinstance(code, FillInMiddle):
        return FillInMiddle(*_mask_parts([code.before, code.after], secrets))
    above, before, after, below = _mask_parts([code.above, code.before, code.after, code.below], secrets)
    history = tuple(mask(diff, secrets) for diff in code.history)
    return NextEdit(code.path, above, before, after, below, history)


def _mask_parts(parts: Sequence[str], secrets: Collection[str]) -> list[str]:
    """The cursor, where a file is cut into parts, can be inside a secret."""
    text = "".join(parts)
    spans = find_secrets(text, secrets)
    edges = pairwise([0, *accumulate(map(len, parts))])
    return [apply_masks(text, spans, start, end) if start < end else "" for start, end in edges]
