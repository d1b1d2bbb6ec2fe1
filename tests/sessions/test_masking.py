"""Secrets reach neither the log, nor a model, nor an export."""

import json

from hypothesis import given
from hypothesis import strategies as st

from otto.masking.finding import MASK
from otto.masking.masker import mask_body
from tests.support.proof import Proof, bash, criteria, mark, verdict
from tests.support.vendor import Say
from tests.support.world import KEY


def files_with_key(world):
    return [file.name for file in world.home.rglob("otto.db*") if KEY.encode() in file.read_bytes()]


async def test_a_pasted_key_reaches_neither_the_model_nor_the_log(world):
    (world.home / "AGENTS.md").write_text(f"The key is {KEY}")
    world.connect("anthropic").vendor.script(Say("Noted."))
    events = await world.turn(f"use {KEY} please")
    assert f"use {MASK} please" in world.vendor.requests[0].all_text
    assert any("held a secret" in notice["text"] for notice in events.of("notice"))
    assert KEY not in json.dumps([world.vendor.requests[0].all_text, events]) and files_with_key(world) == []


async def test_a_key_in_a_changed_file_does_not_reach_the_judge(world):
    (world.workspace / "old.txt").write_text(f"key={KEY}\n")
    proof = Proof(world.connect("anthropic"), criteria("It is copied"), verdict(mark("yes", 1)))
    world.vendor.script(bash("cp old.txt new.txt"), Say("Copied."))
    await world.turn()
    assert f"+key={MASK}" in proof.judged[0].all_text and KEY not in proof.judged[0].all_text


async def test_an_export_masks_a_value_that_became_a_key_after_it_was_logged(world):
    world.connect().vendor.script(Say(f"Noted {KEY}."))
    await world.turn("x" * 40 + f" {KEY}")
    world.env["ANTHROPIC_API_KEY"] = KEY
    for name in ("s.json", "s.md"):
        assert world.run("sessions", "--export", "last", "--to", name).returncode == 0
        text = (world.workspace / name).read_text()
        assert KEY[:16] not in text and "secret" in text


@given(st.text(min_size=8).filter(lambda key: key not in MASK), st.text(), st.integers())
def test_a_key_is_masked_however_json_escapes_it(key, before, number):
    body = mask_body({"n": number, "deep": [{"text": before + key}]}, {key, str(number) * 8})
    assert body["n"] == number and MASK in body["deep"][0]["text"] and key not in body["deep"][0]["text"]
