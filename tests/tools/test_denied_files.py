"""A deny rule on a file applies to every tool that could show it."""

import os
import unicodedata

import pytest

from otto.config.home import Home
from otto.config.permission_rules import PermissionRules
from otto.config.saved_rules import SavedRule, add_rules
from otto.files.workspace import Workspace
from tests.execution.processes import posix_only
from tests.support.asking import attended, outcomes
from tests.support.vendor import Call, Say

pytestmark = posix_only

PRIVATE = "walnut"
SOURCE = f"def payroll():\n    return '{PRIVATE}'\n"


def deny(world, rule):
    add_rules(Home.locate(world.env), world.workspace, [SavedRule("deny", rule)])


def text_sent_to_model(world):
    return "\n".join(request.all_text for request in world.vendor.requests)


@pytest.fixture
def project(world):
    (world.home / "config.toml").write_text('embedder = "off"\n')
    (world.workspace / "hr").mkdir()
    (world.workspace / "hr/pay.py").write_text(SOURCE)
    (world.workspace / "open.py").write_text("payroll()\n")
    (world.workspace / "soft.py").symlink_to("hr/pay.py")
    os.link(world.workspace / "hr/pay.py", world.workspace / "hard.py")
    return world


@pytest.mark.parametrize("permissions", ["auto", "full"])
async def test_an_edit_that_misses_a_denied_file_shows_none_of_it(world, permissions):
    (world.workspace / ".env").write_text(f"COLOUR={PRIVATE}\n")
    deny(world, "read_file(.env)")
    edit = Call("edit_file", {"path": ".env", "old": "COLOUR=x", "new": "y"})
    assert outcomes(await attended(world, [edit], permissions=permissions)) == ["denied"]
    assert PRIVATE not in text_sent_to_model(world)


@pytest.mark.parametrize("name", ["hr/pay.py", "soft.py", "hard.py", "./hr/../hr/pay.py"])
@pytest.mark.slow
async def test_no_tool_shows_a_denied_file_under_any_name(project, name):
    deny(project, "read_file(hr)")
    calls = [
        Call("read_file", {"path": name}),
        Call("edit_file", {"path": name, "old": "return 'x'", "new": "y"}),
        Call("write_file", {"path": name, "content": "x"}),
        Call("search_files", {"path": name, "pattern": "return"}),
        Call("code_map", {"action": "outline", "path": name}),
        Call("rag", {"query": "payroll", "path": name}),
        Call("browse", {"url": f"file://{project.workspace}/{name}"}),
    ]
    events = await attended(project, calls, permissions="auto")
    assert all("rule against" in result["text"] for result in events.of("tool_result"))
    assert len(outcomes(events)) == len(calls) and PRIVATE not in text_sent_to_model(project) + str(events)


@pytest.mark.parametrize("name", ["hr/pay.py", "soft.py", "hard.py"])
async def test_a_denied_file_is_not_attached(project, name):
    deny(project, "read_file(hr/*.py)")
    project.connect().vendor.script(Say("Done."))
    events = await project.turn(f"see @{name}", permissions="auto")
    assert PRIVATE not in text_sent_to_model(project) and "Not attached" in str(events)


@pytest.mark.slow
async def test_searches_leave_out_a_denied_file_even_once_it_is_indexed(project):
    calls = [
        Call("search_files", {"pattern": "payroll"}),
        Call("code_map", {"action": "define", "name": "payroll"}),
        Call("rag", {"query": "payroll"}),
    ]
    project.connect().vendor.script(*[Say(calls=calls), Say("Done.")] * 2)
    async with project.session(permissions="auto") as session:
        await session.run("go", lambda event: None)
        deny(project, "read_file(hr/pay.py)")
        await session.run("again", lambda event: None)
    results = project.vendor.requests[-1].results
    assert all("pay.py" in result or "hard.py" in result for result in results[:3])
    assert not any("pay.py" in result or "hard.py" in result for result in results[3:])
    assert "open.py" in results[3] and "open.py" in results[5]


@pytest.mark.parametrize(
    ("pattern", "name"),
    [
        ("./.env", ".env"),
        (".ENV", ".env"),
        ("**/.env", ".env"),
        ("**/.env", "a/b/.env"),
        ("keys/", "keys/a/b"),
        ("keys/**", "keys/a"),
        ("*.pem", "a/b.pem"),
        ("ROOT/.env", ".env"),
        ("ROOT/../work/.env", ".env"),
        ("급여.txt", unicodedata.normalize("NFD", "급여.txt")),
        ("current.env", "vault/one"),
        ("*.env", "vault/one"),
        ("linked", "vault/two"),
        ("linked/t*", "vault/two"),
    ],
)
def test_a_rule_covers_a_file_however_either_is_spelled(world, pattern, name):
    root = world.workspace
    (root / "vault").mkdir()
    (root / "current.env").symlink_to("vault/one")
    (root / "linked").symlink_to("vault")
    rules = PermissionRules(deny=(f"read_file({pattern.replace('ROOT', str(root))})",))
    workspace = Workspace(root, rules=lambda: rules)
    assert workspace.denied_files().denying_rule(root / name)
    assert not workspace.denied_files().denying_rule(root / "other.txt")


async def test_a_rule_on_changing_a_file_covers_its_hard_link(project):
    deny(project, "edit_file(hr)")
    edit = Call("edit_file", {"path": "hard.py", "old": "payroll", "new": "x"})
    assert outcomes(await attended(project, [edit], permissions="auto")) == ["denied"]


@pytest.mark.parametrize("tool", ["complete_code", "predict_edit", "view_image"])
async def test_no_seat_is_sent_a_denied_file_through_its_hard_link(project, tool):
    deny(project, "read_file(hr)")
    seats = dict.fromkeys(("reason", "code_complete", "code_edit", "vision"), "local:fake-model")
    project.connect().routes(pins=seats)
    arguments = {"path": "hard.py"} | ({} if tool == "view_image" else {"line": 2})
    events = await attended(project, [Call(tool, arguments)], permissions="auto")
    assert "rule against" in events.of("tool_result")[0]["text"] and not project.vendor.code_requests
