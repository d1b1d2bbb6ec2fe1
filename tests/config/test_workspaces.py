"""Saving each workspace's checks in workspaces.json."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from otto.config.workspaces import change_checks, save_test_commands, saved_checks, saved_test_commands
from otto.core.errors import ConfigError
from otto.storage import lock


def save_checks(home, workspace, commands):
    change_checks(home, workspace, lambda checks: commands)


def test_with_no_file_there_are_no_checks_and_reading_makes_none(home, tmp_path):
    assert saved_checks(home, tmp_path) == ()
    assert list(home.path.iterdir()) == []


def test_checks_belong_to_the_real_folder(home, tmp_path):
    (tmp_path / "a").mkdir()
    save_checks(home, tmp_path / "a" / "..", [" pytest ", "", "ruff check", "pytest"])
    assert saved_checks(home, tmp_path) == ("pytest", "ruff check")
    assert saved_checks(home, tmp_path / "a") == ()


@pytest.mark.skipif(Path("a") == Path("A"), reason="paths ignore letter case here")
def test_links_are_followed_and_letter_case_tells_folders_apart(home, tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "App")
    save_checks(home, tmp_path / "link", ["make"])
    save_checks(home, tmp_path / "app", ["tox"])
    assert [saved_checks(home, tmp_path / name) for name in ("App", "app")] == [("make",), ("tox",)]


def test_a_file_edited_by_hand_is_read_and_keeps_its_other_keys(home, tmp_path, as_saved):
    here, other = f"{tmp_path.resolve()}/", str(tmp_path / "other")
    rules = {"Rules": {"Allow": ["git *"], "deny": None}}
    data = {"Workspaces": {here: {"Checks": ["make"], **rules}, other: {"checks": ["tox"]}}}
    home.workspaces_file.write_bytes(as_saved(json.dumps(data, indent=1)))
    assert saved_checks(home, tmp_path) == ("make",)
    save_checks(home, tmp_path, [])
    expected = {"version": 1, "workspaces": {here: rules, other: {"checks": ["tox"]}}}
    assert json.loads(home.workspaces_file.read_text()) == expected


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('{"workspaces": {\nHERE: {\n"checks": "make"}}}', "line 3: `checks` must be a list"),
        ('{"workspaces": {\nHERE: ["make"]}}', "line 2: .* must hold an object"),
        ('{"workspaces": {\n"~/app": {}}}', "line 2: `~/app` is not a whole path"),
        ('{"workspaces": {\nHERE: {},\nHERE: {}}}', "line 3: .* is set twice"),
        ('{"workspaces":\n{', "line 2: the JSON is cut short"),
        ('{\n"version": 2}', "line 2: version 2 is for a newer Otto"),
    ],
)
def test_a_damaged_file_is_named_with_its_line_and_left_alone(home, tmp_path, text, said):
    text = text.replace("HERE", json.dumps(str(tmp_path.resolve())))
    home.workspaces_file.write_text(text)
    for use in (lambda: saved_checks(home, tmp_path), lambda: save_checks(home, tmp_path, ["tox"])):
        with pytest.raises(ConfigError, match=rf"workspaces\.json, {said}"):
            use()
    assert home.workspaces_file.read_text() == text


def test_changes_made_together_are_all_kept(home, tmp_path):
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda n: change_checks(home, tmp_path, lambda old: [*old, f"c{n}"]), range(12)))
    assert len(saved_checks(home, tmp_path)) == 12


def test_a_lock_that_stays_held_is_reported(home, tmp_path, monkeypatch):
    monkeypatch.setattr(lock, "WAIT_SECONDS", 0)
    with lock.file_lock(home.workspaces_file), pytest.raises(ConfigError, match="another Otto"):
        save_checks(home, tmp_path, ["make"])


def test_choosing_no_tests_differs_from_making_no_choice(home, tmp_path):
    save_checks(home, tmp_path, ["make"])
    for commands, saved in [([" tox ", "tox"], ("tox",)), ([], ()), (None, None)]:
        save_test_commands(home, tmp_path, commands)
        assert (saved_test_commands(home, tmp_path), saved_checks(home, tmp_path)) == (saved, ("make",))


def test_test_commands_that_are_no_list_are_an_error_that_shows_the_right_form(home, tmp_path):
    save_test_commands(home, tmp_path, [])
    home.workspaces_file.write_text(home.workspaces_file.read_text().replace("[]", '"pytest"'))
    with pytest.raises(ConfigError, match=r'`tests` must be a list, such as \["pytest"\]'):
        saved_test_commands(home, tmp_path)
