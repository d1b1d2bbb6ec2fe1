"""Handing what a server sent to a decoder, and naming the fault if it is no reply."""

from collections.abc import Iterator
from contextlib import contextmanager

from otto.core.errors import Fault
from otto.providers.error_messages import ErrorBuilder
from otto.providers.format import Decoder, InBandError
from otto.providers.json_access import dig, loads

SHAPE_ERRORS = (LookupError, TypeError, ValueError, AttributeError, RecursionError)


@contextmanager
def decoding(report: ErrorBuilder) -> Iterator[None]:
    try:
        yield
    except InBandError as reported:
        raise report.refusal(None, reported.body, {}) from None
    except SHAPE_ERRORS as error:
        reason = str(error) if isinstance(error, ValueError) else "an event has an unexpected shape"
        raise report.error(Fault.SERVER, f"its reply can't be read ({reason})") from None


def take(decoder: Decoder, name: str, data: str, *, last: bool) -> bool:
    if data == "[DONE]":
        decoder.sentinel()
        return False
    try:
        frame = loads(data)
    except ValueError:
        if name == "error":
            raise InBandError(data) from None
        if last or name in ("ping", "keepalive"):
            return False
        raise ValueError("an event is not JSON") from None
    if name == "error" and not dig(frame, "error"):
        raise InBandError(frame)
    return frame is not None and decoder.frame(frame)


def take_stray(decoder: Decoder, text: str, report: ErrorBuilder) -> None:
    """With no ending among the events, the rest is a whole reply, an error, or something else."""
    try:
        body = loads(text)
    except ValueError:
        if decoder.began or text.startswith("{") or "data".startswith(text) or "event".startswith(text):
            raise report.error(Fault.CUT, "the stream ended early") from None
        raise report.refusal(200, text, {}) from None
    if dig(body, "error"):
        raise report.refusal(status_of_200(body), body, {})
    if decoder.began:
        raise report.error(Fault.CUT, "the stream ended early")
    if isinstance(body, dict):
        with decoding(report):
            decoder.whole(body)
    if not decoder.stop:
        raise report.error(Fault.WRONG_URL, "its answer is not a chat reply")


def status_of_200(body: object) -> int | None:
    # LM Studio answers an unknown path with 200 and an error.
    return 200 if "unexpected endpoint" in str(dig(body, "error")).lower() else None
