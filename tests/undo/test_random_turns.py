"""Seeded turns over every kind of file, beside a background job and a second writer."""

import random

import pytest

from otto.runtime.undo import preview_undo
from otto.snapshots import limits
from tests.snapshots.random_scripts import random_script
from tests.support.needs import THOROUGH
from tests.support.proof import bash
from tests.support.undoing import restore, run_turn, sh, shell_wait_for, tree_state
from tests.support.waiting import until
from tests.undo.helpers import run_turn_while

PATHS = [
    ".env",
    "data/rows.db",
    "data",
    "big.bin",
    "data/big.db",
    "lib/x/inner/f",
    "lib/x",
    "lib",
    "a",
    "b/a",
]
OPERATIONS = [
    "rm -rf {p}",
    "mv -f {p} {q}",
    "echo {n} >> {p}",
    "echo {n} > {p}",
    "cp -RP {p} {q}",
    "chmod 750 {p}",
    "sed -i s/0/{n}/ {p}",
    "git clean -fdxq -e node_modules -e mine -e job -e job.log",
]
START = """
git init -q; printf '.env\\ndata/\\n*.bin\\n' > .gitignore; git add .gitignore; git commit -qm one
mkdir -p data lib/x/inner node_modules mine job; echo A=0 > .env; echo 0 > data/rows.db
touch job/0 job/1 job/2 job.log mine/0
cd lib/x/inner; git init -q --template=; echo 0 > f; git add f; git commit -qm one
"""
# Each step writes through a descriptor that it has had all along, and removes a file.
JOB = "exec 3>> job.log; echo up; " + "; ".join(
    f"{shell_wait_for(f'node_modules/step{n}')}; echo {n} >&3; rm job/{n}" for n in range(3)
)


def random_commands(rng):
    lines = (
        rng.choice(OPERATIONS).format(p=rng.choice(PATHS), q=rng.choice(PATHS), n=rng.randrange(10))
        for _ in range(4)
    )
    return "\n".join([random_script(rng, 4), *lines, ":"])


def state_of_ottos_files(world):
    """The workspace's state, without the second writer's files and the files that the test signals with."""
    theirs = [world.workspace / "mine", world.workspace / "node_modules"]
    found = tree_state(world.workspace).items()
    return {path: state for path, state in found if not any(map(path.is_relative_to, theirs))}


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6 if THOROUGH else 1))
async def test_every_byte_comes_back_and_the_second_writers_stay(any_mode, seed):
    rng, world = random.Random(seed), any_mode
    sh(world, START)
    for name in ("big.bin", "data/big.db"):
        (world.workspace / name).write_bytes(rng.randbytes(64) * (limits.MAX_ROW_BYTES // 64 + 1))
    sh(world, random_script(rng, 10))
    states, saved = [state_of_ottos_files(world)], {}

    async def second_writer():
        name = f"mine/{rng.randrange(3)}"
        saved[name] = str(rng.random())
        if world.permissions == "auto":
            (world.workspace / name).write_text(saved[name])
        else:
            # With no sandbox, only another Otto's writes can be told apart from a short command's.
            await run_turn(world, None, f"printf {saved[name]} > {name}")

    async with world.session() as session:
        for turn in range(3):
            if turn == 0:
                await run_turn(world, session, bash(JOB, background=True))
            await run_turn_while(world, session, random_commands(rng), second_writer)
            (world.workspace / f"node_modules/step{turn}").touch()
            await until(lambda turn=turn: not (world.workspace / f"job/{turn}").exists())
            states.append(state_of_ottos_files(world))
        for action, wanted in (
            ("undo", states[-2::-1]),
            ("redo", states[1:]),
            ("undo", states[-2::-1]),
        ):
            for state in wanted:
                done = await restore(session, action)
                assert done["skipped"] == [] and state_of_ottos_files(world) == state
        assert await preview_undo(session, "undo") is None
    assert {name: (world.workspace / name).read_text() for name in saved} == saved


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8 if THOROUGH else 1))
async def test_a_command_that_pauses_between_its_steps_is_still_the_only_writer(auto, seed):
    rng = random.Random(seed)
    sh(auto, f"mkdir a b 'c d'; echo 1 | tee a/a 'c d/a' b/a; ln a/a a/b; {random_script(rng, 3)}")
    before = tree_state(auto.workspace)
    async with auto.session() as session:
        await run_turn(auto, session, random_script(rng, 20).replace("\n", "\nsleep .03\n"))
        assert (await restore(session))["skipped"] == []
    assert tree_state(auto.workspace) == before
