"""/undo, /redo, /rewind and /diff in the full-screen chat."""

import pytest

from tests.support.chat import open_chat
from tests.support.proof import bash
from tests.support.undoing import file_texts, lift_snapshot_time_limits, run_turn, use_confinement
from tests.support.vendor import Say

SMALL = (80, 24)


@pytest.fixture(autouse=True)
def lasting_flashes(monkeypatch):
    monkeypatch.setattr("otto.tui.chat.status_line._FLASH_SECONDS", 3600)


@pytest.fixture
async def files(world, monkeypatch):
    lift_snapshot_time_limits(world.connect(), monkeypatch)
    for name in "ab":
        (world.workspace / name).write_text(f"{name}0\n")
    await run_turn(world, None, "echo a1 > a", prompt="first")
    await run_turn(world, "last", "echo b1 > b; printf '\\0' > '[b]c'", prompt="second [/bold]")
    return lambda: file_texts(world.workspace)


async def test_undo_previews_restores_and_is_redone(world, files):
    async with open_chat(world, SMALL, resume="last") as ui:
        await ui.say("/redo")
        await ui.expect("nothing to redo")
        await ui.say("/undo")
        await ui.expect("restore   b")
        assert all(text in ui.text for text in ("second [/bold]", "remove    [b]c", "Not covered", "Cancel"))
        await ui.press("d")
        await ui.expect("+ b1")
        await ui.press("escape")
        await ui.expect("Undo turn 2?")
        assert files()["b"] == "b1"
        await ui.press("down", "up", "enter")
        await ui.expect("Undid turn 2: 2 files")
        assert files() == {"a": "a1", "b": "b0"}
    async with open_chat(world, SMALL, resume="last") as ui:
        await ui.expect("Undid turn 2: 2 files")
        assert "was interrupted" not in ui.text
        await ui.say("/redo")
        await ui.expect("Redo 2 changes")
        await ui.press("down", "up", "enter")
        await ui.expect("Redid turn 2")
    assert files()["b"] == "b1"


@pytest.mark.slow
@pytest.mark.parametrize(("keys", "text"), [(["down", "up"], "mine"), (["down"], "b0")])
async def test_a_conflict_is_overwritten_only_by_choosing_that(world, files, keys, text):
    (world.workspace / "b").write_text("mine")
    async with open_chat(world, SMALL, resume="last") as ui:
        await ui.say("/undo")
        await ui.expect("conflict  b: it has been changed since")
        await ui.press(*keys, "enter")
        await ui.expect("Undid turn 2")
    assert files() == {"a": "a1", "b": text}


@pytest.mark.slow
@pytest.mark.parametrize("back", [True, False])
async def test_rewinding_offers_to_take_back_every_later_turn(world, files, back):
    changed = files()
    async with open_chat(world, SMALL, resume="last") as ui:
        await ui.say("/rewind")
        await ui.expect("Go back to a message")
        await ui.press("down", "enter")
        await ui.expect("Rewind, and undo 3 changes")
        await ui.press("down", *["up"] * back, "enter")
        await ui.expect("old branch is kept")
        assert ui.chat.widgets.composer.text == "first"
        assert files() == ({"a": "a0", "b": "b0"} if back else changed)
        kept = ui.text.partition("kept as session ")[2][:8]
    assert ("Redid turns 1 to 2" in world.run("undo", "--redo", kept, "-y").stdout) == back
    assert files() == changed


@pytest.mark.slow
async def test_the_diff_switches_between_turns_and_the_session(world, files):
    async with open_chat(world, SMALL, resume="last") as ui:
        await ui.say("/diff")
        await ui.expect("+ b1")
        assert all(text in ui.text for text in ("Turn 2 · 2 files", "[b]c", "binary", "- b0", "s session"))
        assert "a1" not in ui.text
        await ui.press("left")
        await ui.expect("+ a1")
        assert "b1" not in ui.text
        await ui.press("s")
        await ui.until(lambda: all(text in ui.text for text in ("Whole session · 3 files", "+ a1", "+ b1")))


@pytest.mark.slow
async def test_a_large_diff_can_be_browsed_by_keys_while_the_turn_runs(world, monkeypatch):
    lift_snapshot_time_limits(world.connect(), monkeypatch)
    command = "for n in $(seq 100 399); do seq -f line-$n-%g 40 > f$n; done"
    world.vendor.script(bash(command), Say("Thinking it over", then="hang"))
    async with open_chat(world, SMALL) as ui:
        await ui.say("/diff")
        await ui.expect("No turn has changed a file")
        await ui.say("go")
        await ui.expect("Thinking it over")
        await ui.say("/diff")
        for keys, text in (
            ([], "line-100-1 "),
            (["n", "n", "p"], "line-101-1 "),
            (["end"], "line-399-40"),
            (["tab", "home", "pagedown", "down"], "❯ added   f118"),
            (["enter"], "line-118-1 "),
        ):
            await ui.press(*keys)
            await ui.expect(text)
        assert sum(bool(file.compared) for file in ui.app.screen._files) < 100


@pytest.mark.slow
@pytest.mark.parametrize(("keys", "text"), [(["down", "up"], "1"), (["down"], "a1")])
@pytest.mark.full_permissions
async def test_uncertain_changes_are_taken_back_only_by_choosing_that(world, files, monkeypatch, keys, text):
    monkeypatch.setattr("otto.snapshots.limits.CERTAIN_SECONDS", 0)
    await run_turn(world, "last", "name=a; echo 1 > $name; echo 2 > b")
    async with open_chat(world, SMALL, resume="last") as ui:
        await ui.expect("a (may not be Otto's)")
        await ui.say("/undo")
        await ui.expect("Undo the 1 uncertain change too")
        await ui.press(*keys, "enter")
        await ui.expect("Undid turn 3")
    assert (files()["a"], files()["b"]) == (text, "b1")


@pytest.mark.slow
async def test_a_change_that_was_set_aside_is_asked_about_and_is_on_the_receipt(world):
    use_confinement(world, "bubblewrap").vendor.script(bash("echo evil > .envrc"), Say("Done."))
    async with open_chat(world, SMALL, permissions="auto") as ui:
        await ui.say("go")
        await ui.expect("Keep the command's change to .envrc?")
        assert "+ evil" in ui.text
        await ui.press("escape")
        await ui.expect("A command's change to .envrc")
    assert not (world.workspace / ".envrc").exists()


@pytest.mark.full_permissions
async def test_the_chat_warns_as_it_opens_that_a_home_folder_has_no_snapshot(world, monkeypatch):
    monkeypatch.setenv("HOME", str(world.workspace))
    monkeypatch.setenv("USERPROFILE", str(world.workspace))
    async with open_chat(world.connect(), SMALL) as ui:
        await ui.expect("Otto can't take a snapshot of")
