"""Secrets through whole turns: what a model is sent, what is stored, and what the files hold afterwards."""

import asyncio
import base64
import json
import sys
import threading
from contextlib import closing

import pytest

from otto.agent.output_limit import BoundedOutput
from otto.config.project_secrets import ProjectSecrets
from otto.extensions.mcp.results import read_result
from otto.masking.finding import MASK
from otto.masking.known_secrets import KnownSecrets, SecretValues
from tests.execution.sandbox.home_helpers import commit_all, put
from tests.sessions.helpers import open_store, save_session
from tests.support import needs
from tests.support.proof import Proof, bash, criteria, mark, verdict, write
from tests.support.secrets import GITHUB, KEY_LINES, PASSWORD, STRIPE, pem, token
from tests.support.undoing import restore
from tests.support.vendor import Call, Say
from tests.support.waiting import until
from tests.support.world import MODELS, Events

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX commands")]

ENV_FILE = f"DEBUG=true\nSTRIPE_KEY={STRIPE}\nDB_PASSWORD={PASSWORD}\nURL=postgres://app:{PASSWORD}@db/app\n"
SHOWN = ENV_FILE.replace(STRIPE, MASK).replace(PASSWORD, MASK)


@pytest.fixture(params=["auto", "full"])
def permissions(request):
    if request.param == "auto" and sys.platform == "linux":
        needs.program("bwrap")
    return request.param


def call(name, **arguments):
    return Say(calls=[Call(name, arguments)])


async def results_of(world, *steps, **options):
    world.connect().vendor.script(*steps, Say("Done."))
    await world.turn(**options)
    return world.vendor.requests[-1].results


def leaked(world, *secrets):
    """Those that are in a request, an export, the log or saved output."""
    for name in ("export.json", "export.md"):
        assert world.run("sessions", "--export", "last", "--to", str(world.home / name)).returncode == 0
    files = [*world.home.glob("otto.db*"), *world.home.glob("export.*"), *world.home.glob("outputs/**/*.txt")]
    stored = b"".join(file.read_bytes() for file in files).decode(errors="replace")
    sent = json.dumps([request.json for request in world.vendor.requests])
    return [secret for secret in secrets if secret in stored or secret in sent]


async def test_env_shows_no_credential(world, permissions):
    world.env |= {"GITHUB_TOKEN": "plain-token-77", "DATABASE_URL": f"postgres://app:{PASSWORD}@db/app"}
    listed, size = await results_of(
        world, bash("env"), bash("echo ${#GITHUB_TOKEN}"), permissions=permissions
    )
    assert leaked(world, "plain-token-77", PASSWORD) == [] and "LANG=" in listed
    if permissions == "full":
        assert f"DATABASE_URL=postgres://app:{MASK}@db/app" in listed and size.startswith("14")


async def test_an_env_file_and_a_private_key_show_their_names_and_no_values(world, permissions):
    (world.workspace / ".env").write_text(ENV_FILE)
    (world.workspace / "server.pem").write_text(pem(KEY_LINES))
    reads = [call("read_file", path=name) for name in (".env", "server.pem")]
    settings, key, printed, bare = await results_of(
        world,
        *reads,
        bash("cat .env"),
        bash(". ./.env; echo $DB_PASSWORD ${#DB_PASSWORD}"),
        permissions=permissions,
    )
    assert f"3\tDB_PASSWORD={MASK}" in settings and SHOWN in printed and bare.startswith(f"{MASK} 15")
    assert f"{len(KEY_LINES) + 2}\t-----END RSA PRIVATE KEY-----" in key
    assert leaked(world, STRIPE, PASSWORD, *KEY_LINES) == []


@pytest.mark.parametrize("name", ["certs/server.key", "deploy/notes.txt"])
@pytest.mark.parametrize(
    "step",
    [
        lambda name: bash(f"sed -n 5,9p {name} | cat -n"),
        lambda name: bash(f"grep -rn -C1 -F {KEY_LINES[5][20:26]} ."),
        lambda name: bash("cat */* | sed -n 5,9p"),
        lambda name: bash(f"sed -n 5,9p {name} | diff -u /dev/null -"),
        lambda name: call("read_file", path=name, start_line=5, end_line=9),
        lambda name: call("search_files", pattern="^[A-Z]"),
    ],
)
async def test_the_middle_of_a_private_key_is_masked(world, name, step):
    (world.workspace / name).parent.mkdir()
    (world.workspace / name).write_text(pem(KEY_LINES))
    (result,) = await results_of(world, step(name))
    assert MASK in result and not any(line[:20] in result for line in KEY_LINES)


