"""The text of the Seatbelt profile for macOS. These tests read the profile and don't run it."""

import re

from otto.config.permission_rules import PermissionRules
from otto.execution.sandbox import seatbelt
from otto.execution.sandbox.denied_search import DeniedFileSearch
from otto.execution.sandbox.hidden_home import HiddenHome
from otto.execution.sandbox.policy import SandboxPolicy
from otto.execution.sandbox.resolved_policy import ResolvedPolicy
from tests.execution.processes import posix_only

pytestmark = posix_only


def profile(policy, read_only=False):
    """The profile, and its rules with each parameter's path put in."""
    resolved = ResolvedPolicy(policy, read_only)
    resolved.hide_home()
    resolved.hide_denied()
    program, flag, text, *rest = seatbelt.command_prefix(resolved, "/private/tmp/t")
    assert (program, flag, set(rest[::2])) == ("/usr/bin/sandbox-exec", "-p", {"-D"})
    paths = dict(definition.split("=", 1) for definition in rest[1::2])
    return text, re.sub(r'\(param "(\w+)"\)', lambda found: paths[found[1]], text).split("\n")


def test_no_path_is_ever_part_of_the_profiles_text(tmp_path):
    odd = tmp_path / 'a") (allow default) ;\\ é=1'
    odd.mkdir()
    text, rules = profile(SandboxPolicy((odd,), (odd / "x",)))
    assert text.startswith("(version 1)\n(deny default)\n") and "allow default" not in text
    assert f"(allow file-read* file-write* (subpath {odd}))" in rules
    bare = re.sub(r'"[^"]*"', "", text)
    assert bare.count("(") == bare.count(")")


def test_a_deeper_rule_comes_later_and_so_wins(tmp_path):
    home, work = tmp_path / "home", tmp_path / "home/work"
    for folder in (work / ".git", work / "a/key", home / "skills"):
        folder.mkdir(parents=True)
    _, rules = profile(SandboxPolicy((work,), (work / "a/key", home), (home / "skills",)))
    expected = [
        "(allow file-read* (subpath /))",
        f"(deny file-read* file-write* (subpath {home}))",
        f"(allow file-read* (subpath {home}/skills))",
        f"(allow file-read* file-write* (subpath {work}))",
        f"(deny file-write* (subpath {work}/.git))",
        f"(deny file-read* file-write* (subpath {work}/a/key))",
        f"(deny file-write-unlink (literal {work}/a))",
    ]
    assert [rule for rule in rules if rule in expected] == expected


def test_every_git_folder_in_the_workspace_is_matched(tmp_path):
    [rule] = [
        rule
        for rule in profile(SandboxPolicy((tmp_path,)))[1]
        if rule.startswith("(deny") and "regex" in rule
    ]
    pattern = re.search(r'#"(.*)"', rule)[1]
    names = ["/w/.git", "/w/a/.GIT/hooks/x", "/w/.gitignore", "/w/a.git"]
    assert [bool(re.search(pattern, name)) for name in names] == [True, True, False, False]


def test_read_only_allows_no_write_and_the_network_ends_at_localhost(tmp_path):
    _, rules = profile(SandboxPolicy((tmp_path,)), read_only=True)
    assert not [rule for rule in rules if rule.startswith("(allow") and "file-write*" in rule]
    assert [rule for rule in rules if "network-outbound" in rule] == [
        '(allow network-outbound (remote ip "localhost:*"))',
        "(allow network-outbound (remote unix-socket (subpath /private/tmp/t)))",
    ]


def test_the_home_folder_is_refused_before_its_exceptions_and_denied_files_after_them(tmp_path):
    home, work = tmp_path, tmp_path / "work"
    for folder in (work, home / "rust"):
        folder.mkdir()
    (home / ".cargo").symlink_to("rust")
    for file in (home / "rust/credentials.toml", work / ".env"):
        file.touch()
    view = HiddenHome({"HOME": str(home)}, [work])
    denied = DeniedFileSearch(PermissionRules(deny=("read_file(.env)",)), work, [work])
    _, rules = profile(
        SandboxPolicy((work,), (home / "rust/credentials.toml",), hidden_home=view, denied_search=denied)
    )
    expected = [
        '(deny sysctl-read (sysctl-name-prefix "kern.procargs"))',
        f"(deny file-read* file-write* (subpath {home}))",
        f"(allow file-read* (subpath {home}/rust))",
        f"(deny file-read* file-write* (subpath {home}/rust/credentials.toml))",
        f"(allow file-read* file-write* (subpath {work}))",
        f"(deny file-read* file-write* (subpath {work}/.env))",
        f"(allow file-read-metadata (subpath {work}/.env))",
        f"(allow file-read-metadata (literal {home}/.cargo))",
        f"(allow file-read-data (literal {home}))",
    ]
    assert [rule for rule in rules if rule in expected] == expected
