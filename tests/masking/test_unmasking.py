"""Putting secrets back into text that a model wrote with masks in it."""

import json
import random
from contextlib import suppress

import pytest

from otto.core.errors import ToolError
from otto.masking.finding import MASK
from otto.masking.masker import mask
from otto.masking.unmasking import unmask, unmask_quote
from tests.support.secrets import GITHUB, PASSWORD, STRIPE, key_lines, pem, token

A, B = KEYS = ("sk-first-0123456789", r"sk-second-\1+abcdef")
SECTIONS = f"[one]\nkey = {A}\n\n[two]\nkey = {B}\n"


@pytest.mark.parametrize(
    ("source", "wanted"),
    [
        (f"A={A}\nB={B}\n", f"B={B}\nC=1\nA={A}\n"),
        (f"A={A}\r\nB={B}\r\n", f'{{"b": "{B}", "a": "{A}"}}'),
        (f"OLD={A}\nB={B}\n", f"NEW={A}\nB={B}\n"),
        (f"A={A}\nB={B}\n", f"B={B}\n"),
        (f"A={A}\n", f"A={A}\nOTHER=[secret]\n"),
        (f"[secret]\nA={A}\n", f"# Keys\n[secret]\nA = {A}\n"),
        (SECTIONS, f"[two]\nkey = {B}\n\n[one]\nkey = {A}\n"),
        ("A=a-password-of-mine\n", "A=[secret]\n"),
    ],
)
def test_each_key_returns_to_its_own_place_and_no_other(source, wanted):
    assert unmask(mask(wanted, KEYS), source, KEYS) == wanted


@pytest.mark.parametrize("text", ["X=[secret]\nY=[secret]\n", "[2]\nkey = [secret]\n"])
def test_keys_that_cannot_be_told_apart_are_never_guessed(text):
    with pytest.raises(ToolError, match="which goes where"):
        unmask(text, SECTIONS, KEYS)


def test_a_quote_finds_the_one_key_that_it_shows():
    assert unmask_quote("]\nkey = [secret]\n\n", SECTIONS, KEYS) == f"]\nkey = {A}\n\n"
    with pytest.raises(ToolError, match="several places"):
        unmask_quote("key = [secret]", SECTIONS, KEYS)


def test_shuffling_dropping_and_adding_lines_never_moves_a_key():
    chance = random.Random(0)
    for _ in range(300):
        lines = [f"name{n} = {chance.choice([*KEYS, '[secret]', 'plain'])}" for n in range(8)]
        wanted = "\n".join(chance.sample([*lines, "# new", ""], chance.randint(1, 10)))
        assert unmask(mask(wanted, KEYS), "\n".join(lines), KEYS) == wanted


FIRST, SECOND = key_lines(1), key_lines(2, 400)
TWO_KEYS = f"signing:\n{pem(FIRST)}port: 1\ntransport:\n{pem(SECOND)}"


@pytest.mark.parametrize(
    ("source", "old", "new"),
    [
        (TWO_KEYS, "port: 1", "port: 2\ndebug: true"),
        (TWO_KEYS, "signing:", "# Keys\nsigning:"),
        (TWO_KEYS, "\n", "\n  "),
        (json.dumps({"key": pem(FIRST), "n": 1}), '"n": 1', '"n": 2'),
        (f"a = '{GITHUB}'\nurl = 'db://me:{PASSWORD}@old/app'\nb = '{STRIPE}'\n", "@old", "@new"),
        (f"{GITHUB}\n{STRIPE}\n# end\n", "# end", "# done"),
        (f"a:\n env:\n  key: {GITHUB}\n  n: 1\nb:\n env:\n  key: {STRIPE}\n  n: 1\n", "n: 1", "n: 2"),
    ],
    ids=range(7),
)
def test_secrets_recognised_by_their_shape_survive_a_rewrite(source, old, new):
    assert unmask(mask(source, ()).replace(old, new), source, ()) == source.replace(old, new)


@pytest.mark.parametrize("count", [1, len(FIRST) - 1, len(FIRST) + 1])
def test_a_private_key_comes_back_whole_when_its_lines_are_miscounted(count):
    assert unmask(f"# Ours\n{pem([MASK] * count)}", pem(FIRST), ()) == f"# Ours\n{pem(FIRST)}"


def test_a_shorter_list_of_secrets_is_refused():
    with pytest.raises(ToolError, match="which goes where"):
        unmask(f"{MASK}\n", f"{GITHUB}\n{STRIPE}\n", ())


def test_a_quote_keeps_a_secret_that_is_recognised_only_in_the_whole_file():
    old = unmask_quote(f"{MASK}@old/app", f"db://me:{PASSWORD}@old/app", ())
    assert unmask(f"{MASK}@new/app", old, ()) == f"{PASSWORD}@new/app"


def test_renaming_one_of_two_uses_of_a_secret_keeps_both():
    assert unmask(f"A={MASK}\nC={MASK}\n", f"A={A}\nB={A}\n", KEYS) == f"A={A}\nC={A}\n"


def test_sections_that_look_alike_never_swap_their_secrets():
    chance, kept = random.Random(1), 0
    for _ in range(300):
        sections = []
        for number in range(4):
            filler = "".join(chance.choices(["  port: 1\n", "  image: x\n"], k=chance.randint(0, 2)))
            sections.append(f"s{number}:\n{filler}  key: {token('ghp_', 36, number)}\n")
        source, wanted = "".join(sections), "".join(chance.sample(sections, chance.randint(1, 4)))
        with suppress(ToolError):
            assert unmask(mask(wanted, ()), source, ()) == wanted
            kept += 1
    assert kept > 150
