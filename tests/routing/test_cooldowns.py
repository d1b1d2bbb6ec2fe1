from contextlib import closing
from dataclasses import replace

import pytest

from otto.core.errors import Fault, ProviderError
from otto.core.models import Endpoint
from otto.routing.cooldowns import CircuitBreaker
from otto.routing.gateway import SCHEMA
from otto.sessions.database import Database

BOX = Endpoint("box", "chat", "http://127.0.0.1:1/v1", "key")


@pytest.fixture
def health(tmp_path):
    with closing(Database(tmp_path / "routing.db", SCHEMA)) as database:
        made = CircuitBreaker(database, lambda: made.now)
        made.now = 1000.0
        yield made


def fail(health, fault, **more):
    health.record_failure(BOX, "a", ProviderError(fault, "It failed.", **more))


def test_a_rate_limit_cools_one_model_and_windows_double_up_to_five_minutes(health):
    windows = []
    for _ in range(7):
        fail(health, Fault.RATE_LIMIT)
        windows.append(health.cooldown(BOX, "a").seconds)
        assert health.cooldown(BOX, "b") is None
        health.now += windows[-1]
        assert health.cooldown(BOX, "a") is None
    assert windows == [15, 30, 60, 120, 240, 300, 300]
    health.record_success(BOX, "a")
    fail(health, Fault.RATE_LIMIT)
    assert health.cooldown(BOX, "a").seconds == 15


def test_three_transport_failures_in_a_row_cool_the_endpoint(health):
    for fault in (Fault.CUT, Fault.SERVER):
        fail(health, fault)
    health.record_success(BOX, "b")
    for fault in (Fault.UNREACHABLE, Fault.STALLED, Fault.SERVER):
        assert health.cooldown(BOX, "b") is None
        fail(health, fault)
    assert health.cooldown(BOX, "b").seconds == 15


@pytest.mark.parametrize("seconds", [2, 900])
def test_the_vendors_own_wait_is_honoured(health, seconds):
    fail(health, Fault.RATE_LIMIT, retry_after=seconds)
    assert (health.cooldown(BOX, "a").seconds, health.cooldown(BOX, "a").requested_seconds) == (
        seconds,
        seconds,
    )


def test_a_new_key_or_a_clock_set_back_ends_a_cooldown(health):
    fail(health, Fault.AUTH)
    assert health.cooldown(BOX, "b") and not health.cooldown(replace(BOX, key="new"), "b")
    health.now -= 3600
    assert health.cooldown(BOX, "b") is None
