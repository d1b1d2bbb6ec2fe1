"""Which encoding a file's text is in, and turning its bytes into text."""

import codecs
import re
from dataclasses import dataclass

from otto.core.text import well_formed

_HEAD_BYTES = 8192
_SAMPLE_BYTES = 16_384
_LEAD_IN_BYTES = 100
# Another encoding is a rival if its score is at least a share of the best, less a margin.
# With few bytes beyond ASCII the scores say little, so the share is lower.
_FEW_BYTES = 24
_SHARE_OF_FEW, _SHARE_OF_MANY, _MARGIN = 0.4, 0.75, 0.004
# Few files are in any but these, so another one counts only if it scores above them all.
_COMMON = re.compile(r"utf|cp125|cp9|cp874|euc|shift|gb|big5|iso2022|koi8-[ru]|iso8859-(1|2|5|7|9|15)$")
_C1_CONTROL = re.compile("[\x80-\x9f]")
_WESTERN = "cp1252"
# Python's codec of the first name reads a backslash as a yen sign, which programs and browsers don't.
_READ_AS = {"shift_jis_2004": "cp932"}
# The library names the widest encoding of a family. What reads the file may know only the usual one.
_NARROWER = {"gb18030": "gbk", "euc_jis_2004": "euc_jp", "big5hkscs": "cp950", "iso2022_jp_2": "iso2022_jp"}
_BOMS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_NOT_ASCII = re.compile(rb"[\x80-\xff]")
# Plain ASCII may still not be UTF-8: it can declare another encoding, or switch to one as ISO-2022 does.
_NAMES_ENCODING = re.compile(
    rb"\s*<[\s\S]{0,2000}?(?:encoding|charset)\s*=|(?:.*\n)?[ \t]*#.*coding[:=]|[\s\S]*?\x1b\$[@B(]"
)


@dataclass(frozen=True)
class Encoding:
    """`name` is a codec's. `rivals` are other codecs that fit the file about as well.

    A byte order mark stays in the text, as U+FEFF.
    """

    name: str = "utf-8"
    alternatives: tuple[str, ...] = ()

    @property
    def is_wide(self) -> bool:
        return self.name.startswith(("utf-16", "utf-32"))

    @property
    def errors(self) -> str:
        """A stray byte is kept as a surrogate, which only encodings that build on ASCII can do."""
        return "replace" if self.is_wide or self.name.startswith("iso2022") else "surrogateescape"

    def decode(self, data: bytes) -> str:
        return data.decode(self.name, self.errors)

    def decoder(self) -> codecs.IncrementalDecoder:
        return codecs.getincrementaldecoder(self.name)(self.errors)


UTF8 = Encoding()


