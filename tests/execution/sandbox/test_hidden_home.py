"""The home folder is hidden, apart from what tools need."""

import subprocess
import sys

import pytest

from otto.core.gates import ApprovalDecision
from otto.masking.settings_files import without_credentials
from tests.execution.sandbox.home_helpers import (
    SECRET,
    add_to_path,
    commit_all,
    git,
    home_of,
    put,
    put_script,
    results_sent_to_model,
    run_turn,
)
from tests.support.secrets import GITHUB, token
from tests.support.vendor import Call

pytestmark = pytest.mark.slow

CREDENTIALS = [
    ".m2/settings.xml",
    ".claude.json",
    "snap/firefox/common/.mozilla/firefox/a.default/logins.json",
    ".var/app/org.mozilla.firefox/.mozilla/firefox/a.default/logins.json",
    ".gradle/gradle.properties",
    ".cargo/credentials.toml",
    ".config/git/credentials",
    ".local/share/uv/credentials/credentials.toml",
    ".ssh/id_test",
    ".npmrc",
]
PRIVATE = [
    "other-project/.env",
    "Documents/taxes.txt",
    "go/src/theirs/main.go",
    ".bashrc",
    ".config/some-app/state.json",
    ".local/share/some-app/data",
    ".cache/some-app/session",
    ".nvm/.npmrc",
    "bin/.env",
]


def make_python_installation(prefix):
    """Make a folder that looks like an installed Python, whose program needs a file from that folder."""
    put(prefix / "lib/python3.11/os.py", "")
    put(prefix / "share/greeting", "from the toolchain")
    return put_script(prefix / "bin/python3", f"#!/bin/sh\ncat {prefix}/share/greeting")


def make_virtual_environment(folder):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    return next(folder.glob("lib/*/site-packages"))


async def test_grep_over_the_home_folder_reads_no_private_file(confined):
    home = home_of(confined)
    for name in (*CREDENTIALS, *PRIVATE):
        put(home / name)
    add_to_path(confined, home / ".local/bin", home / "bin", home)
    put_script(home / ".local/bin/tool", "#!/bin/sh")
    open_files = [put(home / name) for name in (".m2/repository/a.pom", ".cargo/registry/a.rs", "work/mine")]
    (result,) = await results_sent_to_model(confined, f"grep -Rls {SECRET} ~; true")
    assert {line for line in result.splitlines() if line.startswith("/")} == set(map(str, open_files))


async def test_a_workspace_that_is_the_home_folder_still_hides_the_listed_credentials(confined):
    home = home_of(confined)
    for name in (*CREDENTIALS, "notes/today"):
        put(home / name)
    put(confined.home / "skills/a/notes", "a skill")
    command = f"grep -rls {SECRET} .; echo 1 > notes/new; echo 2 > $TMPDIR/t; cat home/skills/a/notes"
    assert await results_sent_to_model(confined, command, workspace=home) == ["./notes/today\na skill"]
    assert (home / "notes/new").exists()


async def test_a_home_folder_that_is_a_symlink_is_hidden_under_both_names(confined, tmp_path_factory):
    link = tmp_path_factory.mktemp("links") / "me"
    link.symlink_to(home := home_of(confined))
    put(home / "notes"), put_script(home / "bin/hello", "#!/bin/sh\necho hello")
    confined.env["HOME"] = str(link)
    add_to_path(confined, link / "bin")
    (result,) = await results_sent_to_model(confined, f"hello; cat ~/notes {home}/notes")
    assert result.startswith("hello") and SECRET not in result and "~/notes" in result


@pytest.mark.parametrize(
    "command",
    [
        "cat ~/data/a.csv",
        "test -f $HOME/data/a.csv || echo none",
        "cd ~ && cat data/a.csv",
        "cat link",
        "sh run.sh",
    ],
)
async def test_a_path_that_only_looks_missing_is_explained(confined, command):
    file = put(home_of(confined) / "data/a.csv")
    (confined.workspace / "link").symlink_to(file), put(confined.workspace / "run.sh", f"cat {file}")
    (result,) = await results_sent_to_model(confined, command)
    assert SECRET not in result and "~/data/a.csv" in result and "`read`" in result


