"""Shortening output keeps what tells of a failure."""

import random

import pytest

from otto.verification.evidence.output_excerpt import excerpt


def test_short_output_is_kept_whole():
    assert excerpt("a\n\nb\n", 100) == "a\n\nb\n"


@pytest.mark.parametrize(
    "failure",
    [
        "FAILED tests/test_a.py::test_b",
        "E   assert 6 == 5",
        "not ok 3 - adds",
        "--- FAIL: TestAdd",
        "KeyError: 3",
    ],
)
def test_a_failure_deep_in_a_long_output_stays_with_the_last_line(failure):
    lines = [f"test_{number} ok" for number in range(5000)]
    shown = excerpt("\n".join([*lines, failure, *lines, "1 of 10001 is red"]), 600).splitlines()
    assert failure in shown and shown[-1] == "1 of 10001 is red"


@pytest.mark.parametrize("seed", range(30))
def test_an_excerpt_fits_and_accounts_for_every_line(seed):
    chance = random.Random(seed)
    words = ["ok", "FAILED", "", "x" * 3000]
    lines = [f"{chance.choice(words)} {number}" for number in range(chance.randrange(200, 900))]
    limit = chance.randrange(200, 5000)
    shown = excerpt("\n".join(lines), limit)
    assert len(shown) <= limit + 60
    counts = [int(line.split()[1].replace(",", "")) if line[0] == "[" else 1 for line in shown.splitlines()]
    assert sum(counts) == len(lines)
