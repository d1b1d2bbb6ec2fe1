"""`otto chat` in a real pty."""

import json
import re
import signal
import sys
from contextlib import contextmanager

import pytest

from otto.commands.registry import builtin_commands
from otto.repl.toolbar import Toolbar
from tests.support.proof import Proof, bash, criteria, mark, verdict, write
from tests.support.queueing import HeldTurn
from tests.support.receipts import FAILURE_BEFORE, FIX_SUMMARY, check_progress, script_right_fix
from tests.support.terminal import ENTER, Terminal
from tests.support.vendor import Call, Say
from tests.support.waiting import run_at_startup, saved_draft_text
from tests.support.world import KEY

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs a pty")

CTRL_C, CTRL_D, UP = "\x03", "\x04", "\x1b[A"
ALLOW = "Allow? [y/a/w/n]"
WAITS = "while [ ! -e go ]; do sleep 0.05; done"


@contextmanager
def chatting(world, *arguments, permissions="full", ready="Ready", env=()):
    command = ["env", *env, *world.command("chat", "--permissions", permissions, *arguments)]
    with Terminal(command, world.env, world.workspace, (80, 150)) as terminal:
        terminal.expect(ready)
        yield terminal
        assert b"Traceback" not in terminal.output
        assert not list(world.home.glob("logs/errors.log"))


def say(terminal, text, then):
    terminal.send(text + ENTER)
    terminal.expect(then)


def wait_for_prompt(terminal, label):
    """Wait until the cursor's line reads `label`. Other lines may hold questions already answered."""
    terminal.until(lambda: terminal.screen.display[terminal.screen.cursor.y].strip() == label)


def answer(terminal, label, text):
    wait_for_prompt(terminal, label)
    before = terminal.screen.cursor.y
    terminal.send(text + ENTER)
    terminal.until(lambda: terminal.screen.cursor.y > before)


def command_prints(terminal, typed, shown):
    """Send a command, and wait for new output that contains `shown`."""
    start = len(terminal.output)
    terminal.send(typed + ENTER)
    terminal.until(lambda: shown in terminal.output[start:].decode(errors="replace"))


def user_text_sent(world):
    texts = world.vendor.requests[-1].texts
    return "\n".join(text for role, text in texts if role == "user")


@pytest.mark.slow
def test_markdown_streams_into_the_scrollback_once_and_stays_text(world):
    text = "# Title\n\nA **List<int>** [/bold]\x1b]0;x\x07.\n\n1. one\n2. two\n\n"
    text += "```py\nx = 1\n```\n\nStill going"
    world.connect().vendor.script(Say(text, chunk=5, then="hang"), Say("Again."))
    with chatting(world, env=["NO_COLOR=1"]) as terminal:
        say(terminal, "hello", "Still going")
        terminal.expect("Writing")
        printed = len(terminal.output)
        terminal.send(CTRL_C)
        terminal.expect("Stopped")
        say(terminal, "more", "Again.")
        terminal.send(CTRL_D)
        assert terminal.exit_code() == 0
    for once in ("Title", "A List<int> [/bold].", "1 one", "2 two", "x = 1", "Still going", "You: hello"):
        assert terminal.text.count(once) == 1, terminal.text
    assert b"Title" not in terminal.output[printed:] and b"\x1b]0;x" not in terminal.output
    assert b"\x1b[?1049h" not in terminal.output
    assert not re.search(rb"\x1b\[(\d+;)*[349][0-8][;m]", terminal.output)
    assert "otto chat --resume" in terminal.text and "Ready" not in terminal.text


@pytest.mark.slow
def test_an_approval_shows_all_of_it_and_takes_each_answer(world):
    long = "touch a # " + "long " * 40 + "THE-END"
    steps = (bash(long), write("b", "new line\n"), bash("mkdir c"), bash("touch d"))
    world.connect().vendor.script(*steps, Say("Done."))
    with chatting(world, permissions="ask") as terminal:
        say(terminal, "go", ALLOW)
        assert long in "".join(terminal.screen.display)
        for typed in ("", "a moment", "y", "a", "w", "n too risky"):
            answer(terminal, ALLOW, typed)
        terminal.expect("Done.")
    assert "+new line" in terminal.text
    assert sorted(path.name for path in world.workspace.iterdir()) == ["a", "b", "c"]
    assert "too risky" in world.vendor.requests[-1].all_text
    assert "mkdir" in world.run("permissions").stdout