async def test_the_user_is_told_about_a_hidden_path_but_not_about_a_missing_one(confined):
    put(home_of(confined) / "notes")
    python = Call("execute_python", {"code": "import os; open(os.path.expanduser('~/notes'))"})
    events = await run_turn(
        confined,
        "cat ~/notes",
        python,
        "cat ~/nothing nothing; mkdir b; cd b; ls ..; cd ../..; cd work; false",
    )
    summaries = [result["summary"] for result in events.of("tool_result")]
    assert summaries[0] == "exit 1; the sandbox hides ~/notes" and "hides ~/notes" in summaries[1]
    assert summaries[2] == "exit 1" and "The sandbox" not in events.sent[2]


async def test_the_targets_and_interpreters_of_programs_on_path_are_readable(confined, tmp_path_factory):
    home, system = home_of(confined), tmp_path_factory.mktemp("system")
    python = make_python_installation(home / "tools/py")
    put_script(home / "bin/by-shebang", f"#!{python}")
    put_script(home / "bin/by-wrapper", '#!/bin/sh\nexec "$HOME/apps/one/bin/one" "$@"')
    (
        put_script(home / "apps/one/bin/one", "#!/bin/sh\ncat ~/apps/one/lib/text"),
        put(home / "apps/one/lib/text", "1"),
    )
    (home / "bin/by-link").symlink_to(put_script(home / "Downloads/two", "#!/bin/sh\necho 2"))
    (system / "from-outside").symlink_to(put_script(home / "three/bin/three", "#!/bin/sh\necho 3"))
    put_script(home / "at-the-top", "#!/bin/sh\necho 4")
    private = [put(home / name, mode=0o755) for name in ("Downloads/a.pdf", "apps/one/notes", "diary")]
    add_to_path(confined, home / "bin", system, home)
    ran, read = await results_sent_to_model(
        confined,
        "by-shebang; by-wrapper; by-link; from-outside; at-the-top",
        "cat " + " ".join(map(str, private)),
    )
    assert ran == "from the toolchain12\n3\n4" and SECRET not in read


async def test_variables_move_toolchains_but_cannot_open_the_whole_home_folder(confined):
    home = home_of(confined)
    files = [
        put(home / name, "x") for name in ("r/toolchains/a", "g/pkg/mod/b", "xdg/pip/c", "jdk/lib/jvm.cfg")
    ]
    put(home / "g/src/private"), put(home / "notes"), put(home / "c/credentials.toml")
    places = {
        "RUSTUP_HOME": "r",
        "GOPATH": "g",
        "XDG_CACHE_HOME": "xdg",
        "SOME_HOME": "jdk",
        "CARGO_HOME": "c",
    }
    confined.env |= {name: str(home / place) for name, place in places.items()}
    confined.env |= dict.fromkeys(("NVM_DIR", "PYTHONPATH", "LD_LIBRARY_PATH", "VIRTUAL_ENV"), str(home))
    opened, found = await results_sent_to_model(
        confined, "cat " + " ".join(map(str, files)), f"grep -rs {SECRET} ~"
    )
    assert opened == "xxxx" and SECRET not in found


async def test_a_toolchain_installed_in_mid_session_is_found(confined):
    add_to_path(confined, home_of(confined) / "later/bin")
    install = (
        "mkdir -p ~/later/bin; printf '#!/bin/sh\\necho new' > ~/later/bin/new; chmod +x ~/later/bin/new"
    )
    calls = ("new", Call("execute_bash", {"command": install, "outside": True}), "new")
    assert (await run_turn(confined, *calls, answer=ApprovalDecision("once"))).sent[2].strip() == "new"


