"""Checks that the log, the files and the session are sound after a kill or a fault."""

import asyncio
import json
import shutil
import traceback

from otto.core.events import event_of
from otto.core.messages import ModelRef
from tests.sessions.helpers import open_store, query
from tests.support.vendor import APIS, Say
from tests.support.world import MODELS


def read_checked_log(home, announced=()):
    """The events of every session. Checks that the database is sound and has each `announced` entry."""
    with open_store(home) as store:
        sessions = [store.archive(session.id).entries for session in store.recent(None)]
    events = [json.loads(json.dumps(event_of(entry))) for entries in sessions for entry in entries]
    lost = [event for event in announced if "entry" in event and event not in events]
    assert not lost, f"announced, but not in the log: {str(lost[0])[:300]}"
    assert query(home, "PRAGMA integrity_check") == [("ok",)]
    return events


def check_files(world, allowed):
    """Check that no file is half written. `allowed` maps a name to its whole versions; None means absent."""
    temporary_files = list(world.workspace.rglob(".otto-*"))
    assert not temporary_files, f"a temporary file was left: {temporary_files}"
    for name, versions in allowed.items():
        file = world.workspace / name
        assert (file.read_text() if file.exists() else None) in versions, f"{name} is half written"


def check_resumes(world, session="last"):
    """Check that the session resumes with each wire format. Each starts from its own copy of the home."""
    saved_home = world.home.with_name("as-left")
    (world.home / "config.toml").unlink(missing_ok=True)
    shutil.copytree(world.home, saved_home)
    world.vendor.respond = lambda request: Say("Resumed.")
    world.vendor.models = [model.partition(":")[2] for model in MODELS.values()]
    for api in APIS:
        shutil.rmtree(world.home)
        shutil.copytree(saved_home, world.home)
        model = ModelRef.parse(MODELS[api])
        end = asyncio.run(world.connect(api).turn("Go on.", resume=session, model=model)).end
        assert not world.vendor.rejections, f"{api} refused the request: {world.vendor.rejections[0]}"
        assert (end["text"], world.vendor.requests[-1].api) == ("Resumed.", api), end


def describe_failure(error):
    """The message of a failed check, or the traceback of any other error."""
    if type(error) is AssertionError and str(error):
        return str(error)
    return "".join(traceback.format_exception(error))
