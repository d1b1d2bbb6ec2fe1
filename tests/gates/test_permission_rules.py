"""Saved allow and deny rules, and how they match commands."""

import json

import pytest

from otto.config.home import Home
from otto.config.permission_rules import PermissionRules, rules_for
from otto.config.saved_rules import SavedRule, add_rules, saved_rules
from otto.core.errors import ConfigError
from otto.core.gates import ApprovalDecision
from otto.execution.environment import ExecutionEnvironment
from otto.execution.host import HostExecutor
from otto.tools.execute_bash import ExecuteBash
from tests.support.asking import attended, bash, outcomes
from tests.support.vendor import Call, Say

SHELL = "execute_bash"


def needs_of(command, **more):
    return ExecuteBash(ExecutionEnvironment(None, HostExecutor({})), 1).permission_needs(
        {"command": command, **more}
    )


def save_rules(world, kind, *texts, everywhere=False):
    add_rules(Home.locate(world.env), world.workspace, [SavedRule(kind, text, everywhere) for text in texts])


def write(path):
    return Call("write_file", {"path": path, "content": "new\n"})


@pytest.mark.parametrize(
    "command",
    [
        "git push",
        "ls && git push origin main",
        "ls\ngit  push",
        "echo $(git push)",
        "echo `git push`",
        "cat <(git push)",
        "for r in a b; do git push $r; done",
        "f() { git push; }; f",
        "X=1 env Y=2 /usr/bin/git push",
        "git -C here push",
        "git -c a=b --no-pager push",
        "'git' \"push\"",
        "g\\it push",
        "sh -c 'git push'",
        "bash -lc \"eval 'git push'\"",
        "echo a | xargs git push",
        "timeout 5 git push &",
        "cat <<END\n$(git push)\nEND",
    ],
)
def test_a_deny_rule_finds_its_command_in_any_part(command):
    assert PermissionRules(deny=(f"{SHELL}(git push *)",)).denying_rule(SHELL, needs_of(command))


@pytest.mark.parametrize("command", ["git status", "echo git push", "git pushy", "grep 'git push' notes"])
def test_a_deny_rule_leaves_other_commands_alone(command):
    assert not PermissionRules(deny=(f"{SHELL}(git push *)",)).denying_rule(SHELL, needs_of(command))


@pytest.mark.parametrize(
    ("command", "allowed"),
    [
        ("make", True),
        ("make test 2>&1", True),
        ("ls && make test | tail -3", True),
        ("make; touch m", False),
        ("make\ntouch m", False),
        ("make $(touch m)", False),
        ("make `touch m`", False),
        ("make > m", False),
        ("make & touch m", False),
        ("maker", False),
        ("make 'a; (b)\nc' \"d | e\"", True),
        ('make "$(touch m)"', False),
        ('make "\\\'" | sh -s "\'"', False),
        ("make 'unclosed", False),
    ],
)
def test_an_allow_rule_must_cover_every_part(command, allowed):
    found = needs_of(command)
    assert (
        PermissionRules(allow=(f"{SHELL}(make *)",)).allows(SHELL, found, exactly=not found.is_parsed)
        == allowed
    )


@pytest.mark.parametrize(
    "command", ["rm *.o", "touch [a]? && make", "echo $(date) > m", "cat > m <<E\n(a)\nE"]
)
@pytest.mark.parametrize("outside", [False, True])
def test_the_rules_that_always_saves_allow_that_command_and_no_wider(command, outside):
    found = needs_of(command, outside=outside)
    rules = PermissionRules(**{"outside" if outside else "allow": rules_for(SHELL, found)})
    assert rules.allows(SHELL, found)
    assert not any(rules.allows(SHELL, needs_of(other, outside=outside)) for other in ("rm a.o", "touch ab"))
    assert rules.allows(SHELL, needs_of(command, outside=True)) == outside


def test_always_covers_a_commit_whatever_its_message():
    saved = rules_for(SHELL, needs_of("git add -A && git commit -m one", outside=True))
    assert saved == (f"{SHELL}(git add *)", f"{SHELL}(git commit *)")
    assert PermissionRules(outside=saved).allows_outside(SHELL, needs_of('git commit -m "Fix f(); again"'))
    assert not PermissionRules(outside=saved).allows_outside(
        SHELL, needs_of("git commit -m a && git reset --hard")
    )


def test_only_a_star_is_special_in_a_pattern():
    rules = PermissionRules(deny=(f"{SHELL}(cat app/[id]/*)", f"{SHELL}(get a?b)"))
    denied = [
        bool(rules.denying_rule(SHELL, needs_of(c)))
        for c in ("cat app/[id]/p", "cat app/i/p", "get a?b", "get axb")
    ]
    assert denied == [True, False, True, False]


def test_leaving_the_sandbox_needs_a_rule_even_for_a_part_that_only_reads():
    rules = PermissionRules(outside=(f"{SHELL}(git commit *)",))
    assert rules.allows_outside(SHELL, needs_of("git commit -m 'a b'"))
    assert not rules.allows_outside(SHELL, needs_of("git commit -m a; cat ~/.ssh/key"))


