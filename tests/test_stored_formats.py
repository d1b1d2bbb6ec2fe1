"""Files that an earlier Otto wrote still open. tests/sessions covers the versions of the session database."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from otto.routing.gateway import SCHEMA
from tests.support.vendor import Say

TESTS = Path(__file__).parent


@pytest.mark.parametrize("version", range(1, SCHEMA.version + 1))
def test_each_version_of_the_usage_record_opens(world, version):
    with closing(sqlite3.connect(world.home / "routing.db")) as db:
        db.executescript((TESTS / "routing" / "fixtures" / f"schema-{version}.sql").read_text())
    total = json.loads(world.run("usage", "--json").stdout)["total"]
    assert (total["requests"], total["failed"], total["cost"]) == (3, 1, pytest.approx(0.0061))


async def test_a_version_2_export_can_be_imported_and_resumed(world):
    file = TESTS / "sessions" / "fixtures" / "export-2.json"
    session = world.connect().run("sessions", "--import", str(file)).stdout.strip()
    world.vendor.script(Say("Yes."))
    await world.turn("Sure?", resume=session)
    request = world.vendor.requests[0]
    assert request.results[0].strip() == "8443" and ("assistant", "The port is 8443.") in request.texts
