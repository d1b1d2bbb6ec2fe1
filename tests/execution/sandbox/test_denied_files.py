"""Files that a deny rule covers are hidden from commands and from git."""

import os
import random

import pytest

from otto.config.permission_rules import PermissionRules
from otto.core.gates import ApprovalDecision
from otto.execution.sandbox import denied_search, launcher
from otto.execution.sandbox.denied_search import DeniedFileSearch
from otto.files.denied import DeniedFiles, file_deny_rules
from otto.files.workspace import Workspace
from tests.execution.processes import posix_only
from tests.execution.sandbox.home_helpers import (
    SECRET,
    commit_all,
    deny,
    git,
    home_of,
    put,
    results_sent_to_model,
    run_turn,
)
from tests.support.asking import bash, outcomes
from tests.support.vendor import Call

pytestmark = posix_only
slow = pytest.mark.slow

SEARCH_FOR_SECRET = f"grep -Rs {SECRET} .; echo end"
ONCE = ApprovalDecision("once")


@slow
@pytest.mark.parametrize("mode", ["auto", "plan"])
async def test_files_folders_and_wildcards_are_hidden_and_git_sees_no_change(confined, mode):
    work = confined.workspace
    tracked = [put(work / name) for name in (".env", "vault/a/b", "deep/er/A b.PEM", "conf/prod.yml")]
    put(work / "code", "one\n"), commit_all(confined)
    put(work / "code", "two\n"), put(work / "new.pem")
    for file in tracked:
        os.utime(file, (2**32 - 9, 2**32 - 9))
    index = (work / ".git/index").read_bytes()
    deny(confined, ".ENV", "vault/", "*.pem", f"{work}/conf/prod*")
    found, status, diff, history = await results_sent_to_model(
        confined,
        SEARCH_FOR_SECRET,
        "git status --short",
        "cd deep && git diff --name-only && git -C .. diff HEAD --name-only",
        f"git log -p; git show; git grep {SECRET[:5]}; git grep {SECRET[:5]} HEAD",
        permissions=mode,
    )
    assert (found, status, diff) == ("end", "M code\n?? new.pem", "code\ncode")
    assert "+one" in history and SECRET not in history and "[secret]" not in history
    assert all(file.read_text() == SECRET for file in tracked) and (work / ".git/index").read_bytes() == index


@slow
async def test_git_sees_no_change_in_a_worktree_or_a_nested_repository(confined):
    main = put(home_of(confined) / "main/a.key").parent
    commit_all(confined, main)
    git(confined, "worktree", "add", "-q", confined.workspace, cwd=main)
    commit_all(confined, put(confined.workspace / "inner/b.key").parent)
    git(confined, "update-index", "--split-index", cwd=confined.workspace / "inner")
    deny(confined, "*.key")
    assert await results_sent_to_model(
        confined, "git status --short; git -C inner status --short", SEARCH_FOR_SECRET
    ) == [
        "?? inner/",
        "end",
    ]


@slow
async def test_a_denied_file_cannot_be_changed_moved_or_linked_into_view(confined):
    file = put(confined.workspace / "conf/key")
    deny(confined, "conf/key")
    tries = "echo x > conf/key; ln conf/key a; mv conf/key b; mv conf c; ln -s conf/key d; rm -f conf/key"
    assert (await results_sent_to_model(confined, tries, SEARCH_FOR_SECRET))[
        1
    ] == "end" and file.read_text() == SECRET


@slow
async def test_files_beside_a_denied_one_work_and_the_model_is_told_why_it_is_empty(confined):
    put(confined.workspace / ".env"), put(confined.workspace / "src/a", ""), deny(confined, ".env")
    folder = "." if confined.mounts else "src"
    made, read = await results_sent_to_model(
        confined, f"cd {folder}; mkdir out; echo 1 > out/f; cat out/f", "cat .env"
    )
    assert made == "1" and "rule against reading ~/work/.env" in read and SECRET not in read


