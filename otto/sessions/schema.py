"""The schema of the session log, otto.db. `schema.sql` has the tables.

To change it, raise `version`, add a step to `upgrades`, and add a dump to tests/sessions/fixtures.
"""

from pathlib import Path

from otto.sessions.database import Schema

SCHEMA = Schema("The session log", Path(__file__).with_name("schema.sql"), version=2, upgrades={})
