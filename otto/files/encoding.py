"""Detecting the encoding of a file, and decoding its bytes to text."""

import codecs
import re
from dataclasses import dataclass

from otto.core.text import well_formed

# How much of a file's start is checked for a byte order mark, NUL bytes and a declared encoding.
_HEAD_BYTES = 8192
# How much non-ASCII text is collected for chardet, the library that guesses encodings.
_SAMPLE_BYTES = 16_384
# How much of a line, before its first non-ASCII byte, goes into the sample.
_LEAD_IN_BYTES = 100
# chardet gives each encoding a score. An encoding counts as an alternative to the best one if it scores at
# least `best_score * share - margin`. With few non-ASCII bytes the scores are unreliable, so a lower share is
# used.
_FEW_NON_ASCII_BYTES = 24
_MIN_SHARE_WITH_FEW_BYTES = 0.4
_MIN_SHARE = 0.75
_SCORE_MARGIN = 0.004
# Nearly all files are in one of these encodings, so any other encoding counts only if it scores above them
# all.
_COMMON_ENCODING = re.compile(
    r"utf|cp125|cp9|cp874|euc|shift|gb|big5|iso2022|koi8-[ru]|iso8859-(1|2|5|7|9|15)$"
)
_C1_CONTROL = re.compile("[\x80-\x9f]")
_WESTERN = "cp1252"
# Python's shift_jis_2004 reads a backslash as a yen sign, which programs and browsers don't.
_PREFERRED_CODEC = {"shift_jis_2004": "cp932"}
# chardet names the encoding with the most characters in a family of related ones. Programs that read the file
# may know only the family's usual, smaller encoding.
_NARROWER = {"gb18030": "gbk", "euc_jis_2004": "euc_jp", "big5hkscs": "cp950", "iso2022_jp_2": "iso2022_jp"}
_ENCODING_BY_BOM = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_NON_ASCII = re.compile(rb"[\x80-\xff]")
# Even a pure ASCII file can declare another encoding: in an XML or HTML tag, in a `coding:` comment, or with
# an escape sequence of ISO-2022.
_DECLARES_ENCODING = re.compile(
    rb"\s*<[\s\S]{0,2000}?(?:encoding|charset)\s*=|(?:.*\n)?[ \t]*#.*coding[:=]|[\s\S]*?\x1b\$[@B(]"
)


@dataclass(frozen=True)
class Encoding:
    """A file's encoding, as the name of a Python codec. `alternatives` fit the file about as well.

    Decoding keeps a byte order mark in the text, as U+FEFF.
    """

    name: str = "utf-8"
    alternatives: tuple[str, ...] = ()

    @property
    def is_wide(self) -> bool:
        """Whether even ASCII characters take several bytes."""
        return self.name.startswith(("utf-16", "utf-32"))

    @property
    def errors(self) -> str:
        """The codec's error handler. Only encodings that extend ASCII can keep a bad byte as a surrogate."""
        return "replace" if self.is_wide or self.name.startswith("iso2022") else "surrogateescape"

    def decode(self, data: bytes) -> str:
        return data.decode(self.name, self.errors)

    def decoder(self) -> codecs.IncrementalDecoder:
        return codecs.getincrementaldecoder(self.name)(self.errors)


UTF8 = Encoding()


