"""Which of the user's settings are copied into a benchmark's own home."""

from dataclasses import fields

from otto.config.settings import Settings
from otto.evals.isolated_home import IGNORED_SETTINGS, PortableConfig


def test_settings_that_cannot_affect_a_score_are_not_copied(tmp_path):
    environ = {
        "OTTO_HOME": str(tmp_path),
        "OTTO_NOTIFY": "off",
        "OTTO_NOTIFY_SECONDS": "5",
        "OTTO_TERMINAL_TITLE": "false",
        "OTTO_EFFORT": "high",
    }
    assert PortableConfig.read(environ).settings == {"OTTO_EFFORT": "high"}


def test_every_ignored_setting_exists():
    assert set(IGNORED_SETTINGS) <= {field.name for field in fields(Settings)}