async def test_an_environments_python_may_live_in_the_home_folder(confined):
    python = make_python_installation(home_of(confined) / "pythons/3")
    (home_of(confined) / "pythons/current").symlink_to("3")
    put(confined.workspace / "api/.venv/pyvenv.cfg", f"home = {python.parent}\n")
    (confined.workspace / "api/.venv/bin").mkdir()
    (confined.workspace / "api/.venv/bin/python").symlink_to(
        home_of(confined) / "pythons/current/bin/python3"
    )
    assert await results_sent_to_model(confined, "api/.venv/bin/python") == ["from the toolchain"]


async def test_editable_and_user_installs_are_imported_without_opening_their_projects(confined):
    home, packages = home_of(confined), make_virtual_environment(confined.workspace / ".venv")
    put(home / "flat/one/__init__.py", "n = 1"), put(home / "deep/src/two.py", "n = 2")
    put(home / "mapped/three/__init__.py", "3"), put(home / "mine/four.py", "n = 4")
    put(packages / "a.pth", f"{home}/flat\n{home}/deep/src\n")
    put(packages / "__editable___three_finder.py", f"MAPPING = {{'three': '{home}/mapped/three'}}")
    put(home / ".local" / packages.relative_to(confined.workspace / ".venv") / "b.pth", f"{home}/mine\n")
    for name in ("flat/.env", "flat/one/.env", "deep/.env", "mapped/notes", "mine/data/a"):
        put(home / name)
    results = await results_sent_to_model(
        confined,
        ".venv/bin/python -c 'import one, two; print(one.n, two.n)'",
        f"{sys._base_executable} -c 'import four; print(four.n)'; cat ~/mapped/three/__init__.py",
        f"grep -rs {SECRET} ~",
    )
    assert results[:2] == ["1 2", "4\n3"] and SECRET not in results[2]


async def test_a_command_cannot_open_a_hidden_folder_by_linking_to_it(confined):
    home = home_of(confined)
    make_virtual_environment(confined.workspace / ".venv")
    put(home / "other/pkg/__init__.py"), put_script(home / "other/bin/tool", f"#!/bin/sh\n# {SECRET}")
    commit_all(confined, home / "other")
    add_to_path(confined, confined.workspace / ".venv/bin", confined.workspace / "more")
    point = (
        "cd .venv; echo ~/other > $(echo lib/*/site-packages)/a.pth; echo home = ~/other/bin >> pyvenv.cfg; "
        "ln -s ~/other/bin/tool bin/tool; cd ..; ln -s ~/other more; echo gitdir: ~/other/.git > .git"
    )
    _, found, imported = await results_sent_to_model(
        confined, point, f"grep -rs {SECRET} ~; git log -p", ".venv/bin/python -c 'import pkg'"
    )
    assert SECRET not in found and "~/other" in imported
    assert "first" not in (await results_sent_to_model(confined, "git log"))[0]


async def test_the_repository_is_readable_from_a_sub_folder_and_from_a_worktree(confined):
    home = home_of(confined)
    put(confined.workspace / "top", "top\n"), put(confined.workspace / "sub/a")
    commit_all(confined)
    git(confined, "worktree", "add", "-q", home / "trees/one")
    command = "cat ../top; git status --short; git log --format=%s"
    for folder in (confined.workspace / "sub", home / "trees/one/sub"):
        assert await results_sent_to_model(confined, command, workspace=folder) == ["top\nfirst"]


async def test_a_repository_of_the_whole_home_folder_opens_nothing(confined):
    put(home_of(confined) / "notes")
    git(confined, "init", "-q", home_of(confined)), git(confined, "add", "../notes")
    assert SECRET not in (await results_sent_to_model(confined, "cat ../notes; git show :notes"))[0]


async def test_added_folders_and_settings_above_the_project_are_readable(confined):
    home = home_of(confined)
    put(home / "added/a", "a"), put(home / ".editorconfig", "b"), put(home / ".tool-versions", "c")
    command = "cat ../added/a ../.editorconfig ../.tool-versions"
    assert await results_sent_to_model(confined, command, extra_folders=(home / "added",)) == ["abc"]