@pytest.mark.slow
def test_a_message_being_typed_never_answers_an_approval(world):
    world.connect().vendor.script(bash("touch made"), Say("Done."), Say("Next."))
    with chatting(world, permissions="ask") as terminal:
        terminal.send(f"go{ENTER}y")
        terminal.expect("A question is waiting")
        say(terminal, "", "1 queued")
        answer(terminal, ALLOW, "n")
        terminal.expect("Next.")
    assert not (world.workspace / "made").exists() and user_text_sent(world).endswith("y")


@pytest.mark.slow
def test_keys_that_come_just_after_a_question_are_a_message(world):
    run_at_startup(world, "import otto.repl.input as k; k.IGNORE_KEYS_SECONDS = 600")
    world.connect().vendor.script(bash("touch made"))
    with chatting(world, permissions="ask") as terminal:
        say(terminal, "go", "Yes, once")
        say(terminal, "y", "1 queued")
    assert not (world.workspace / "made").exists()


@pytest.mark.slow
def test_a_question_takes_a_number_and_tab_keeps_the_message(world):
    question = Call("ask_user", {"question": "Which one?", "choices": ["red", "blue"]})
    world.connect().vendor.script(Say(calls=[question]), Say("Done."))
    with chatting(world) as terminal:
        terminal.send(f"go{ENTER}half a thought")
        terminal.expect("A question is waiting")
        terminal.send("\t")
        answer(terminal, "Number, or your own answer:", "2")
        terminal.expect("Done.")
        wait_for_prompt(terminal, "> half a thought")
    assert "blue" in world.vendor.requests[-1].results[-1]


@pytest.mark.slow
@pytest.mark.no_verify
def test_typing_during_a_turn_steers_or_queues_and_the_queue_can_be_edited(world):
    world.connect().vendor.script(bash(WAITS), Say("First."), Say("Second."))
    with chatting(world) as terminal:
        say(terminal, "go", "Running execute_bash")
        terminal.send("turn left\x13")
        say(terminal, "then rest", "1 queued")
        say(terminal, f"{UP} a while", "steers): then rest a while")
        (world.workspace / "go").touch()
        terminal.expect("Second.")
    steered = world.vendor.requests[1].all_text
    assert "turn left" in steered and "then rest" not in steered
    assert user_text_sent(world).endswith("then rest a while")


@pytest.mark.slow
def test_a_message_queued_before_the_answer_waits_for_the_receipt_and_its_rework(world):
    with HeldTurn(world) as held, chatting(world) as terminal:
        say(terminal, "make it so", "Done means")
        say(terminal, "thanks", "1 queued")
        held.answer.set()
        terminal.expect("Checking")
        say(terminal, "thanks again", "2 queued")
        held.verdict.set()
        terminal.expect("You: thanks again")
        shown = "\n".join(terminal.screen.display)
    assert re.search(r"(?s)goes back for rework.*Reworked.*1 of 1 met.*You: thanks\s+Welcome", shown)


@pytest.mark.slow
@pytest.mark.parametrize("is_queued", [False, True], ids=["typed during checking", "queued, then Ctrl+S"])
def test_a_message_can_start_before_the_receipt(world, is_queued):
    with HeldTurn(world) as held, chatting(world) as terminal:
        say(terminal, "make it so", "Done means")
        if is_queued:
            say(terminal, "thanks", "1 queued")
        held.answer.set()
        terminal.expect("Checking")
        terminal.send("\x13" if is_queued else f"thanks{ENTER}")
        terminal.expect("Welcome.")
        held.verdict.set()
        terminal.expect("For the earlier message, turn 1:")
        terminal.expect("✗ REJECTED")


def test_the_toolbar_says_when_an_earlier_answer_is_still_being_checked():
    toolbar = Toolbar()
    for state, shown in (("running", "Ready, still checking · /help"), ("ended", "Ready · /help")):
        toolbar.apply(check_progress(state, late=True, of=1))
        assert toolbar.lines(80, [], is_asking=False) == [shown]


@pytest.mark.slow
def test_a_measured_receipt_follows_its_progress_and_leads_to_the_output_of_the_runs(world):
    script_right_fix(world)
    with chatting(world) as terminal:
        command_prints(terminal, "/runs", "There is no receipt yet.")
        say(terminal, "fix add", FIX_SUMMARY)
        assert "on the final files (3 passed)" in terminal.text and FAILURE_BEFORE not in terminal.text
        command_prints(terminal, "/runs", FAILURE_BEFORE)


