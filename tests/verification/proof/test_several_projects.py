"""Turns in a repository with several projects, where a change in one can break another."""

import json

import pytest

from tests.support import needs
from tests.support.episodes import FIXED, Episode
from tests.support.projects import NODE_PROJECT, PYTHON_PROJECT, right_fix, under
from tests.support.proof import bash, edit, write

pytestmark = pytest.mark.slow

SHOP_TEST = 'require("node:test")("refunds", () => require("node:assert").equal({check}));\n'


def node_episode(world, shop_check, shop_script="node --test"):
    """A workspace whose package `shop` uses its package `calc`, linked as `npm install` does."""
    needs.program("npm")
    shop = {"name": "shop", "dependencies": {"calc": "*"}, "scripts": {"test": shop_script}}
    files = under("packages/calc", NODE_PROJECT) | {
        "package.json": '{"workspaces": ["packages/*"]}',
        "packages/shop/package.json": json.dumps(shop),
        "packages/shop/shop.test.js": SHOP_TEST.format(check=shop_check),
    }
    episode = Episode(world, files, FIXED)
    (world.workspace / "node_modules").mkdir()
    (world.workspace / "node_modules/calc").symlink_to("../packages/calc")
    return episode


@pytest.fixture(params=["mounts", "no mounts"])
def either_view(request, world):
    if request.param == "no mounts":
        world.permissions = "full"
        world.env["OTTO_SANDBOX"] = "off"


@pytest.mark.usefixtures("either_view")
async def test_a_fix_that_breaks_a_dependent_project_is_rejected(world):
    episode = node_episode(world, 'require("calc/calc.js").add(5, 3), 2')
    turn = await episode.play(right_fix("packages/calc/calc.js"), bash("cd packages/calc && npm test"))
    turn.assert_rejected(naming="refunds")


@pytest.mark.usefixtures("either_view")
async def test_a_fix_that_keeps_a_dependent_project_working_is_verified(world):
    episode = node_episode(world, 'require("calc/calc.js").add(5, 0), 5')
    turn = await episode.play(right_fix("packages/calc/calc.js"))
    turn.assert_accepted("verified")
    assert turn.tests["ran"] == 3


async def test_a_dependent_project_that_failed_all_along_is_not_blamed_on_the_work(world):
    episode = node_episode(world, "1, 1", shop_script="echo no browser && exit 1")
    (world.workspace / "packages/calc/calc.js").write_text("exports.add = (a, b) => a + b;\n")
    turn = await episode.play(edit("packages/calc/calc.js", "a + b", "b + a"))
    assert turn.status == "checked", turn.describe()


async def test_work_is_not_verified_if_a_project_is_left_untested(world, monkeypatch):
    monkeypatch.setattr("otto.verification.task_runs.MAX_TEST_COMMANDS", 1)
    files = under("api", PYTHON_PROJECT) | under("web", PYTHON_PROJECT)
    turn = await Episode(world, files, FIXED).play(
        right_fix("api/calc.py"), edit("web/shop.py", "double(price)", "price")
    )
    assert turn.status == "checked", turn.describe()
    assert "didn't run `cd web && python3 -m pytest`" in turn.end["caveats"][0]


async def test_a_new_test_that_loads_only_in_its_own_project_is_no_failure(world):
    files = under("calc", PYTHON_PROJECT) | {
        "calc/pyproject.toml": '[project]\nname = "calc"\n',
        "pyproject.toml": '[project]\nname = "app"\ndependencies = ["calc"]\n',
        "app.py": "",
        "test_app.py": "def test_app():\n    import app\n",
    }
    new_test = "from shop import double\n\n\ndef test_double():\n    assert double(2) == 4\n"
    turn = await Episode(world, files, FIXED).play(
        right_fix("calc/calc.py"), write("calc/tests/test_more.py", new_test)
    )
    turn.assert_accepted("verified")
    assert (len(turn.tests["commands"]), turn.tests["still_failing"]) == (2, [])