async def test_a_value_that_a_command_makes_and_prints_is_masked_in_its_saved_output_too(world, permissions):
    script = "v=made-$((6 * 7000))-x; echo $v; seq 30000; mkdir -p a/b; echo APP_SECRET=$v >a/b/.env; echo $v"
    (result,) = await results_of(world, bash(script), permissions=permissions)
    (file,) = world.home.glob("outputs/**/*.txt")
    assert result.startswith(MASK) and file.read_text().count(MASK) == 2
    assert "made-42000-x" not in world.vendor.requests[-1].all_text + file.read_text()


@pytest.mark.parametrize("stopped", [False, True])
async def test_the_search_after_a_call_leaves_the_loop_free_and_holds_back_the_result(
    world, monkeypatch, stopped
):
    searching, go_on, refresh = threading.Event(), threading.Event(), ProjectSecrets.refresh

    def slow_refresh(project, *, thorough):
        if thorough:
            if threading.current_thread() is not threading.main_thread():
                searching.set()
                go_on.wait()
            refresh(project, thorough=True)

    monkeypatch.setattr(ProjectSecrets, "refresh", slow_refresh)
    # A small project is searched without a thread.
    for number in range(150):
        (world.workspace / f"folder{number}").mkdir()
    script = "v=made-$((6 * 7000))-x; mkdir -p a/b; cd a/b; echo APP_SECRET=$v >.env; echo $v"
    world.connect().vendor.script(bash(script), Say("Done."))
    events = Events()
    async with world.session() as session:
        turn = asyncio.create_task(session.run("go", events.append))
        try:
            await until(searching.is_set)
            assert not events.of("tool_result")
            if stopped:
                session.cancel()
                await until(lambda: events.of("tool_result"))
        finally:
            go_on.set()
        await turn
    (result,) = events.of("tool_result")
    assert result["outcome"] == "ok" and result["text"].startswith(MASK)


@pytest.mark.parametrize(
    "command",
    [
        "git diff",
        "git --no-pager diff --color=always -- api",
        "git diff --word-diff",
        "git log -p",
        "git log --all -p | grep -i pass",
        "cd api && git show HEAD:./.env",
        "git grep -n PASS HEAD",
    ],
)
async def test_a_value_that_only_gits_history_has_is_masked(world, command):
    file = put(world.workspace / "api/.env", f"PORT=1\r\nDB_PASSWORD={PASSWORD}")
    commit_all(world)
    file.write_text("PORT=1\n")
    (result,) = await results_of(world, bash(command))
    assert f"DB_PASSWORD={MASK}" in result and leaked(world, PASSWORD) == []


async def test_code_and_templates_in_gits_output_stay_visible(world):
    put(world.workspace / ".env", "DB_NAME=my_shop\nDB_PASSWORD=my_shop\n")
    put(world.workspace / ".env.example", "SECRET_KEY=dev-secret-123\n")
    put(world.workspace / "app.py", "def main():\n    token = fetch_token(2)\n")
    commit_all(world)
    commands = (
        "git log -p",
        "git show -- .env; cat app.py",
        "git show HEAD:.env; cat app.py",
        "git show | grep -i -e pass -e secret",
    )
    assert MASK not in "".join(await results_of(world, *map(bash, commands)))


def test_an_old_value_is_masked_wherever_gits_output_is_split(tmp_path):
    diff = f"--- a/.env\n+++ /dev/null\n@@ -1 +0,0 @@\n-db_password={PASSWORD}\n"
    for cut in range(len(diff)):
        spool = BoundedOutput(
            999,
            tmp_path / "out",
            SecretValues(KnownSecrets(), ProjectSecrets(lambda: [tmp_path])),
            command="git diff",
        )
        assert spool.write(diff[:cut]) + spool.write(diff[cut:]) == diff.replace(PASSWORD, MASK)


