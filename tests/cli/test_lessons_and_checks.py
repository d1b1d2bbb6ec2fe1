"""The `otto lessons` and `otto checks` commands."""

import json

import pytest
from click.testing import CliRunner

from otto.cli.root import otto
from otto.core.errors import ConfigError

TEXT_WITH_CONTROL_CODES = "Quote [b]paths[/b]\x1b[2J\x1b]0;title\x07 with\rspaces."


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, code=0, **env):
        env = {"OTTO_HOME": str(tmp_path / "home"), "OTTO_LESSONS": "", **env}
        done = CliRunner().invoke(otto, arguments, env=env, catch_exceptions=False, color=True)
        assert done.exit_code == code, done.output
        return json.loads(done.output) if "--json" in arguments else done.output

    return run


def test_lessons_are_imported_listed_exported_deleted_and_cleared(run, tmp_path):
    assert "No lessons yet" in run("lessons") and run("lessons", "--json") == []
    lessons = [{"text": "Measure first.", "when": "tuning"}, TEXT_WITH_CONTROL_CODES, "measure first"]
    (tmp_path / "in.json").write_text(json.dumps({"lessons": lessons}))
    assert run("lessons", "--import", "in.json", "--json") == {"imported": 2, "known": 1}
    listing = run("lessons")
    assert r"[b]paths[/b]\x1b[2J\x1b]0;title\x07 with\rspaces." in listing and "When: tuning" in listing
    assert "Exported 2 lessons" in run("lessons", "--export", "out.json")
    rows = run("lessons", "--json")
    assert [row["text"] for row in rows] == [TEXT_WITH_CONTROL_CODES, "Measure first."]
    assert "\x1b" not in run("lessons", "--delete", rows[0]["id"])
    assert run("lessons", "--clear", "--json") == {"deleted": [rows[1]["id"]]}
    run("lessons", "--import", "out.json")
    assert run("lessons", "--json") == rows


def test_mistakes_with_lessons_are_explained(run):
    assert "not both" in run("lessons", "--clear", "--delete", "a", code=2)
    assert "read-only" in run("lessons", OTTO_LESSONS="Read-Only")
    for arguments, message in [(["--import", "no.json"], "no such file"), (["--delete", ""], "No lesson")]:
        with pytest.raises(ConfigError, match=message):
            run("lessons", *arguments)
    with pytest.raises(ConfigError, match="Lessons are off"):
        run("lessons", "--clear", OTTO_LESSONS="off")


def test_checks_are_added_listed_and_removed_for_one_workspace(run, tmp_path):
    (tmp_path / "other").mkdir()
    assert "No checks are saved" in run("checks")
    listing = run("checks", "--add", "pytest -q", "--add", "echo \x1b[2J", "--add", "tox", "--add", "tox")
    assert listing.splitlines()[1:] == ["  1  pytest -q", r"  2  echo \x1b[2J", "  3  tox"]
    run("checks", "-w", "other", "--add", "make")
    assert run("checks", "--remove", "1", "--remove", "2", "--json")["checks"] == ["tox"]
    with pytest.raises(ConfigError, match="'2' is not a saved check"):
        run("checks", "--remove", "tox", "--remove", "2")
    assert run("checks", "--remove", "tox", "--add", "nox", "--json")["checks"] == ["nox"]
    assert run("checks", "--clear", "--json") == {"workspace": str(tmp_path.resolve()), "checks": []}
    assert run("-w", "other", "checks", "--json")["checks"] == ["make"]
    assert "needs a command" in run("checks", "--add", " ", code=2)


def test_the_test_commands_are_shown_corrected_turned_off_and_found_again(run, tmp_path):
    assert "finds no tests" in run("checks", "--tests")
    (tmp_path / "Makefile").write_text("test:\n\t./run\n")
    assert "  1  make test" in run("checks", "--tests")
    listing = run("checks", "--tests", "tox -e py", "--tests", "echo \x1b[2J")
    assert listing.splitlines()[1:3] == ["  1  tox -e py", r"  2  echo \x1b[2J"]
    run("checks", "--clear")
    assert run("checks", "--tests", "--json")["tests"][0] == "tox -e py"
    workspace = {"workspace": str(tmp_path.resolve())}
    assert run("checks", "--tests", "none", "--json") == workspace | {"tests": [], "corrected": True}
    assert "run no tests" in run("checks", "--tests")
    assert run("checks", "--tests", "auto", "--json") == workspace | {
        "tests": ["make test"],
        "corrected": False,
    }


def test_a_mistaken_correction_of_the_tests_saves_nothing(run, tmp_path):
    assert "can't be blank" in run("checks", "--tests", "", code=2)
    assert "can't be combined" in run("checks", "--tests", "tox", "--add", "nox", code=2)
    with pytest.raises(ConfigError, match="`none` can't be combined"):
        run("checks", "--tests", "tox", "--tests", "none")
    assert not (tmp_path / "home/workspaces.json").exists()