class EncodingDetector:
    """Detects the encoding of a file that is fed to it in pieces. It keeps only a small sample in memory."""

    def __init__(self) -> None:
        self._head = b""
        self._sample = b""
        self._partial_line = b""
        self._utf8_decoder = UTF8.decoder()
        # The non-ASCII characters that are valid UTF-8, and the bytes that are not.
        self._valid_chars = 0
        self._invalid_bytes = 0

    def feed(self, piece: bytes) -> None:
        self._head += piece[: _HEAD_BYTES - len(self._head)]
        self._count_validity(self._utf8_decoder.decode(piece))
        if len(self._sample) < _SAMPLE_BYTES:
            lines, _, rest = (self._partial_line + piece).rpartition(b"\n")
            if len(rest) > _SAMPLE_BYTES:
                lines += b"\n" + rest
                rest = b""
            self._partial_line = rest
            if self._invalid_bytes:
                self._add_to_sample(lines)

    @property
    def has_nul(self) -> bool:
        """Whether the start of the file has a NUL byte. If so, `finish` needs no more of the file."""
        return b"\0" in self._head

    def finish(self) -> Encoding | None:
        """The file's encoding, or None for a binary file."""
        self._count_validity(self._utf8_decoder.decode(b"", final=True))
        head = self._head
        for bom, name in _ENCODING_BY_BOM.items():
            if head.startswith(bom):
                return Encoding(name)
        if self.has_nul:
            # Most binary files have a run of NULs, and UTF-16 text doesn't. Testing for such a run avoids
            # loading chardet.
            guess = None if b"\0\0\0" in head else _guess_encoding(head)
            return guess if guess and guess.name.startswith("utf-16") else None
        if self._valid_chars > self._invalid_bytes or head.startswith(codecs.BOM_UTF8):
            return UTF8
        declaration = head if _DECLARES_ENCODING.match(head) else b""
        if not self._invalid_bytes and not declaration:
            return UTF8
        if b"\n" in declaration:
            # The last line may be cut in the middle of a character.
            declaration = declaration[: declaration.rfind(b"\n") + 1]
        self._add_to_sample(self._partial_line)
        guess = _guess_encoding(declaration + self._sample) or UTF8
        if guess != UTF8 and self._valid_chars and 2 * self._valid_chars >= self._invalid_bytes:
            # So much valid UTF-8 seldom occurs by chance, so the file may mix two encodings.
            return Encoding(guess.name, (*guess.alternatives, UTF8.name))
        return guess

    def _count_validity(self, text: str) -> None:
        if not text.isascii():
            valid = text.encode(errors="ignore").decode()
            self._invalid_bytes += len(text) - len(valid)
            self._valid_chars += len(valid) - len(valid.encode("ascii", "ignore"))

    def _add_to_sample(self, lines: bytes) -> None:
        """Add the lines that have non-ASCII bytes.

        Other lines fit every encoding, so they would make the guess worse.
        """
        end = 0
        while len(self._sample) < _SAMPLE_BYTES:
            match = _NON_ASCII.search(lines, end)
            if not match:
                break
            start = max(lines.rfind(b"\n", end, match.start()) + 1, match.start() - _LEAD_IN_BYTES, end)
            end = lines.find(b"\n", match.start()) + 1 or len(lines)
            self._sample += lines[start : min(end, start + 2 * _SAMPLE_BYTES)].rstrip(b"\n") + b"\n"


def encoding_of(data: bytes) -> Encoding | None:
    """The encoding of a whole file, or None for a binary file."""
    detector = EncodingDetector()
    detector.feed(data)
    return detector.finish()


def decode_text(data: bytes) -> str | None:
    """The text of a whole file, or None for a binary file."""
    encoding = encoding_of(data)
    return None if encoding is None else encoding.decode(data)


def _guess_encoding(sample: bytes) -> Encoding | None:
    """Choose among chardet's guesses for a sample, and list the others that are nearly as likely."""
    scores = _chardet_scores(sample)
    texts = {name: Encoding(name).decode(sample) for name in scores}
    # The ISO encodings accept any byte, but real text has no C1 control codes.
    scores = {name: scores[name] for name in scores if not _C1_CONTROL.search(texts[name])} or scores
    if not scores:
        return None
    common = [name for name in scores if _COMMON_ENCODING.match(name)]
    highest = max(scores, key=lambda codec: scores[codec])
    highest_common = max(common, key=lambda codec: scores[codec], default=highest)
    non_ascii_bytes = len(_NON_ASCII.findall(sample))
    if non_ascii_bytes < _FEW_NON_ASCII_BYTES:
        best = highest_common
        min_score = scores[best] * _MIN_SHARE_WITH_FEW_BYTES - _SCORE_MARGIN
    else:
        best = highest
        min_score = scores[best] * _MIN_SHARE - _SCORE_MARGIN
    likely = [name for name in common if scores[name] >= min_score]
    min_rare_score = max(min_score, scores[highest_common])
    likely += [name for name in scores if name not in common and scores[name] > min_rare_score]
    # A few accented letters fit many encodings equally well, and most such files are Western.
    if _WESTERN in scores:
        is_tie = texts[_WESTERN] == texts[best] or scores[_WESTERN] >= scores[best] - _SCORE_MARGIN
        if is_tie or non_ascii_bytes == 1:
            best = _WESTERN
    if best in _NARROWER:
        narrower_text = Encoding(_NARROWER[best]).decode(sample)
        if well_formed(narrower_text) == narrower_text:
            likely.append(_NARROWER[best])
    return Encoding(best, tuple(name for name in likely if name != best))


def _chardet_scores(sample: bytes) -> dict[str, float]:
    """chardet's confidence in each codec that could fit the sample."""
    from chardet import EncodingEra, detect_all

    eras = EncodingEra.MODERN_WEB | EncodingEra.LEGACY_ISO | EncodingEra.LEGACY_MAC | EncodingEra.DOS
    guesses = detect_all(
        sample, True, encoding_era=eras, max_bytes=_SAMPLE_BYTES, compat_names=False, no_match_encoding=None
    )
    scores: dict[str, float] = {}
    for guess in guesses:
        name = guess["encoding"]
        if name and name != "ascii":
            scores.setdefault(_PREFERRED_CODEC.get(name, name), guess["confidence"])
    return scores
