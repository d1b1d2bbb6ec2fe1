"""Shortening, masking and saving a tool's output."""

import errno
import io
import os
import re
import tracemalloc

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from otto.agent import output_limit
from otto.agent.output_limit import BoundedOutput, result_limit
from otto.masking.finding import MASK
from otto.masking.masker import mask

KEY = "sk-0123456789"
LINES = "".join(f"{n}\n" for n in range(1, 5001))
reusing_files = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.fixture
def file(tmp_path):
    return tmp_path / "outputs" / "1.txt"


def bounded_text(file, *chunks, limit=2000, clean=True):
    output = BoundedOutput(limit, file, [KEY])
    for chunk in chunks:
        output.write(chunk)
    return output.finish(clean)


def test_the_limit_is_48_kb_or_a_tenth_of_the_window():
    assert (result_limit(1_000_000), result_limit(8192)) == (49152, 3276)


def test_a_result_that_fits_is_whole_and_leaves_no_file(file):
    assert bounded_text(file, "é" * 999, "é") == "é" * 1000
    assert not file.parent.exists()


def test_a_long_result_keeps_whole_lines_and_names_the_rest(file):
    result = bounded_text(file, LINES[:100], LINES[100:])
    head, marker, tail = re.split(r"(\[….*…\])\n", result)
    first, last = len(head.split()) + 1, int(tail.split()[0]) - 1
    assert head + "".join(f"{n}\n" for n in range(first, last + 1)) + tail == LINES
    assert f"KB left out, from lines {first:,}–{last:,}. The whole output is in {file} " in marker
    assert len(head) / len(tail) == pytest.approx(3, abs=0.1)
    assert 1950 < len(result.encode()) <= 2000
    assert file.read_bytes() == LINES.encode()
    assert os.name == "nt" or file.stat().st_mode & 0o777 == 0o600


def test_a_giant_line_is_cut_between_characters(file):
    result = bounded_text(file, "first\n", "漢" * 9000, "\nlast\n")
    assert re.fullmatch(r"first\n漢{300,}\n\[… .* from line 2\. .*\]\n漢{100,}\nlast\n", result)


@pytest.mark.slow
@reusing_files
@given(
    st.lists(st.text("a漢\n\r\x1b[\ud800", max_size=9)),
    st.integers(1, 99),
    st.integers(0, 900),
    st.booleans(),
)
def test_no_result_passes_its_limit_or_depends_on_chunking(file, chunks, repeat, limit, clean):
    chunks = [chunk * repeat for chunk in chunks]
    result = bounded_text(file, *chunks, limit=limit, clean=clean)
    assert len(result.encode()) <= limit
    assert result == bounded_text(file, "".join(chunks), limit=limit, clean=clean)


def test_control_codes_are_dropped_only_when_asked(file):
    text = "\x1b[2J\x1b]0;title\x071%\r9%\n"
    assert (bounded_text(file, text), bounded_text(file, text, clean=False)) == ("9%\n", text)


def test_only_an_unfinished_word_is_held_back(file):
    output = BoundedOutput(99, file, [KEY])
    shown = [output.write(chunk) for chunk in ("a sk-01", "23456789", " sk", "y s")]
    assert shown == ["a ", "", f"{MASK} ", "sky "]
    assert output.finish(True) == f"a {MASK} sky s"


@reusing_files
@given(st.lists(st.text("ab ", max_size=6)), st.sets(st.text("ab", max_size=5), max_size=3))
def test_masking_is_the_same_however_the_text_is_split(file, chunks, secrets):
    output = BoundedOutput(99_999, file, secrets)
    shown = "".join(output.write(chunk) for chunk in chunks)
    assert output.finish(False) == mask("".join(chunks), secrets)
    assert output.finish(False).startswith(shown)


def test_a_secret_reaches_neither_the_file_nor_the_result(file):
    result = bounded_text(file, f"{KEY[:4]}\x1b[0m{KEY[4:]}\n", LINES, KEY[:5], KEY[5:], LINES)
    assert result.startswith(f"{MASK}\n")
    assert KEY not in file.read_text()


def test_finishing_again_changes_nothing(file):
    output = BoundedOutput(500, file, [KEY])
    output.write(LINES + "sk")
    result = output.finish(True)
    assert (output.write("late"), output.finish(True), output.saved_file) == ("", result, file)
    assert file.read_text() == LINES + "sk"


def test_endless_output_uses_constant_memory_and_stops_at_the_file_limit(file, monkeypatch):
    monkeypatch.setattr(output_limit, "MAX_FILE_BYTES", 1024 * 1024)
    tracemalloc.start()
    try:
        result = bounded_text(file, *[LINES] * 1000, "end\n")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 1_000_000
    assert file.stat().st_size == 1024 * 1024
    assert "22.8 MB left out" in result
    assert "Only the first 1 MB" in result
    assert result.endswith("5000\nend\n")


@pytest.mark.parametrize("size", [3000, 300_000], ids=["on closing", "on writing"])
def test_the_marker_says_when_the_disk_is_full(file, monkeypatch, size):
    class Full(io.FileIO):
        def write(self, data):
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fdopen", lambda *how: io.BufferedWriter(Full(*how)))
    output = BoundedOutput(2000, file, [])
    output.write("x" * size)
    output.write("end")
    assert re.search(r"could not be saved: No space left on device.*\nx+end$", output.finish(True))
    assert (output.saved_file, file.exists()) == (None, False)