@pytest.mark.parametrize("mode", ["plan", "ask", "auto", "full"])
async def test_a_deny_rule_wins_in_every_mode(world, mode):
    (world.workspace / "private").mkdir()
    (world.workspace / "private" / "pay").write_text("figures")
    (world.workspace / "link").symlink_to("private")
    save_rules(world, "deny", f"{SHELL}(touch *)", "read_file(private)", "edit_file(*.lock)", everywhere=True)
    save_rules(world, "outside", SHELL, "edit_file")
    reads = [Call("read_file", {"path": path}) for path in ("./private/pay", "link/pay")]
    events = await attended(
        world, [bash("ls && touch m"), write("a.lock"), *reads], ApprovalDecision("once"), permissions=mode
    )
    assert outcomes(events) == ["denied"] * 4 and not events.of("approval_request")
    assert "touch *" in world.vendor.requests[1].results[0]
    assert sorted(path.name for path in world.workspace.iterdir()) == ["link", "private"]


@pytest.mark.parametrize("command", ["T=touch; $T m", "echo touch m | sh", "touch'' m; )"])
async def test_a_command_that_deny_rules_cannot_see_into_never_runs_unasked(world, command):
    save_rules(world, "deny", f"{SHELL}(touch *)")
    for mode in ("auto", "full"):
        assert outcomes(await attended(world, [bash(command)], permissions=mode)) == ["denied"]
    assert list(world.workspace.iterdir()) == []


async def test_a_deny_rule_stops_a_check_too(world):
    save_rules(world, "deny", f"{SHELL}(touch *)")
    world.connect().vendor.script(*[Say("Done.")] * 3)
    assert (await world.turn(checks=("touch m",))).end["status"] == "rejected"
    assert list(world.workspace.iterdir()) == []


@pytest.mark.slow
async def test_always_holds_in_later_sessions_of_that_workspace_alone(world):
    calls = [bash("touch a && ls"), write("b")]
    first, _ = (await attended(world, calls, ApprovalDecision("always"), permissions="ask")).of(
        "approval_request"
    )
    assert first["rules"] == [f"{SHELL}(touch a)"]
    events = await attended(
        world, [bash("touch a"), write("c"), bash("touch z"), write(".git/config")], permissions="ask"
    )
    assert outcomes(events) == ["ok", "ok", "denied", "denied"]
    other = world.workspace.with_name("other")
    other.mkdir()
    assert outcomes(await attended(world, calls, permissions="ask", workspace=other)) == ["denied"] * 2
    assert sorted(path.name for path in world.workspace.iterdir()) == ["a", "b", "c"]


async def test_always_is_not_offered_without_a_workspace(world):
    events = await attended(world, [bash("touch a")], permissions="ask", workspace=None)
    assert events.of("approval_request")[0]["rules"] == []


@pytest.mark.no_verify
async def test_a_mode_set_mid_turn_holds_from_the_next_call_and_the_model_is_told(world):
    def then_plan(session):
        session.set_permission_mode("plan")
        return ApprovalDecision("once")

    events = await attended(world, [write("a"), write("b")], then_plan, permissions="ask")
    assert outcomes(events) == ["ok", "denied"]
    assert ["Plan mode is on" in request.all_text for request in world.vendor.requests] == [False, True, True]


async def test_a_mistake_in_the_rules_stops_the_turn_before_it_starts(world):
    text = json.dumps({"version": 1, "everywhere": {"deny": ["rm -rf"]}}, indent=1)
    (world.home / "workspaces.json").write_text(text)
    with pytest.raises(ConfigError, match=r"workspaces\.json, line 4: 'rm -rf' is not a rule"):
        await world.connect().turn()
    assert world.vendor.requests == []


def test_rules_read_alike_however_the_file_was_saved(world):
    text = '\ufeff{"Version": 1,\r\n\r\n "Everywhere": {"Deny": [" Execute_Bash(rm *) "]}}\r\n'
    (world.home / "workspaces.json").write_text(text, newline="")
    (rule,) = saved_rules(Home.locate(world.env), world.workspace)
    assert PermissionRules(deny=(rule.text,)).denying_rule(SHELL, needs_of("rm a"))


@pytest.mark.slow
def test_rules_are_added_listed_and_removed_from_the_command_line(world):
    def listed(*arguments):
        return [
            tuple(rule.values())
            for rule in json.loads(world.run("permissions", "--json", *arguments).stdout)["rules"]
        ]

    listed("--deny", f"{SHELL}(git push *)", "--everywhere")
    assert listed("--allow", f"{SHELL}(make *)", "--outside", f"{SHELL}(pip *)", "--remove", "1") == [
        ("allow", f"{SHELL}(make *)", False),
        ("outside", f"{SHELL}(pip *)", False),
    ]
    wrong = world.run("permissions", "--deny", "Bash(rm *)", "--remove", "1")
    assert wrong.returncode == 2 and "is not a rule" in wrong.stderr and len(listed()) == 2
