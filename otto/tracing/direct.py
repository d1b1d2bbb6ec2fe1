"""Sending without the SDK, for a run that ends before the SDK has finished importing.

The numbers are the fields of OTLP's `ExportTraceServiceRequest`.
"""

import struct
from collections.abc import Mapping, Sequence

from otto.tracing.probe import client_for
from otto.tracing.records import SERVICE_NAME, Observation, Score
from otto.tracing.settings import LangfuseSettings

_HEADERS = {"content-type": "application/x-protobuf", "x-langfuse-ingestion-version": "4"}
_VARINT, _FIXED64, _BYTES = 0, 1, 2


class DirectSender:
    def __init__(self, project: LangfuseSettings) -> None:
        self._project = project
        self._client = client_for(project)

    def spans(self, observations: Sequence[Observation]) -> None:
        resource = _field(1, _attributes(1, {"service.name": SERVICE_NAME}))
        scope = _field(1, _field(1, SERVICE_NAME.encode()))
        spans = b"".join(_field(2, self._span(one)) for one in observations)
        body = _field(1, resource + _field(2, scope + spans))
        self._client.post("api/public/otel/v1/traces", content=body, headers=_HEADERS)

    def scores(self, scores: Sequence[Score]) -> None:
        self._client.post("api/public/scores", json=[score.body(self._project) for score in scores])

    def close(self) -> None:
        self._client.close()

    def _span(self, one: Observation) -> bytes:
        root = {} if one.parent else {"langfuse.internal.is_app_root": True}
        return b"".join(
            (
                _field(1, bytes.fromhex(one.trace)),
                _field(2, bytes.fromhex(one.id)),
                _field(4, bytes.fromhex(one.parent or "")),
                _field(5, one.name.encode()),
                _tag(7, _FIXED64) + struct.pack("<Q", one.start),
                _tag(8, _FIXED64) + struct.pack("<Q", one.end),
                _attributes(9, one.attributes(self._project) | root),
            )
        )


def _attributes(number: int, values: Mapping[str, str | bool]) -> bytes:
    pairs = (_field(1, name.encode()) + _field(2, _value(value)) for name, value in values.items())
    return b"".join(_field(number, pair) for pair in pairs)


def _value(value: str | bool) -> bytes:
    return _field(1, value.encode()) if isinstance(value, str) else _tag(2, _VARINT) + _varint(value)


def _field(number: int, data: bytes) -> bytes:
    return _tag(number, _BYTES) + _varint(len(data)) + data


def _tag(number: int, kind: int) -> bytes:
    return _varint(number << 3 | kind)


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _varint(number >> 7)
