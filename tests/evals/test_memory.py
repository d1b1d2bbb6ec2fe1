"""The `otto eval-memory` benchmark, and reading LoCoMo files."""

import json

import pytest

from otto.core.errors import ConfigError
from otto.evals.memory.locomo import read_locomo
from tests.support.needs import shared_data


def write_locomo_file(folder, filler=120):
    texts = ["I adopted a pelican.", *(f"Nothing much happened on day {n}. " * 12 for n in range(filler))]
    turns = [
        {"speaker": ("Ada", "Bo")[n % 2], "dia_id": f"D1:{n}", "text": text}
        for n, text in enumerate([*texts, "My boat is red."])
    ]
    questions = [
        {"question": "Who has a pelican?", "category": 4, "evidence": ["D1:0", "D9:9"]},
        {"question": "Which boat?", "category": 1, "evidence": ["D1:0", f"D1:{len(texts)}"]},
        {"question": "Zebras?", "category": 3, "evidence": ["D1:0"]},
        {"question": "Unanswerable", "category": 5, "evidence": ["D1:0"]},
        {"question": "Without evidence", "category": 2, "evidence": ["D9:9"]},
    ]
    file = folder / "talk.json"
    file.write_text(json.dumps([{"conversation": {"session_1": turns}, "qa": questions}]))
    return str(file)


@pytest.mark.slow
def test_any_and_all_are_scored_apart_and_the_home_is_untouched(world):
    done = world.run("eval-memory", write_locomo_file(world.workspace), "--embedder", "off", "--json")
    data = json.loads(done.stdout)
    assert (done.returncode, data["passed"], data["total"]) == (0, 2, 3)
    assert data["categories"]["multi-hop"]["recalled"] == {"any": 100, "all": 0}
    assert data["overall"]["stored"]["all"] == 100
    assert data["questions"][0]["evidence"][0]["text"] in data["questions"][0]["came_back"]
    assert list(world.home.iterdir()) == []


@pytest.mark.slow
def test_a_run_that_never_compacted_fails_and_a_missing_embedder_is_reported(world):
    done = world.run("eval-memory", write_locomo_file(world.workspace, filler=2), "--details", "--limit", "1")
    assert done.returncode == 1
    assert "Compaction never ran" in done.stderr
    assert "found  D1:0 I adopted a pelican." in done.stdout
    assert "Which boat?" not in done.stdout
    assert "Embedder: off" in done.stdout


def test_naming_no_file_is_a_usage_error(world):
    done = world.run("eval-memory")
    assert done.returncode == 2
    assert "OTTO_TEST_DATA" in done.stderr


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "Can't read"),
        (b"\xff{", "is not JSON"),
        (b"[{}]", "'conversation' is missing"),
        (b"[3]", "wrong type"),
        (b"[]", "no question"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, content, cause):
    if content:
        (tmp_path / "talk.json").write_bytes(content)
    with pytest.raises(ConfigError, match=cause):
        read_locomo(tmp_path / "talk.json")


def test_the_published_data_has_dates_and_captions_unless_bare():
    file = shared_data("locomo") / "locomo-first-five.json"
    full, bare = (read_locomo(file, bare=bare) for bare in (False, True))
    assert sum(len(conversation.questions) for conversation in full) == 759
    assert all(turn.at for conversation in full for turn in conversation.turns)
    assert any(turn.caption for turn in full[0].turns)
    assert not any(turn.at or turn.caption for conversation in bare for turn in conversation.turns)
