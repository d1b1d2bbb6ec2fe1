"""A made-up next version of the session log's schema, for testing how upgrades work.

As a program, it upgrades the file that it is given. With `--die`, it exits in the middle of the upgrade.
"""

import os
import sys
from dataclasses import replace
from pathlib import Path

from otto.sessions.database import Database
from otto.sessions.schema import SCHEMA


def add_a_copy_of_the_entries(db):
    """An upgrade step that writes as much as the log holds, and that fails if it is run twice."""
    db.execute("CREATE TABLE copied_entries AS SELECT id, hex(body) FROM entries")


def with_upgrade(step):
    version = SCHEMA.version + 1
    return replace(SCHEMA, version=version, upgrades={**SCHEMA.upgrades, version: step})


def upgrade_and_die(db):
    add_a_copy_of_the_entries(db)
    os._exit(9)


NEXT_SCHEMA = with_upgrade(add_a_copy_of_the_entries)

if __name__ == "__main__":
    Database(Path(sys.argv[1]), with_upgrade(upgrade_and_die) if "--die" in sys.argv else NEXT_SCHEMA).close()
