"""Cooldowns for models and endpoints that have failed."""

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
def breaker(tmp_path):
    with closing(Database(tmp_path / "routing.db", SCHEMA)) as database:
        made = CircuitBreaker(database, lambda: made.now)
        made.now = 1000.0
        yield made


def fail(breaker, fault, **more):
    breaker.record_failure(BOX, "a", ProviderError(fault, "It failed.", **more))


def test_a_rate_limit_cools_one_model_and_cooldowns_double_up_to_five_minutes(breaker):
    windows = []
    for _ in range(7):
        fail(breaker, Fault.RATE_LIMIT)
        windows.append(breaker.cooldown(BOX, "a").seconds)
        assert breaker.cooldown(BOX, "b") is None
        breaker.now += windows[-1]
        assert breaker.cooldown(BOX, "a") is None
    assert windows == [15, 30, 60, 120, 240, 300, 300]
    breaker.record_success(BOX, "a")
    fail(breaker, Fault.RATE_LIMIT)
    assert breaker.cooldown(BOX, "a").seconds == 15


def test_three_transport_failures_in_a_row_cool_the_endpoint(breaker):
    for fault in (Fault.CUT, Fault.SERVER):
        fail(breaker, fault)
    breaker.record_success(BOX, "b")
    for fault in (Fault.UNREACHABLE, Fault.STALLED, Fault.SERVER):
        assert breaker.cooldown(BOX, "b") is None
        fail(breaker, fault)
    assert breaker.cooldown(BOX, "b").seconds == 15


@pytest.mark.parametrize("seconds", [2, 900])
def test_the_vendors_own_wait_is_honoured(breaker, seconds):
    fail(breaker, Fault.RATE_LIMIT, retry_after=seconds)
    assert (breaker.cooldown(BOX, "a").seconds, breaker.cooldown(BOX, "a").requested_seconds) == (
        seconds,
        seconds,
    )


def test_a_new_key_or_a_clock_set_back_ends_a_cooldown(breaker):
    fail(breaker, Fault.AUTH)
    assert breaker.cooldown(BOX, "b") and not breaker.cooldown(replace(BOX, key="new"), "b")
    breaker.now -= 3600
    assert breaker.cooldown(BOX, "b") is None
