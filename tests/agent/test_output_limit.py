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


def clamp(file, *chunks, limit=2000, clean=True):
    spool = BoundedOutput(limit, file, [KEY])
    for chunk in chunks:
        spool.write(chunk)
    return spool.finish(clean)


def test_the_limit_is_48_kb_or_a_tenth_of_the_window():
    assert (result_limit(1_000_000), result_limit(8192)) == (49152, 3276)


def test_a_result_that_fits_is_whole_and_leaves_no_file(file):
    assert clamp(file, "é" * 999, "é") == "é" * 1000
    assert not file.parent.exists()


def test_a_long_result_keeps_whole_lines_and_names_the_rest(file):
    result = clamp(file, LINES[:100], LINES[100:])
    head, marker, tail = re.split(r"(\[….*…\])\n", result)
    first, last = len(head.split()) + 1, int(tail.split()[0]) - 1
    assert head + "".join(f"{n}\n" for n in range(first, last + 1)) + tail == LINES
    assert f"KB left out, from lines {first:,}–{last:,}. The whole output is in {file} " in marker
    assert len(head) / len(tail) == pytest.approx(3, abs=0.1)
    assert 1950 < len(result.encode()) <= 2000
    assert file.read_bytes() == LINES.encode()
    assert os.name == "nt" or file.stat().st_mode & 0o777 == 0o600


def test_a_giant_line_is_cut_between_characters(file):
    result = clamp(file, "first\n", "漢" * 9000, "\nlast\n")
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
    result = clamp(file, *chunks, limit=limit, clean=clean)
    assert len(result.encode()) <= limit
    assert result == clamp(file, "".join(chunks), limit=limit, clean=clean)


def test_control_codes_go_only_when_asked(file):
    text = "\x1b[2J\x1b]0;title\x071%\r9%\n"
    assert (clamp(file, text), clamp(file, text, clean=False)) == ("9%\n", text)


def test_only_an_unfinished_word_is_held_back(file):
    spool = BoundedOutput(99, file, [KEY])
    shown = [spool.write(chunk) for chunk in ("a sk-01", "23456789", " sk", "y s")]
    assert shown == ["a ", "", f"{MASK} ", "sky "]
    assert spool.finish(True) == f"a {MASK} sky s"


@reusing_files
@given(st.lists(st.text("ab ", max_size=6)), st.sets(st.text("ab", max_size=5), max_size=3))
def test_masking_is_the_same_however_the_text_is_split(file, chunks, secrets):
    spool = BoundedOutput(99_999, file, secrets)
    shown = "".join(spool.write(chunk) for chunk in chunks)
    assert spool.finish(False) == mask("".join(chunks), secrets)
    assert spool.finish(False).startswith(shown)


def test_a_secret_reaches_neither_the_file_nor_the_result(file):
    result = clamp(file, f"{KEY[:4]}\x1b[0m{KEY[4:]}\n", LINES, KEY[:5], KEY[5:], LINES)
    assert result.startswith(f"{MASK}\n")
    assert KEY not in file.read_text()


def test_finishing_again_changes_nothing(file):
    spool = BoundedOutput(500, file, [KEY])
    spool.write(LINES + "sk")
    result = spool.finish(True)
    assert (spool.write("late"), spool.finish(True), spool.saved_file) == ("", result, file)
    assert file.read_text() == LINES + "sk"


def test_a_flood_takes_flat_memory_and_stops_at_the_file_cap(file, monkeypatch):
    monkeypatch.setattr(output_limit, "MAX_FILE_BYTES", 1024 * 1024)
    tracemalloc.start()
    try:
        result = clamp(file, *[LINES] * 1000, "end\n")
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 1_000_000
    assert file.stat().st_size == 1024 * 1024
    assert "22.8 MB left out" in result
    assert "Only the first 1 MB" in result
    assert result.endswith("5000\nend\n")


@pytest.mark.parametrize("size", [3000, 300_000], ids=["on closing", "on writing"])
def test_a_full_disk_is_told_in_the_marker(file, monkeypatch, size):
    class Full(io.FileIO):
        def write(self, data):
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fdopen", lambda *how: io.BufferedWriter(Full(*how)))
    spool = BoundedOutput(2000, file, [])
    spool.write("x" * size)
    spool.write("end")
    assert re.search(r"could not be saved: No space left on device.*\nx+end$", spool.finish(True))
    assert (spool.saved_file, file.exists()) == (None, False)
