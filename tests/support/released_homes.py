"""Home folders that released versions of Otto made. `scripts/save_release_home.py` saves one."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

FIXTURES = Path(__file__).parents[1] / "released_homes"
# The folder that held the home and its workspace when they were made.
RECORDED_AT = Path("/tmp/otto-release")

LISTINGS = (
    "checks --json",
    "lessons --json",
    "permissions --json",
    "route --json",
    "sessions --export last --to -",
    "sessions --json",
    "sessions --search greeting --json",
    "trust --json",
    "usage --json",
)


def read_everything(world):
    """What each command that lists stored data prints, parsed."""
    # Usage is totalled by the local day.
    world.env["TZ"] = "UTC"
    printed = {}
    for command in LISTINGS:
        done = world.run(*command.split())
        assert done.returncode == 0, done.stderr
        printed[command] = json.loads(done.stdout)
    return printed


def install(name, world):
    """Copy a saved home into the world. Only the folder's path and the vendor's address change."""
    folder = world.home.parent
    shutil.copytree(FIXTURES / name, folder, dirs_exist_ok=True)
    old, new = RECORDED_AT.as_posix(), folder.as_posix()
    for file in folder.rglob("*.json*"):
        file.write_text(file.read_text("utf-8").replace(old, new), "utf-8")
    with closing(sqlite3.connect(world.home / "otto.db")) as database, database:
        database.execute("UPDATE sessions SET workspace = replace(workspace, ?, ?)", (old, new))
        database.execute("UPDATE entries SET body = replace(body, ?, ?)", (old, new))
        database.execute("UPDATE blobs SET data = replace(data, ?, ?)", (old, new))
    world.env["LOCAL_BASE_URL"] = world.vendor.base_url("chat")
