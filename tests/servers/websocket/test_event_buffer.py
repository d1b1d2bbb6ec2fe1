"""The buffer that keeps a session's recent events for replay."""

import json

from hypothesis import given
from hypothesis import strategies as st

from otto.servers.websocket.event_buffer import ReplayBuffer


@given(st.lists(st.integers(0, 3000), max_size=60))
def test_the_buffer_keeps_the_latest_events_without_gaps_and_within_its_size(sizes):
    buffer = ReplayBuffer("s", 2000, lambda: None)
    for size in sizes:
        buffer.add({"type": "warning", "text": "x" * size})
        kept = [buffer.message(number) for number in range(buffer.first_number, buffer.last_number + 1)]
        assert [len(json.loads(one)["event"]["text"]) for one in kept] == sizes[
            buffer.first_number - 1 : buffer.last_number
        ]
        assert kept
        assert sum(map(len, kept[1:])) <= 2000
        assert not buffer.can_replay_after(buffer.first_number - 2)


@given(st.lists(st.tuples(st.sampled_from(["text_delta", "thinking_delta", "reply"]), st.booleans())))
def test_joining_deltas_loses_no_text_whenever_the_client_reads(steps):
    buffer = ReplayBuffer("s", 10**6, lambda: None)
    received = []
    for number, (kind, reads) in enumerate([*steps, ("reply", True)]):
        buffer.add({"type": kind, "text": f"{number} "})
        if reads:
            received += [
                json.loads(buffer.message(n))["event"]
                for n in range(len(received) + 1, buffer.last_number + 1)
            ]
    pieces = [(event["type"], int(word)) for event in received for word in event["text"].split()]
    assert pieces[:-1] == [(kind, number) for number, (kind, _) in enumerate(steps)]