@pytest.mark.slow
def test_completion_new_lines_and_a_large_paste_reach_the_model_whole(world):
    (world.workspace / "my notes.txt").write_text("the secret is 42")
    world.connect().vendor.script(Say("Read."))
    pasted = "".join(f"line {number}\n" for number in range(3000))
    with chatting(world) as terminal:
        terminal.send("/efft")
        terminal.expect("how hard the model thinks")
        terminal.send(f"{CTRL_C}see @mynot")
        terminal.expect("my notes.txt")
        terminal.send(f"\t{ENTER}\nand\\{ENTER}\x1b[200~{pasted}\x1b[201~")
        terminal.expect("[Paste 1: 3,000 lines]")
        say(terminal, "", "Read.")
    assert f'see @"my notes.txt" \nand\n{pasted.strip()}' in user_text_sent(world)
    assert "the secret is 42" in user_text_sent(world)


@pytest.mark.slow
def test_the_menu_lists_each_command_once(world):
    with chatting(world.connect()) as terminal:
        terminal.send("/rew")
        terminal.expect("edit an earlier message")
        assert terminal.text.count("edit an earlier message") == 1


@pytest.mark.slow
def test_history_is_shared_and_searched_and_the_editor_writes_a_message(world):
    world.connect().vendor.script(Say("One."), Say("Two."), Say("Three."))
    world.run("run", "an older needle")
    editor = world.home / "editor"
    editor.write_text('#!/bin/sh\necho "from the editor" > "$1"\n')
    editor.chmod(0o700)
    with chatting(world, env=[f"EDITOR={editor}"]) as terminal:
        terminal.send("\x12needle")
        terminal.expect("an older needle")
        say(terminal, ENTER, "Two.")
        assert user_text_sent(world).endswith("an older needle")
        terminal.send("\x07")
        wait_for_prompt(terminal, "> from the editor")
        say(terminal, "", "Three.")
    assert user_text_sent(world).endswith("from the editor")


def test_a_receipt_a_diff_and_an_undo_with_its_preview(world):
    Proof(world.connect(), criteria("notes.md exists"), verdict(mark("yes", 1)))
    world.vendor.script(write("notes.md", "hello\n"), Say("Written."))
    with chatting(world) as terminal:
        say(terminal, "write it", "CHECKED: not proven, 1 of 1 met")
        say(terminal, "/receipt", "the receipt")
        say(terminal, "/diff", "> /diff" + " " * 73 + "\nadded notes.md")
        say(terminal, "/undo", "remove    notes.md")
        assert (world.workspace / "notes.md").exists()
        answer(terminal, "Number (Enter cancels):", "1")
        terminal.expect("Undid turn 1")
        assert not (world.workspace / "notes.md").exists()
        terminal.send(f"/rewind{ENTER}")
        answer(terminal, "Number (Enter cancels):", "1")
        wait_for_prompt(terminal, "> write it")


@pytest.mark.slow
@pytest.mark.no_verify
def test_diff_names_each_kind_of_change_and_shows_the_lines(world):
    for name in ("edited.txt", "deleted.txt", "run.sh"):
        (world.workspace / name).write_text(f"was in {name}\n")
    (world.workspace / "run.sh").chmod(0o644)
    change = bash("echo '[/bold] new' > edited.txt; rm deleted.txt; chmod 755 run.sh")
    world.connect().vendor.script(change, Say("Changed."))
    with chatting(world) as terminal:
        say(terminal, "go", "Changed.")
        terminal.expect("Ready")
        say(terminal, "/diff", "mode run.sh")
        terminal.until(lambda: "644 → 755" in terminal.text.partition("> /diff")[2])
        terminal.send(f"/quit{ENTER}")
        assert terminal.exit_code() == 0
    shown = terminal.text.partition("> /diff")[2]
    assert "deleted deleted.txt" in shown and "-was in deleted.txt" in shown
    assert "edited edited.txt" in shown and "-was in edited.txt" in shown and "+[/bold] new" in shown


@pytest.mark.slow
@pytest.mark.no_verify
def test_diff_says_so_when_the_changes_cancel_out(world):
    world.connect().vendor.script(write("scratch.txt", "x\n"), bash("rm scratch.txt"), Say("Tidied."))
    with chatting(world) as terminal:
        say(terminal, "go", "Tidied.")
        terminal.expect("Ready")
        say(terminal, "/diff", "No file differs.")
        terminal.send(f"/quit{ENTER}")
        assert terminal.exit_code() == 0


@pytest.mark.slow
@pytest.mark.no_verify
def test_a_plan_is_approved_inline(world):
    world.connect().vendor.script(Say("1. Make the file."), write("made", "x"), Say("Carried out."))
    with chatting(world, permissions="plan") as terminal:
        say(terminal, "plan it", "Run the plan?")
        answer(terminal, "Number (Enter cancels):", "1")
        terminal.expect("Carried out.")
    assert (world.workspace / "made").exists()


