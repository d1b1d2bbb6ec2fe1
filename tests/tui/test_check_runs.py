"""Otto's own runs of checks in the full-screen chat: their progress, their approval and their output."""

import pytest

from otto.tui.dialogs.check_runs import CheckRunsDialog
from tests.support.chat import open_chat
from tests.support.receipts import (
    FAILURE_BEFORE,
    FIX_SUMMARY,
    check_progress,
    check_run,
    script_explanation,
    script_right_fix,
)
from tests.support.vendor import Say


@pytest.mark.slow
async def test_a_key_or_a_click_shows_the_output_of_both_runs_also_after_resuming(world):
    script_right_fix(world)
    async with open_chat(world, size=(100, 40)) as ui:
        await ui.say("fix add")
        await ui.expect(FIX_SUMMARY)
        await ui.idle()
        await ui.press("alt+g")
        await ui.until(lambda: "on the starting files" in ui.text and FAILURE_BEFORE in ui.text)
        await ui.press("down")
        await ui.until(lambda: "on the final files" in ui.text and FAILURE_BEFORE not in ui.text)
        await ui.press("escape")
        await ui.expect("✓ VERIFIED")
    async with open_chat(world, size=(100, 40), resume="last") as ui:
        ui.app.copy_to_clipboard = (copied := []).append
        await ui.expect(FIX_SUMMARY)
        await ui.pilot.click(offset=ui.find("failed before, passes now"))
        await ui.expect("What Otto ran")
        await ui.press("c")
        assert FAILURE_BEFORE in copied[0]


async def test_the_key_says_so_when_there_are_no_runs(world):
    script_explanation(world)
    async with open_chat(world) as ui:
        await ui.press("alt+g")
        await ui.expect("There is no receipt yet")
        await ui.say("2+2?")
        await ui.expect("○ CHECKED")
        await ui.press("alt+g")
        await ui.expect("Otto ran no check for this receipt")


async def test_the_status_line_shows_a_run_only_while_the_user_waits_for_it(world):
    world.connect().vendor.script(Say("Thinking on", then="hang"))
    async with open_chat(world) as ui:

        def status_after(event):
            ui.chat.widgets.status.apply(event)
            return ui.chat.widgets.status.render_line(0).text

        await ui.say("go")
        await ui.expect("Thinking on")
        assert "pytest" not in status_after(check_progress("running", "before"))
        assert "Checking  pytest -q, on the starting files" in status_after({"type": "judging"})
        assert "..F. [50%]" in status_after(check_progress("running", "before", "..F. [50%]"))
        assert "pytest" not in status_after(check_progress("ended", "before", "1 failed"))


async def test_an_idle_status_line_shows_the_run_for_an_earlier_answer(world):
    async with open_chat(world.connect()) as ui:
        ui.chat.widgets.status.apply(check_progress("running", late=True, of=1))
        await ui.expect("Ready  still checking: pytest -q, on the final files")
        ui.chat.widgets.status.apply(check_progress("ended", late=True, of=1))
        await ui.until(lambda: "still checking" not in ui.text)


async def test_a_runners_padded_lines_fit_a_small_terminal_and_are_copied_as_they_are(world):
    output = "\n".join([" FAILURES ".center(80, "="), "tests/test_a.py F.".ljust(74) + "[ 50%]"])
    async with open_chat(world.connect(), size=(80, 24)) as ui:
        ui.app.copy_to_clipboard = (copied := []).append
        ui.app.push_screen(CheckRunsDialog([check_run("before", "1 failed", output)], 0))
        await ui.until(lambda: "│ === FAILURES === " in ui.text and "tests/test_a.py F. [ 50%]" in ui.text)
        await ui.press("c")
        assert copied[0].endswith(output)


@pytest.mark.slow
async def test_the_reason_for_a_check_is_shown_whole_in_a_small_terminal(world):
    script_right_fix(world, runs_tests=False)
    async with open_chat(world, size=(80, 24), permissions="ask") as ui:
        await ui.say("fix add")
        await ui.expect("Allow edit_file")
        await ui.press("enter")
        await ui.until(lambda: "Otto wants to run" in ui.text and "ones." in ui.text and "No, and" in ui.text)


@pytest.mark.slow
async def test_a_message_being_typed_does_not_withdraw_the_approval_of_a_check(world):
    proof = script_right_fix(world, runs_tests=False)
    world.vendor.script(Say("Welcome."))
    async with open_chat(world, size=(100, 50), permissions="ask") as ui:
        await ui.say("fix add")
        await ui.expect("Allow edit_file")
        await ui.press("enter")
        await ui.expect("Allow execute_bash")
        ui.chat.turns.enqueue("thanks")
        await ui.settle()
        assert ui.chat.widgets.queue.messages == ["thanks"] and not proof.judged
        await ui.press("enter")
        await ui.until(lambda: "✓ VERIFIED" in ui.text and "Welcome." in ui.text)
