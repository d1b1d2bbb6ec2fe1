"""Decides from a file's name whether the file is code, rather than prose or a program's output."""

from pathlib import PurePosixPath

_PROSE_SUFFIXES = ".md .markdown .mdx .txt .text .rst .adoc .asciidoc .org .tex .rtf .doc .docx .odt .pdf"
_OUTPUT_SUFFIXES = ".log .out .csv .tsv .xlsx .png .jpg .jpeg .gif .webp .svg .ico .mp3 .mp4 .wav .zip .gz"
_NOT_CODE_SUFFIXES = frozenset(f"{_PROSE_SUFFIXES} {_OUTPUT_SUFFIXES}".split())
_PROSE_NAMES = (
    "readme",
    "license",
    "licence",
    "copying",
    "notice",
    "authors",
    "changelog",
    "changes",
    "todo",
)
# A .txt file whose name starts like this configures a build.
_BUILD_FILE_PREFIXES = ("requirements", "constraints", "cmakelists")


def can_change_behaviour(file: str) -> bool:
    """Whether changing this file can change how something runs."""
    path = PurePosixPath(file.lower())
    if path.suffix == ".txt" and path.stem.startswith(_BUILD_FILE_PREFIXES):
        return True
    return path.suffix not in _NOT_CODE_SUFFIXES and path.name not in _PROSE_NAMES