async def test_the_stand_in_anything_leaves_the_prompt_unchanged(world):
    world.env["LOCAL_API_KEY"] = "anything"
    world.connect().vendor.script(Say("I won't."))
    events = await world.turn("Do not delete anything")
    assert "Do not delete anything" in world.vendor.requests[0].all_text and not events.of("notice")


async def test_no_seat_gets_a_secret_from_the_prompt_the_instructions_or_a_change(world):
    (world.workspace / "api").mkdir()
    (world.workspace / "api" / ".env").write_text(ENV_FILE)
    (world.workspace / "AGENTS.md").write_text(f"Sign in with {PASSWORD}.")
    proof = Proof(world.connect(), criteria("It is copied"), verdict(mark("yes", 1)))
    world.vendor.script(bash("cut -d= -f2 api/.env >copy.txt"), Say("Copied."))
    await world.turn(f"Copy the values, such as {PASSWORD}")
    assert f"+{MASK}" in proof.judged[0].all_text and leaked(world, PASSWORD, STRIPE) == []


async def test_editing_a_masked_file_keeps_the_real_values(world, permissions):
    file, key = world.workspace / ".env", f'SIGNING="{pem(KEY_LINES)}"\n'
    file.write_text(ENV_FILE + key)
    rewritten = f'PORT=80\n{SHOWN}SIGNING="{pem([MASK] * len(KEY_LINES))}"\n'
    edit = call("edit_file", path=".env", old=f"{MASK}@db/app", new=f"{MASK}@db/shop")
    await results_of(
        world, call("read_file", path=".env"), write(".env", rewritten), edit, permissions=permissions
    )
    assert file.read_text() == f"PORT=80\n{ENV_FILE.replace('db/app', 'db/shop')}{key}"
    assert leaked(world, STRIPE, PASSWORD, *KEY_LINES) == []


async def test_a_word_that_is_a_password_is_masked_and_kept_only_as_that(world):
    file, text = world.workspace / ".env", "# Never a swordfish.\nDB_PASSWORD=swordfish\n"
    file.write_text(text)
    rewritten = write(".env", f"# Never a swordfish.\nDB_PASSWORD={MASK}\nA=1\n")
    shown, _ = await results_of(world, call("read_file", path=".env"), rewritten)
    assert f"a swordfish.\n2\tDB_PASSWORD={MASK}" in shown and file.read_text() == f"{text}A=1\n"


async def test_a_command_that_would_write_a_mask_over_a_secret_is_held_once(world):
    (world.workspace / ".env").write_text(ENV_FILE)
    held, again = await results_of(world, bash(f"cat >.env <<E\n{SHOWN}E"), bash(f"echo '{MASK}' | tee note"))
    assert "edit_file" in held and (world.workspace / ".env").read_text() == ENV_FILE
    assert again.startswith(MASK)


@pytest.mark.parametrize("api", MODELS)
async def test_a_made_up_token_is_written_as_sent_and_the_conversation_stays_valid(world, api):
    content = f"TOKEN = '{GITHUB}'\nURL = 'db://me:{PASSWORD}@host'\n"
    writing = Say(f"Using {GITHUB}.", f"I'll use {GITHUB}.", write("example.py", content).calls, chunk=7)
    world.connect(api).vendor.script(
        writing, Say(thinking="Now run it.", calls=bash("true").calls), Say("Done.")
    )
    assert (await world.turn()).end["text"] == "Done."
    assert (world.workspace / "example.py").read_text() == content
    assert leaked(world, GITHUB, PASSWORD) == []


async def test_a_request_only_grows_when_a_value_becomes_a_secret(world):
    (world.workspace / "notes").write_text(f"DB_PASSWORD={PASSWORD}\n")
    first, _, last = await results_of(world, bash("cat notes"), bash("cp notes .env"), bash("cat notes"))
    earlier, later = (request.json["messages"] for request in world.vendor.requests[1::2])
    assert later[: len(earlier)] == earlier and PASSWORD in first and PASSWORD not in last