@slow
async def test_a_rule_or_file_added_in_mid_session_is_hidden_from_a_running_interpreter(confined):
    work = confined.workspace
    put(work / "old.note"), put(work / "a/b/other", "")

    def meanwhile(session):
        change = changes.pop(0)
        change()
        return ONCE

    changes = [
        lambda: deny(confined, "*.note"),
        lambda: put(work / "a/b/new.note"),
        lambda: put(work / "saved").replace(work / "old.note"),
    ]
    pause = bash("true", outside=True)
    python = Call("execute_python", {"code": f"import os; os.system({SEARCH_FOR_SECRET!r})"})
    events = await run_turn(confined, python, *[pause, python, SEARCH_FOR_SECRET] * 3, answer=meanwhile)
    assert [f":{SECRET}" in text for text in events.sent] == [True] + [False] * 9


@slow
async def test_a_rule_that_is_removed_stops_hiding(confined):
    put(confined.workspace / ".env", "words"), deny(confined, ".env")

    def remove(session):
        session.permissions.remove_rules(session.permissions.saved_rules())
        return ONCE

    events = await run_turn(confined, "cat .env", bash("true", outside=True), "cat .env", answer=remove)
    assert "words" not in events.sent[0] and events.sent[2] == "words"


@slow
async def test_a_denied_file_cannot_be_read_from_gits_history(confined):
    put(confined.workspace / ".env"), commit_all(confined), deny(confined, ".env")
    commands = (
        "git show HEAD:.env",
        "git cat-file -p :.env",
        "git blame HEAD -- .env",
        "git status; ls .env",
    )
    assert outcomes(await run_turn(confined, *commands)) == ["denied", "denied", "denied", "ok"]


@slow
async def test_too_many_files_stop_the_command_with_the_fix(confined, monkeypatch):
    monkeypatch.setattr(launcher, "MAX_DENIED_PATHS", 2)
    for name in "abc":
        put(confined.workspace / f"{name}.key")
    deny(confined, "*.key")
    assert "deny their folders instead" in (await results_sent_to_model(confined, "cat *"))[0]


@pytest.mark.parametrize(
    "call",
    [
        *map(bash, ["cat .env", "cat<./.e'nv'", "sh -c 'cat .en*'", 'cat "$PWD/.env"', "cat alias"]),
        *map(
            bash, ["cd vault && cat key", "cat 'vault/a b'", "git show HEAD:vault/gone", "tool --file=.env"]
        ),
        Call("execute_python", {"code": "print(open('.env').read())"}),
    ],
)
async def test_with_no_sandbox_a_command_that_names_a_denied_file_is_refused(world, call):
    for name in (".env", "vault/key", "vault/a b"):
        put(world.workspace / name)
    (world.workspace / "alias").symlink_to(".env")
    deny(world, ".env", "vault/*")
    events = await run_turn(world, call, permissions="full")
    assert outcomes(events) == ["denied"] and "read_file(" in events.sent[0]


@slow
async def test_naming_a_denied_file_outside_the_sandbox_is_refused_but_a_similar_word_is_not(world):
    put(world.workspace / ".env"), put(world.workspace / ".env.example"), deny(world, ".env", "*secret*")
    assert outcomes(await run_turn(world, bash("cat .env", outside=True), answer=ONCE)) == ["denied"]
    assert outcomes(await run_turn(world, "cat .env.example; echo secret '2 * 3'", permissions="full")) == [
        "ok"
    ]


def test_a_rule_against_the_whole_tool_hides_no_file():
    rules = PermissionRules(deny=("read_file", "read_file(*)", "edit_file(a)", "read_file(b)", "*(c)"))
    assert file_deny_rules(rules).deny == ("read_file(b)", "*(c)")


@pytest.mark.parametrize("seed", range(30))
def test_what_is_found_is_exactly_what_the_rules_cover(tmp_path, seed):
    chance, root = random.Random(seed), tmp_path.resolve()
    names = ["a", "B", "ab", "a.k", ".e"]
    pieces = [*names, "*", "*.k", "a*", "*b*"]
    starts = ["", "", f"{root}/", "**/", "./"]
    patterns = [
        chance.choice(starts) + "/".join(chance.choices(pieces, k=chance.randint(1, 3))) for _ in "12"
    ]
    rules = file_deny_rules(PermissionRules(deny=tuple(f"read_file({pattern})" for pattern in patterns)))
    finder, files = DeniedFileSearch(rules, root, [root]), []
    for _ in range(3):
        for _ in range(15):
            folders = [f"{name}" for name in chance.choices(names[:3], k=chance.randint(0, 3))]
            files.append(put(root.joinpath(*folders, chance.choice(["a.k", ".e", "b.K", "abc"]))))
        found = finder.find()
        for file in files:
            hidden = any(file.is_relative_to(path) for path in found)
            assert hidden == bool(DeniedFiles(rules, root).denying_rule(file)), (patterns, file)


