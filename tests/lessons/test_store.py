"""The lesson store: matching a request, dropping duplicates, its limits, and import and export."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from otto.core.errors import OttoError
from otto.lessons.lesson import MAX_TEXT_CHARS, MAX_WHEN_CHARS, Lesson
from otto.lessons.store import MAX_LESSONS, LessonStore

SAMPLE_FILE = Path(__file__).parent / "fixtures" / "lessons-1.json"
REREAD_LESSON = "Read the file again before retrying a failed edit."


@pytest.fixture
def store(tmp_path):
    return LessonStore(tmp_path / "home" / "lessons.json", "on")


def texts(store):
    return [lesson.text for lesson in store.lessons()]


@pytest.mark.parametrize(
    ("prompt", "start"),
    [
        ("Rename parse_row to read_row everywhere", "Search for every caller"),
        ("The tests fail, please fix them", "Run the failing test"),
        ("fix the bug in calc.py", "Run the failing test"),
        ("Sum the amounts in sales.csv", "Look at a CSV"),
        ("Migrate the databases to the new schema", "Try a schema migration"),
        ("why won't this compile?", "Read the whole build log"),
        ("请做数据库迁移", "数据库"),
        ("hi", None),
        ("Good morning! Thanks, that was great.", None),
        ("What is the capital of France?", None),
        ("Write a poem about the sea to a file", None),
        ("Run it again", None),
        ("Plan a week in Lisbon with a test of my patience: museums, trams, pastries, fado", None),
        ("", None),
    ],
)
def test_a_request_gets_the_one_lesson_that_suits_it_or_none(prompt, start):
    found = LessonStore(SAMPLE_FILE, "read-only").most_relevant(prompt)
    assert found.startswith(start) if start else found is None


def test_only_the_ends_of_a_long_paste_are_matched():
    store = LessonStore(SAMPLE_FILE, "on")
    paste = "0 " * 2_000_000
    assert "CSV" in store.most_relevant(f"{paste}{paste} Turn this into a CSV")
    assert store.most_relevant(f"{paste} CSV {paste}") is None


def test_reading_creates_nothing(store):
    assert store.most_relevant("fix the test") is None
    assert not store.file.parent.exists()


@pytest.mark.parametrize(
    ("second", "is_new"),
    [
        (REREAD_LESSON.upper(), False),
        ("Before you retry failed edits, always read the file again!", False),
        ("Read the whole file again before retrying a failed edit.", False),
        ("Don't read the file again before retrying a failed edit.", True),
        ("Read the file again after retrying a failed edit.", True),
        ("Read the log before retrying a failed deployment.", True),
    ],
)
def test_a_near_duplicate_is_dropped_and_the_first_stays_as_written(store, second, is_new):
    store.learn([Lesson(REREAD_LESSON)])
    assert bool(store.learn([Lesson(second)])) == is_new
    assert texts(store) == ([REREAD_LESSON, second] if is_new else [REREAD_LESSON])


def test_a_full_store_drops_its_oldest_lesson_and_refuses_an_import(store):
    full = [Lesson(f"{n} ".ljust(MAX_TEXT_CHARS, "🙂"), "🙂" * MAX_WHEN_CHARS) for n in range(MAX_LESSONS)]
    store.learn(full)
    with pytest.raises(OttoError, match=f"limit of {MAX_LESSONS}.*Nothing was imported"):
        store.import_from(SAMPLE_FILE)
    store.learn([Lesson(REREAD_LESSON)])
    assert store.lessons() == [*full[1:], Lesson(REREAD_LESSON)]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b'{"version": 1,\n"lessons": [', "line 2: the JSON is cut short"),
        (b'{"version": 2, "notes": {}}', "newer Otto"),
        (b'{"lessons": ["Fine.", 7]}', "lesson 2 must be an object"),
        (b'{"lessons": [{"text": "Fine.", "at": NaN}]}', "lesson 1 has an `at`"),
        (b'{"lessons": [{"when": "ever"}]}', "lesson 1 has no words"),
        (json.dumps({"lessons": ["Fine.", "x" * 401]}).encode(), "401 characters, and the limit is 400"),
        (b'{"version": 1}', "no list of lessons"),
        ('{"lessons": []}'.encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_file_is_explained_never_overwritten_and_never_half_imported(
    store, tmp_path, content, expected
):
    bad = LessonStore(tmp_path / "bad.json", "on")
    bad.file.write_bytes(content)
    operations = [lambda: bad.most_relevant("hi"), lambda: bad.learn([Lesson(REREAD_LESSON)]), bad.clear]
    for operation in (*operations, lambda: store.import_from(bad.file)):
        with pytest.raises(OttoError, match=rf"bad\.json.*{expected}"):
            operation()
    assert bad.file.read_bytes() == content and not store.file.exists()


def test_an_export_imports_the_same_with_a_bom_and_crlf_and_only_once(store, tmp_path):
    file = tmp_path / "out.json"
    assert LessonStore(SAMPLE_FILE, "off").export_to(file) == 6
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    assert [store.import_from(file), store.import_from(file)] == [(6, 0), (0, 6)]
    assert store.lessons() == LessonStore(SAMPLE_FILE, "on").lessons()


@pytest.mark.parametrize("access", ["read-only", "off"])
def test_read_only_and_off_refuse_every_change_and_off_also_stops_matching(store, access):
    store.learn([Lesson(REREAD_LESSON)])
    restricted = LessonStore(store.file, access)
    operations = [
        lambda: restricted.delete(Lesson(REREAD_LESSON).id),
        lambda: restricted.import_from(SAMPLE_FILE),
        restricted.clear,
    ]
    for operation in (*operations, lambda: restricted.learn([Lesson("Measure first.")])):
        with pytest.raises(OttoError, match=f"Lessons are {access}"):
            operation()
    assert texts(restricted) == [REREAD_LESSON]
    assert restricted.most_relevant("retry the edit") == (None if access == "off" else REREAD_LESSON)


def test_an_id_must_name_one_lesson(store):
    store.learn([Lesson(f"lesson{n}") for n in range(17)])
    starts = [lesson.id[0] for lesson in store.lessons()]
    for key, expected in [
        (max(starts, key=starts.count), "Give more"),
        ("", "No lesson"),
        ("z", "No lesson"),
    ]:
        with pytest.raises(OttoError, match=expected):
            store.delete(key)
    assert store.delete(Lesson("lesson3").id[:6].upper()).text == "lesson3"
    assert len(texts(store)) == 16


def test_two_processes_that_add_lessons_at_once_lose_none(store):
    code = (
        "import sys, pathlib; from otto.lessons.store import LessonStore\n"
        "from otto.lessons.lesson import Lesson\n"
        "print(flush=True); input()\n"
        "store = LessonStore(pathlib.Path(sys.argv[1]), 'on')\n"
        "for n in range(10): store.learn([Lesson(f'{sys.argv[2]}{n}')])"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        subprocess.Popen([sys.executable, "-c", code, store.file, "a"], **pipes) as first,
        subprocess.Popen([sys.executable, "-c", code, store.file, "b"], **pipes) as second,
    ):
        for process in (first, second):
            process.stdout.readline()
        for process in (first, second):
            process.stdin.write(b"\n")
            process.stdin.flush()
    assert (first.returncode, second.returncode, len(texts(store))) == (0, 0, 20)
