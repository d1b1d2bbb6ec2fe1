"""The types of entries and events agree with each other, and with what a real turn writes."""

import subprocess
import sys
from types import SimpleNamespace
from typing import get_args, get_overloads, get_type_hints

import pytest

from otto.core import entries, entry_bodies
from otto.core.event_types import DurableEvent, TransientEvent
from otto.sessions.entry_validation import BODY_TYPES
from otto.sessions.json_validator import validate_json
from tests.sessions.helpers import open_store
from tests.support.vendor import Call, Say

KINDS = get_args(entries.Kind)
TYPE_ONLY_MODULES = {"otto.core.entry_bodies", "otto.core.event_types", "otto.core.json_types"}


def type_name(event_class):
    return get_args(get_type_hints(event_class)["type"])[0]


def overload_annotations(function):
    """For each overload that names one kind: its annotations, as they are written, by that kind."""
    written = [overload.__annotations__ for overload in get_overloads(function)]
    return {one["kind"][len("Literal['") : -2]: one for one in written if one["kind"].startswith("Literal")}


def test_every_kind_of_entry_has_a_durable_event():
    assert {type_name(event_class) for event_class in get_args(DurableEvent)} == set(KINDS)


@pytest.mark.parametrize("function", [entries.latest, entries.this_turn])
def test_a_reader_has_an_overload_for_every_kind(function):
    assert tuple(overload_annotations(function)) == KINDS


def test_an_import_is_checked_against_the_body_that_writers_must_give():
    # A Protocol has no implementation to ask about, and overloads are registered under these two names.
    method = SimpleNamespace(__module__=entries.__name__, __qualname__="EntryWriter.__call__")
    overloads = overload_annotations(method)
    names = {kind: annotations["body"].removeprefix("bodies.") for kind, annotations in overloads.items()}
    assert {kind: getattr(entry_bodies, name) for kind, name in names.items()} == BODY_TYPES


async def test_a_turn_writes_only_the_fields_that_its_types_declare(world):
    write = Call("write_file", {"path": "a.txt", "content": "one\n"})
    world.connect().vendor.script(Say("Writing.", thinking="Hm.", calls=[write]), Say("Done."))
    events = await world.turn("Write a.txt", verify=False, permissions="full")
    classes = {type_name(event_class): event_class for event_class in get_args(DurableEvent | TransientEvent)}
    for event in events:
        event_class = classes[event["type"]]
        validate_json(event_class, event)
        assert event.keys() <= get_type_hints(event_class).keys()
    with open_store(world.home) as store:
        logged = store.archive(events.end["session"]).entries
    assert {"prompt", "context", "reply", "tool_started", "tool_result", "turn_end"} <= {
        e.kind for e in logged
    }
    for entry in logged:
        validate_json(BODY_TYPES[entry.kind], entry.body)
        assert entry.body.keys() <= get_type_hints(BODY_TYPES[entry.kind]).keys()


def test_the_types_are_not_built_at_start_up():
    code = "import sys, otto.tui.launch, otto.runtime.runtime, otto.turn.turn; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert TYPE_ONLY_MODULES.isdisjoint(imported)