def test_only_folders_that_changed_are_listed_again(tmp_path, monkeypatch):
    for number in range(20):
        put(tmp_path / f"{number}/file")
    monkeypatch.setattr(denied_search, "_SETTLED_NANOSECONDS", -(10**9))
    finder = DeniedFileSearch(PermissionRules(deny=("read_file(*.key)",)), tmp_path, [tmp_path])
    assert finder.find() == []
    listed, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda folder: listed.append(folder) or scandir(folder))
    before = (tmp_path / "7").stat().st_ctime_ns
    while (tmp_path / "7").stat().st_ctime_ns == before:
        put(tmp_path / "7/new").replace(tmp_path / "7/a.key")
    assert (finder.find(), listed) == ([str(tmp_path / "7/a.key")], [str(tmp_path / "7")])


def test_hard_links_and_look_alike_names_are_found(tmp_path):
    key, notes = put(tmp_path / ".env"), put(tmp_path / "re\u0301sume\u0301")
    (link := put(tmp_path / "deep/other").with_name("alias")).hardlink_to(key)
    finder = DeniedFileSearch(
        PermissionRules(deny=("read_file(.env)", "read_file(r\xe9sum\xe9)")), tmp_path, [tmp_path]
    )
    assert {str(key), str(link), str(notes)} <= set(finder.find())


def test_only_a_rule_that_leads_upward_covers_files_above_the_workspace(tmp_path):
    root, above = tmp_path / "work", tmp_path / "key"
    assert (
        Workspace(root, rules=lambda: PermissionRules(deny=("read_file(../key)",)))
        .denied_files()
        .denying_rule(above)
    )
    dotfiles = DeniedFiles(PermissionRules(deny=("read_file(.*)", "read_file(../other)")), root)
    assert not dotfiles.denying_rule(above) and not dotfiles.denying_rule(root)


@pytest.mark.parametrize(
    ("pattern", "covered"),
    [
        ("vault", {"vault/key", "hard", "store/target"}),
        ("vault/*", {"vault/key", "hard", "store/target"}),
        ("*/prod/t*", {"store/target"}),
        ("conf/prod", {"store/target", "store/other"}),
    ],
)
def test_commands_and_tools_are_denied_the_same_files_through_links(tmp_path, pattern, covered):
    root, files = tmp_path.resolve(), {"vault/key", "store/target", "store/other", "conf/plain"}
    for name in files:
        put(root / name)
    (root / "hard").hardlink_to(root / "vault/key")
    (root / "vault/soft").symlink_to("../store/target")
    (root / "conf/prod").symlink_to("../store")
    rules = PermissionRules(deny=(f"read_file({pattern})",))
    found, files = DeniedFileSearch(rules, root, [root]).find(), files | {"hard"}
    assert {name for name in files if any(map((root / name).is_relative_to, found))} == covered
    assert {name for name in files if DeniedFiles(rules, root).denying_rule(root / name)} == covered


def test_a_link_in_a_denied_folder_hides_neither_a_program_outside_nor_the_workspace(tmp_path):
    root, python = tmp_path.resolve() / "work", put(tmp_path / "bin/python")
    put(root / ".venv/file")
    (root / ".venv/python").symlink_to(python)
    (root / ".venv/project").symlink_to("..")
    assert DeniedFileSearch(PermissionRules(deny=("read_file(.venv)",)), root, [root]).find() == [
        str(root / ".venv")
    ]


@pytest.mark.parametrize("pattern", ["node_modules", "node_modules/*", "**/node_modules/**"])
def test_a_rule_against_installed_packages_leaves_the_projects_linked_source_readable(tmp_path, pattern):
    root = tmp_path.resolve()
    source, installed = put(root / "packages/ui/index.js"), put(root / "node_modules/left/index.js")
    (root / "node_modules/ui").symlink_to("../packages/ui")
    (root / "node_modules/self").symlink_to("..")
    rules = PermissionRules(deny=(f"read_file({pattern})",))
    assert DeniedFiles(rules, root).denying_rule(installed) and not DeniedFiles(rules, root).denying_rule(
        source
    )
    assert DeniedFileSearch(rules, root, [root]).find() == [str(root / "node_modules")]
