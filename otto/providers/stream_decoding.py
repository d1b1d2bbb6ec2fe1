"""Passing a stream's events to a decoder, and raising the right error when they are not a reply."""

from collections.abc import Iterator
from contextlib import contextmanager

from otto.core.errors import Fault
from otto.providers.error_messages import ErrorBuilder
from otto.providers.json_access import loads, nested_value
from otto.providers.wire_format import InBandError, ReplyDecoder

# What Python raises when code reads JSON that doesn't have the expected shape.
SHAPE_ERRORS = (LookupError, TypeError, ValueError, AttributeError, RecursionError)


@contextmanager
def classify_decoding_errors(errors: ErrorBuilder) -> Iterator[None]:
    """Raise any error from decoding as a `ProviderError`."""
    try:
        yield
    except InBandError as reported:
        raise errors.from_response(None, reported.body, {}) from None
    except SHAPE_ERRORS as error:
        reason = str(error) if isinstance(error, ValueError) else "an event has an unexpected shape"
        raise errors.error(Fault.SERVER, f"its reply can't be read ({reason})") from None


def decode_event(decoder: ReplyDecoder, name: str, data: str, *, last: bool) -> bool:
    """Pass one event to the decoder. Return whether it advanced the reply."""
    if data == "[DONE]":
        decoder.read_done_marker()
        return False
    try:
        event = loads(data)
    except ValueError:
        if name == "error":
            raise InBandError(data) from None
        if last or name in ("ping", "keepalive"):
            return False
        raise ValueError("an event is not JSON") from None
    if name == "error" and not nested_value(event, "error"):
        raise InBandError(event)
    return event is not None and decoder.read_event(event)


def decode_other_lines(decoder: ReplyDecoder, text: str, errors: ErrorBuilder) -> None:
    """Handle a stream whose events did not finish a reply.

    `text` is all that was not an event. It may be a whole reply that was not streamed, an error, or a web
    page.
    """
    try:
        body = loads(text)
    except ValueError:
        was_cut_in_first_field_name = "data".startswith(text) or "event".startswith(text)
        if decoder.began or text.startswith("{") or was_cut_in_first_field_name:
            raise errors.error(Fault.CUT, "the stream ended early") from None
        raise errors.from_response(200, text, {}) from None
    if nested_value(body, "error"):
        raise errors.from_response(status_of_in_band_error(body), body, {})
    if decoder.began:
        raise errors.error(Fault.CUT, "the stream ended early")
    if isinstance(body, dict):
        with classify_decoding_errors(errors):
            decoder.read_whole_body(body)
    if not decoder.stop:
        raise errors.error(Fault.WRONG_URL, "its answer is not a chat reply")


def status_of_in_band_error(body: object) -> int | None:
    """The status to report for an error in a 200 response. None means that the body decides."""
    # LM Studio answers an unknown path with 200 and an error.
    return 200 if "unexpected endpoint" in str(nested_value(body, "error")).lower() else None