@pytest.mark.parametrize(
    "credential", ["", f'[github]\n\ttoken = {SECRET}\n[url "https://me:{SECRET}@h/"]\n']
)
async def test_gits_settings_work_with_their_includes_and_without_their_credentials(confined, credential):
    home = home_of(confined)
    commit_all(confined)
    own = '[include]\n\tpath = ~/dotfiles/name\n[includeIf "gitdir:~/work/"]\n\tpath = dotfiles/work\n'
    (home / ".gitconfig").symlink_to(put(home / "dotfiles/gitconfig", own + credential))
    put(
        home / "dotfiles/name",
        "[user]\n\tname = Me\n[core]\n\texcludesFile = ~/dotfiles/ignore\n" + credential,
    )
    (
        put(home / "dotfiles/work", "[user]\n\temail = me@example.com\n"),
        put(home / "dotfiles/ignore", "*.log\n"),
    )
    put(home / "dotfiles/zshrc"), put(confined.workspace / "a.log", "")
    results = await results_sent_to_model(
        confined,
        "git config user.name; git config user.email; git status --short",
        "git config --list; cat ~/.gitconfig ~/dotfiles/*",
    )
    assert results[0] == "Me\nme@example.com" and SECRET not in results[1]


@pytest.mark.parametrize(
    ("text", "cleaned"),
    [
        ("index-url = https://me:hunter2@h/simple\r\n", "index-url = https://withheld@h/simple\r\n"),
        ('[registries.a]\ntoken = "two words"\n', '[registries.a]\ntoken = "withheld"\n'),
        ("\textraHeader = X-Key: abc\n", "\textraHeader = withheld\n"),
        ('helper = "!f() { echo password=abc; }; f"', 'helper = "!f() { echo password=withheld; }; f"'),
        pytest.param(f"token = {'ab1' * 200}\n", "token = withheld\n", id="long"),
        ("_auth abc\nheader = Bearer abc\n", "_auth withheld\nheader = withheld\n"),
        ("mirror = https://abcdefghijabcdefghij@h/", "mirror = https://withheld@h/"),
        (f"- https://h/t/{token('an-', 24)}/mine\n", "- https://h/t/withheld/mine\n"),
        (f"[github]\n\toauth = {GITHUB}\n", "[github]\n\toauth = withheld\n"),
        ("npmAuthToken: abc-def\n", "npmAuthToken: withheld\n"),
        ('"//h/:_authToken" "abc"', '"//h/:_authToken" "withheld"'),
        ("[user]\nname = A\nsigningkey = ABCD\n[credential]\nhelper = store\nurl = ssh://git@h/\n", None),
    ],
)
def test_only_credentials_are_blanked_in_settings(text, cleaned):
    assert without_credentials(text.encode()).decode() == (cleaned or text)


async def test_a_folder_of_projects_on_path_opens_only_its_programs(confined):
    code = home_of(confined) / "code"
    put_script(code / "hello", "#!/bin/sh\necho hello"), put(code / "other/.env"), put(code / "mine/a", "")
    add_to_path(confined, code)
    (result,) = await results_sent_to_model(confined, "hello; cat ../other/.env", workspace=code / "mine")
    assert result.startswith("hello") and SECRET not in result


async def test_a_skill_that_is_a_symlink_can_be_used_at_the_path_that_the_model_is_given(confined):
    real = home_of(confined) / "dotfiles/greet"
    (
        put(real / "SKILL.md", "---\nname: greet\ndescription: Greets.\n---\nRun it."),
        put(real / "words", "hello"),
    )
    link = confined.home / "skills/greet"
    link.parent.mkdir(), link.symlink_to(real)
    loaded, read = await results_sent_to_model(
        confined, Call("load_skill", {"name": "greet"}), f"cat {real}/words"
    )
    assert str(real) in loaded and read == "hello"


async def test_saved_output_is_readable_when_ottos_home_is_a_symlink(confined):
    (link := home_of(confined) / ".otto").symlink_to(confined.home)
    confined.env["OTTO_HOME"] = str(link)
    _, counted = await results_sent_to_model(confined, "seq 100000", "cat ~/.otto/outputs/*/* | wc -l")
    assert counted.startswith("100000")
