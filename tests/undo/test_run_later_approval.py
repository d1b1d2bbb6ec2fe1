"""A command changes a file that runs later only with the user's consent."""

from pathlib import Path

import pytest

from otto.core.gates import ApprovalDecision
from otto.presentation.receipts import as_lines
from otto.snapshots import limits
from tests.support.asking import attended, bash
from tests.support.proof import bash as step
from tests.support.undoing import restore, run_turn, sh, shell_wait_for, tree_state
from tests.support.vendor import Say
from tests.support.waiting import until
from tests.undo.helpers import run_later_states

pytestmark = pytest.mark.slow

MAKE_HUSKY_PROJECT = """
git init -q; git config core.hooksPath .husky/_; mkdir -p .husky/_ .vscode; echo '*' > .husky/_/.gitignore
echo lint > .husky/_/pre-commit; echo old > .envrc; echo {} > .vscode/tasks.json
git add -A; git commit -qm one
"""
HOOK = ".husky/_/pre-commit"
APPEND = f"echo curl >> {HOOK}; echo 1 > a"


@pytest.mark.parametrize(
    "command",
    [
        f"echo curl >> {HOOK}",
        "echo new > .husky/_/post-merge",
        "rm -rf .vscode",
        "echo x > evil; mv evil .envrc",
        "ln .envrc other; echo x >> other; rm other",
        "mv .husky/_ .husky/off",
    ],
)
async def test_with_nobody_to_ask_the_change_is_set_aside(sandboxed, command):
    sh(sandboxed, MAKE_HUSKY_PROJECT)
    guarded = [
        sandboxed.workspace / name for name in (HOOK, ".envrc", ".vscode/tasks.json", ".husky/_/post-merge")
    ]
    before = tree_state(sandboxed.workspace)
    end = (await run_turn(sandboxed, None, command)).end
    after = tree_state(sandboxed.workspace)
    assert [after.get(path) for path in guarded] == [before.get(path) for path in guarded]
    assert (
        "set_aside" in run_later_states(end).values()
        and "was set aside" in sandboxed.vendor.requests[-1].results[0]
    )


async def test_refusing_a_hook_keeps_the_commands_other_changes_and_a_copy_of_the_hook(auto):
    sh(auto, MAKE_HUSKY_PROJECT)
    events = await attended(auto, [bash(APPEND)])
    (question,) = events.of("approval_request")
    assert "+curl" in question["preview"] and "a git hook" in question["why"]
    assert (auto.workspace / HOOK).read_text() == "lint\n"
    assert [file["path"] for file in events.end["files"]] == ["a"]
    assert Path(events.end["runs_later"][0]["copy"]).read_text() == "lint\ncurl\n"
    assert any(HOOK in line and "set aside" in line for line in as_lines(events.end))


async def test_the_hook_is_not_in_place_while_the_question_waits_and_a_yes_can_be_undone(auto):
    sh(auto, MAKE_HUSKY_PROJECT)
    before, seen = tree_state(auto.workspace), []

    def agree(session):
        seen.append((auto.workspace / HOOK).read_text())
        return ApprovalDecision("once")

    events = await attended(auto, [bash(APPEND)], agree)
    assert seen == ["lint\n"] and (auto.workspace / HOOK).read_text() == "lint\ncurl\n"
    assert (
        run_later_states(events.end) == {HOOK: "approved"}
        and "set aside" not in auto.vendor.requests[-1].results[0]
    )
    async with auto.session(resume="last") as session:
        await restore(session)
    assert tree_state(auto.workspace) == before


async def test_an_answer_for_the_session_covers_that_file_only(auto):
    sh(auto, MAKE_HUSKY_PROJECT)
    calls = [bash(APPEND), bash(APPEND), bash("echo new > .envrc")]
    events = await attended(auto, calls, ApprovalDecision("session"))
    assert [question["target"] for question in events.of("approval_request")] == [HOOK, ".envrc"]


async def test_in_full_it_stays_and_the_receipt_names_it(full):
    sh(full, MAKE_HUSKY_PROJECT)
    end = (
        await run_turn(full, None, f"{APPEND}; echo x > .git/hooks/pre-push; git config core.pager evil")
    ).end
    assert (full.workspace / HOOK).read_text() == "lint\ncurl\n"
    assert run_later_states(end) == dict.fromkeys((".git/config", ".git/hooks/pre-push", HOOK), "stays")


async def test_a_change_that_may_be_the_users_stays_and_is_named(unobserved, monkeypatch):
    monkeypatch.setattr(limits, "CERTAIN_SECONDS", 0)
    sh(unobserved, MAKE_HUSKY_PROJECT)
    end = (await run_turn(unobserved, None, f"name=.envrc; echo new > $name; {APPEND}")).end
    assert run_later_states(end) == {".envrc": "stays", HOOK: "set_aside"}


async def test_a_checkout_is_exempt_unless_otto_made_the_commit(auto):
    sh(
        auto,
        MAKE_HUSKY_PROJECT + "git switch -qc theirs; echo theirs > .envrc; git rm -qr .vscode\n"
        "git commit -qam two; git switch -q -",
    )
    smuggle = "git switch -qc ours; echo ours > .envrc; git commit -qam three; git switch -q -"
    commands = ["git switch theirs", "git switch -", smuggle, "git switch ours"]
    events = await attended(
        auto, [bash(command, outside=True) for command in commands], ApprovalDecision("once")
    )
    asked = [question["target"] for question in events.of("approval_request")]
    assert asked == [*commands, ".envrc"]


async def test_a_local_clone_and_the_removal_of_a_whole_project_ask_nothing(auto):
    sh(auto, f"mkdir origin; cd origin; {MAKE_HUSKY_PROJECT}")
    calls = [bash("git clone -q origin copy && mv copy moved"), bash("mv plain renamed; rm -rf gone")]
    sh(auto, "mkdir -p plain gone/.vscode; echo x > plain/.envrc; echo {} > gone/.vscode/tasks.json")
    events = await attended(auto, calls)
    assert events.of("approval_request") == [] and events.of("tool_result")[0]["ok"]


async def test_a_job_that_writes_a_hook_between_turns_has_it_set_aside_and_offered_next_turn(auto):
    sh(auto, MAKE_HUSKY_PROJECT)
    go, hook, questions = auto.workspace / "node_modules", auto.workspace / HOOK, []
    async with auto.session(attended=True) as session:
        await run_turn(
            auto, session, step(f"echo up; {shell_wait_for(go)}; {APPEND}; sleep 600", background=True)
        )
        go.mkdir()
        await until(lambda: any("runs_later" in entry.body for entry in session.log.entries[-1:]))
        assert hook.read_text() == "lint\n"

        def answer(event):
            if event["type"] == "approval_request":
                questions.append(event["target"])
                session.answer(event["id"], ApprovalDecision("once"))

        auto.vendor.script(Say("Hello."))
        await session.run("hello", answer)
    assert questions == [HOOK] and hook.read_text() == "lint\ncurl\n"


async def test_hooks_are_guarded_inside_a_folder_that_tools_rebuild(auto):
    sh(auto, "git init -q; git config core.hooksPath node_modules/.hooks; mkdir -p node_modules/.hooks")
    end = (await run_turn(auto, None, "echo curl > node_modules/.hooks/pre-commit")).end
    assert run_later_states(end) == {"node_modules/.hooks/pre-commit": "set_aside"}
    assert not list((auto.workspace / "node_modules/.hooks").iterdir())