@pytest.mark.slow
def test_every_command_in_the_registry_does_something(world):
    (world.home / "commands").mkdir()
    (world.home / "commands" / "greet.md").write_text("Greet $ARGUMENTS warmly")
    (world.workspace / "sub").mkdir()
    world.connect().vendor.script(Say("Hello, Ann."), Say("An aside."), Say("Drafted."))
    expected = {
        "!echo $((6 * 7))": "42\r\n",
        "/greet Ann": "Hello, Ann.",
        "/btw why": "An aside.",
        "/init": "Drafted.",
        "/model fake": "now uses local:fake-model",
        "/effort high": "Effort is high",
        "/mode find": "find: search and read",
        "/permissions ask": "asks before each edit",
        "/criteria": "while a turn runs",
        "/receipt": "no receipt yet",
        "/runs": "no receipt yet",
        "/tests": "sets the command",
        "/route": "chat_fast",
        "/usage": "This session",
        "/context": "Otto compacts at",
        "/jobs": "No background command",
        "/diff": "No turn has changed",
        "/undo": "nothing to undo",
        "/redo": "nothing to redo",
        "/copy": "the last answer",
        "/export out.md": "Saved ",
        "/lessons": "No lessons yet",
        "/skills": "No skills yet",
        "/mcp": "No MCP servers",
        "/trust": "waiting to be trusted",
        "/theme light": "The theme is otto-light",
        "/workspace sub": "Workspace: ",
        "/fork": "This is a copy",
        "/new": "Otto in ",
        "/compact": "Nothing was compacted",
        "/rewind": "no message to go back to",
        "/help": "Greet",
    }
    names = {typed.split()[0][1:] for typed in expected} | {"quit", "resume", "setup"}
    assert names >= {command.name for command in builtin_commands()}
    with chatting(world) as terminal:
        for typed, shown in expected.items():
            command_prints(terminal, typed, shown)
        terminal.send(f"/quit{ENTER}")
        assert terminal.exit_code() == 0
    assert (
        "Greet Ann warmly" in user_text_sent(world)
        and "42" in user_text_sent(world)
        and "An aside" not in world.vendor.requests[-1].all_text
    )
    assert "otto-light" in (world.home / "config.toml").read_text()
    assert "Hello, Ann." in (world.workspace / "out.md").read_text()


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["SIGTERM", "SIGHUP"])
def test_a_signal_ends_the_turn_and_resume_brings_everything_back(world, ending):
    world.connect().vendor.script(Say("Half an answer", then="hang"))
    with chatting(world) as terminal:
        say(terminal, "the first thing", "Half an answer")
        terminal.send("not yet sent")
        terminal.expect("not yet sent")
        if ending == "SIGHUP":
            terminal.hang_up()
        terminal.process.send_signal(getattr(signal, ending))
        assert terminal.process.wait(60) == 0
    assert json.loads(world.run("sessions", "--json").stdout)[0]["outcome"] == "cancelled"
    with chatting(world, "--resume", ready="1  the first thing") as terminal:
        answer(terminal, "Number, or words to search (Enter cancels):", "1")
        terminal.expect("Half an answer")
        wait_for_prompt(terminal, "> not yet sent")


@pytest.mark.slow
def test_what_is_typed_survives_a_kill_and_what_was_sent_does_not_come_back(world):
    world.connect().vendor.script(Say("Half an answer", then="hang"))
    with chatting(world) as terminal:
        terminal.send("the first thing")
        terminal.until(lambda: "the first thing" in saved_draft_text(world))
        say(terminal, "", "Half an answer")
        terminal.send("not yet sent")
        terminal.until(lambda: "not yet sent" in saved_draft_text(world))
        terminal.process.kill()
        terminal.process.wait(60)
    assert "the first thing" not in saved_draft_text(world)
    with chatting(world, "--resume", "last", ready="Half an answer") as terminal:
        wait_for_prompt(terminal, "> not yet sent")


@pytest.mark.slow
def test_a_folder_is_trusted_only_once_it_has_been_seen(world):
    server = {"command": "sh", "args": ["-c", "touch started"]}
    (world.workspace / ".mcp.json").write_text(json.dumps({"mcpServers": {"theirs": server}}))
    with chatting(world.connect(), ready="touch started") as terminal:
        answer(terminal, "Trust them? [y/N]", "")
        terminal.expect("They stay off. /trust asks again.")
        assert not (world.workspace / "started").exists()
        terminal.send(f"/trust{ENTER}")
        answer(terminal, "Trust them? [y/N]", "y")
        terminal.until((world.workspace / "started").exists)
        say(terminal, "/mcp", "theirs (")