class EncodingDetector:
    """Takes a file in pieces, with flat memory, and keeps what is needed to tell its encoding."""

    def __init__(self) -> None:
        self._head = b""
        self._sample = b""
        self._open_line = b""
        self._as_utf8 = UTF8.decoder()
        # Characters beyond ASCII that are well-formed UTF-8, and bytes that are not.
        self._good = self._bad = 0

    def feed(self, piece: bytes) -> None:
        self._head += piece[: _HEAD_BYTES - len(self._head)]
        self._count(self._as_utf8.decode(piece))
        if len(self._sample) < _SAMPLE_BYTES:
            lines, _, rest = (self._open_line + piece).rpartition(b"\n")
            if len(rest) > _SAMPLE_BYTES:
                lines, rest = lines + b"\n" + rest, b""
            self._open_line = rest
            if self._bad:
                self._add_to_sample(lines)

    @property
    def has_nul(self) -> bool:
        return b"\0" in self._head

    def finish(self) -> Encoding | None:
        """None for a binary file."""
        self._count(self._as_utf8.decode(b"", final=True))
        head = self._head
        if name := next((name for mark, name in _BOMS.items() if head.startswith(mark)), None):
            return Encoding(name)
        if self.has_nul:
            # Most binaries have a run of NULs, which UTF-16 text doesn't. That spares loading the library.
            found = None if b"\0\0\0" in head else _detect(head)
            return found if found and found.name.startswith("utf-16") else None
        if self._good > self._bad or head.startswith(codecs.BOM_UTF8):
            return UTF8
        declared = head if _NAMES_ENCODING.match(head) else b""
        if not self._bad and not declared:
            return UTF8
        self._add_to_sample(self._open_line)
        found = _detect(declared[: declared.rfind(b"\n") + 1 or None] + self._sample) or UTF8
        if found != UTF8 and self._good and 2 * self._good >= self._bad:
            # So much well-formed UTF-8 seldom comes about by chance: the file may be in two encodings.
            return Encoding(found.name, (*found.alternatives, UTF8.name))
        return found

    def _count(self, text: str) -> None:
        if not text.isascii():
            valid = text.encode(errors="ignore").decode()
            self._bad += len(text) - len(valid)
            self._good += len(valid) - len(valid.encode("ascii", "ignore"))

    def _add_to_sample(self, lines: bytes) -> None:
        """Lines of plain ASCII fit every encoding, and would drown the few that tell them apart."""
        end = 0
        while len(self._sample) < _SAMPLE_BYTES and (found := _NOT_ASCII.search(lines, end)):
            start = max(lines.rfind(b"\n", end, found.start()) + 1, found.start() - _LEAD_IN_BYTES, end)
            end = lines.find(b"\n", found.start()) + 1 or len(lines)
            self._sample += lines[start : min(end, start + 2 * _SAMPLE_BYTES)].rstrip(b"\n") + b"\n"


def encoding_of(data: bytes) -> Encoding | None:
    """None for a binary file."""
    detector = EncodingDetector()
    detector.feed(data)
    return detector.finish()


def decode_text(data: bytes) -> str | None:
    """None for a binary file."""
    encoding = encoding_of(data)
    return None if encoding is None else encoding.decode(data)


def _detect(sample: bytes) -> Encoding | None:
    from chardet import EncodingEra, detect_all

    eras = EncodingEra.MODERN_WEB | EncodingEra.LEGACY_ISO | EncodingEra.LEGACY_MAC | EncodingEra.DOS
    found = detect_all(
        sample, True, encoding_era=eras, max_bytes=_SAMPLE_BYTES, compat_names=False, no_match_encoding=None
    )
    scores: dict[str, float] = {}
    for guess in found:
        if (name := guess["encoding"]) and name != "ascii":
            scores.setdefault(_READ_AS.get(name, name), guess["confidence"])
    texts = {name: Encoding(name).decode(sample) for name in scores}
    # The ISO encodings accept any byte, but no text holds these codes.
    scores = {name: scores[name] for name in scores if not _C1_CONTROL.search(texts[name])} or scores
    if not scores:
        return None
    common = [name for name in scores if _COMMON.match(name)]
    top = max(scores, key=scores.__getitem__)
    top_common = max(common, key=scores.__getitem__, default=top)
    evidence = len(_NOT_ASCII.findall(sample))
    few = evidence < _FEW_BYTES
    best = top_common if few else top
    least = scores[best] * (_SHARE_OF_FEW if few else _SHARE_OF_MANY) - _MARGIN
    likely = [name for name in common if scores[name] >= least]
    likely += [
        name for name in scores if scores[name] > max(least, scores[top_common]) and name not in common
    ]
    # A few accented letters fit many encodings equally, and most such files are Western.
    if _WESTERN in scores and (
        texts[_WESTERN] == texts[best] or scores[_WESTERN] >= scores[best] - _MARGIN or evidence == 1
    ):
        best = _WESTERN
    if best in _NARROWER and well_formed(text := Encoding(_NARROWER[best]).decode(sample)) == text:
        likely.append(_NARROWER[best])
    return Encoding(best, tuple(name for name in likely if name != best))