async def test_a_file_named_like_a_token_is_still_undone(world):
    file = world.workspace / f"{GITHUB}.txt"
    file.write_text("before")
    world.connect().vendor.script(bash("for f in *.txt; do echo after >$f; done"), Say("Done."))
    async with world.session() as session:
        await session.run("go", lambda event: None)
        assert file.read_text() == "after\n"
        await restore(session)
    assert file.read_text() == "before"


async def test_a_check_runs_with_its_real_password(world):
    world.connect().vendor.script(Say("Done."))
    await world.turn(checks=(f"echo db://me:{PASSWORD}@host >used",))
    assert (world.workspace / "used").read_text() == f"db://me:{PASSWORD}@host\n"
    assert leaked(world, PASSWORD) == []


async def test_a_session_stored_unmasked_is_masked_when_exported_or_resumed(world, monkeypatch):
    (world.workspace / ".env").write_text(ENV_FILE)
    with monkeypatch.context() as patch, open_store(world.home) as store:
        patch.setattr("otto.sessions.log.mask_entry", lambda body, secrets: body)
        save_session(store, "x" * 45 + f" {GITHUB} {PASSWORD}", pem(KEY_LINES), str(world.workspace))
    world.connect().vendor.script(Say("Done."))
    await world.turn(resume="last")
    assert leaked(world, PASSWORD) == [PASSWORD], "the log itself is never rewritten"
    passed_on = world.vendor.requests[0].all_text + "".join(
        f.read_text() for f in world.home.glob("export.*")
    )
    assert not any(secret in passed_on for secret in (GITHUB[:10], PASSWORD, *KEY_LINES))


def test_text_that_a_server_sends_as_a_file_is_saved_masked(tmp_path):
    blob = base64.b64encode(f"use {GITHUB}".encode()).decode()
    resource = {"uri": "file:///a", "mimeType": "text/plain", "blob": blob}
    read_result({"content": [{"type": "resource", "resource": resource}]}, tmp_path, ())
    assert [file.read_text() for file in tmp_path.iterdir()] == [f"use {MASK}"]


def test_a_secret_split_between_two_pieces_of_a_draft_is_masked(tmp_path):
    secret = token("ghp_", 36)
    with open_store(tmp_path) as store, closing(store.create()) as log:
        for piece in ("Use ", secret[:10], secret[10:30], f"{secret[30:]} now", "."):
            log.save_draft("text", piece, extend=True)
        assert log.drafts() == {"text": f"Use {MASK} now."}


async def test_the_first_mask_of_a_turn_is_explained_once(world):
    (world.workspace / ".env").write_text(ENV_FILE)
    plain, first, second = await results_of(world, bash("echo hi"), bash("cat .env"), bash("tail -2 .env"))
    assert ["hides a real value" in result for result in (plain, first, second)] == [False, True, False]


async def test_a_line_copied_within_its_file_keeps_its_secret_unless_it_could_be_another(world):
    file = world.workspace / "test_shop.py"
    file.write_text(f'a = Shop("{STRIPE}")\nuse("{STRIPE}")\nuse("{GITHUB}")\n# end\n')
    new = f'def test():\n    a = Shop("{MASK}")\n    use("{MASK}")'
    (result,) = await results_of(world, call("edit_file", path=file.name, old="# end", new=new))
    assert file.read_text().endswith(f'    a = Shop("{STRIPE}")\n    use("{MASK}")\n')
    assert "written as plain text" in result and leaked(world, STRIPE, GITHUB) == []


async def test_a_line_that_is_moved_in_two_edits_keeps_its_secret_but_not_in_another_file(world):
    file, example = world.workspace / ".env", world.workspace / ".env.example"
    file.write_text(f"DB_PASSWORD={PASSWORD}\nPORT=1\n")
    example.write_text("PORT=1\n")
    line = f"DB_PASSWORD={MASK}\n"
    adding = [
        call("edit_file", path=to.name, old="PORT=1\n", new=f"PORT=1\n{line}") for to in (file, example)
    ]
    await results_of(world, call("edit_file", path=".env", old=line, new=""), *adding)
    assert (
        file.read_text() == f"PORT=1\nDB_PASSWORD={PASSWORD}\n" and example.read_text() == f"PORT=1\n{line}"
    )
    assert leaked(world, PASSWORD) == []