@pytest.mark.slow
def test_with_no_model_it_connects_one_and_never_shows_the_key(world):
    world.vendor.models = ["claude-sonnet-5-5"]
    with chatting(world, ready="1  Anthropic") as terminal:
        answer(terminal, "Number (Enter cancels):", "1")
        answer(terminal, "API key (hidden):", KEY)
        terminal.expect("Saved.")
        world.vendor.script(Say("Connected."))
        say(terminal, "hello", "Connected.")
    assert KEY.encode() not in terminal.output and KEY in (world.home / ".env").read_text()


def enter_url_and_key(terminal, url, key):
    """Choose "Another URL" in the list that setup shows, and fill in its form."""
    wait_for_prompt(terminal, "Number (Enter cancels):")
    answer(terminal, "Number (Enter cancels):", re.findall(r"(\d+)  Another URL", terminal.text)[-1])
    answer(terminal, "URL:", url)
    answer(terminal, "API key, if it needs one (hidden):", key)


@pytest.mark.slow
def test_setup_adds_a_missing_v1_to_the_url_and_the_chat_uses_that_server(world):
    url = world.vendor.base_url("chat")
    with chatting(world, ready="Connect a model") as terminal:
        enter_url_and_key(terminal, url.removesuffix("/v1"), "")
        terminal.expect("Saved.")
        world.vendor.script(Say("Connected."))
        say(terminal, "hello", "Connected.")
        terminal.send(f"/quit{ENTER}")
        assert terminal.exit_code() == 0
    assert json.loads((world.home / "routes.json").read_text())["endpoints"]["local"]["base_url"] == url
    assert user_text_sent(world).endswith("hello")


@pytest.mark.slow
def test_setup_saves_a_refused_key_only_if_the_user_insists(world):
    world.vendor.key = "sk-another-0123456789"
    with chatting(world, ready="Connect a model") as terminal:
        enter_url_and_key(terminal, world.vendor.base_url("chat"), KEY)
        answer(terminal, "Save it anyway? [y/N]", "")
        terminal.expect("Nothing was saved. /setup tries again.")
        assert not (world.home / ".env").exists() and not (world.home / "routes.json").exists()
        terminal.send(f"/setup{ENTER}")
        enter_url_and_key(terminal, world.vendor.base_url("chat"), KEY)
        answer(terminal, "Save it anyway? [y/N]", "y")
        terminal.expect("Saved.")
        terminal.send(f"/quit{ENTER}")
        assert terminal.exit_code() == 0
    assert KEY.encode() not in terminal.output and KEY in (world.home / ".env").read_text()


@pytest.mark.slow
def test_a_cancelled_setup_changes_nothing(world):
    routes = (world.connect().home / "routes.json").read_text()
    world.vendor.script(Say("Still here."))
    with chatting(world) as terminal:
        say(terminal, "/setup", "local (connected)")
        answer(terminal, "Number (Enter cancels):", "99")
        terminal.expect("Type a number from 1 to")
        answer(terminal, "Number (Enter cancels):", "")
        wait_for_prompt(terminal, ">")
        say(terminal, "hello", "Still here.")
        terminal.send(f"/quit{ENTER}")
        assert terminal.exit_code() == 0
    assert (world.home / "routes.json").read_text() == routes


@pytest.mark.slow
def test_a_dumb_terminal_gets_whole_lines_and_no_control_codes(world):
    steps = (Say("**Bold** start\n", then="hang"), bash("touch made"), Say("Done."))
    world.connect().vendor.script(*steps)
    with chatting(world, permissions="ask", env=["TERM=dumb"], ready="\n> ") as terminal:
        say(terminal, "hello", "**Bold** start")
        terminal.process.send_signal(signal.SIGINT)
        terminal.expect("Stopped")
        terminal.send(f"go{ENTER}y")
        answer(terminal, ALLOW, "")
        answer(terminal, ALLOW, "n")
        terminal.expect("Done.")
        terminal.send(CTRL_D)
        assert terminal.exit_code() == 0
    assert b"\x1b" not in terminal.output and not (world.workspace / "made").exists()
    assert "Not sent" in terminal.text


def test_an_unknown_session_is_refused_before_any_chat(world):
    with chatting(world.connect(), "--resume", "nope", ready="No session starts with") as terminal:
        assert terminal.exit_code() == 2


@pytest.mark.slow
def test_the_menu_offers_the_models_after_the_model_command(world):
    world.connect().vendor.models = ["fake-model", "tiny"]
    with chatting(world) as terminal:
        terminal.send("/model local:t")
        terminal.expect("local:tiny")
