"""Matching a call's name to a tool, and checking its arguments."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from otto.agent.arguments import check_arguments, resolve_tool_name
from otto.core.errors import ToolError
from otto.core.messages import ToolCall
from otto.core.models import ToolSpec

OFFERED = ["execute_bash", "read_file", "write_file", "edit_file", "list_files", "search_files"]
RANGE = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
PROPERTIES = {
    "path": {"type": "string", "minLength": 1},
    "start": {"type": "integer", "minimum": 1},
    "wait": {"type": "number", "maximum": 9},
    "mode": {"enum": ["a", "b"]},
    "ranges": {"type": "array", "items": RANGE},
}
SPEC = ToolSpec("read_file", "", {"type": "object", "properties": PROPERTIES, "required": ["path"]})


def check(arguments, malformed=None, spec=SPEC):
    return check_arguments(ToolCall("1", spec.name, arguments, malformed), spec)


@pytest.mark.parametrize(
    "name",
    [
        *("READ_FILE", "readFile", "read-file", "read file", " read_file\n", "`read_file`", "read_file()"),
        *("functions.read_file", "functions.read_file:0", "default_api:read_file", "to=functions.read_file"),
        *("read_file<|channel|>commentary", "<tool_call>read_file", "read_file\n</function"),
        *("read_fileread_file", "raed_file", "read_files", "read_fle", "Read", "cat"),
    ],
)
def test_a_slightly_wrong_tool_name_resolves(name):
    assert resolve_tool_name(name, OFFERED) == "read_file"


@pytest.mark.parametrize(
    ("name", "tool"),
    [
        ("Bash", "execute_bash"),
        ("run_command", "execute_bash"),
        ("grep", "search_files"),
        ("ls", "list_files"),
    ],
)
def test_a_common_alias_resolves_only_when_guessing(name, tool):
    assert resolve_tool_name(name, OFFERED) == tool
    assert resolve_tool_name(name, OFFERED, guess=False) is None


@pytest.mark.parametrize(
    ("name", "offered"),
    [
        *(
            (name, OFFERED)
            for name in ("", "file", "delete_file", "execute_python", "redit_file", "web_search")
        ),
        ("read_file", ["edit_file", "write_file"]),
        ("write_file", ["read_file"]),
        ("bash", ["read_file"]),
        ("get_volume", ["set_volume"]),
        ("mcp__db__drop_users", ["mcp__db__drop_user"]),
        ("READFILE", ["read_file", "readFile"]),
    ],
)
def test_a_doubtful_name_does_not_resolve(name, offered):
    assert resolve_tool_name(name, offered) is None


def test_whole_floats_become_integers_and_optional_nulls_are_dropped():
    checked = check({"path": "a", "start": 5.0, "wait": None, "ranges": [{"n": 2.0}]})
    assert repr(checked) == repr({"path": "a", "start": 5, "ranges": [{"n": 2}]})


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ({"start": True}, "`start` must be an integer, not true"),
        ({"start": "5"}, '`start` must be an integer, not "5"'),
        ({"start": 1.5}, "`start` must be an integer, not 1.5"),
        ({"start": 0}, "`start` must be at least 1, not 0"),
        ({"wait": float("nan")}, '`wait` must be a number, not "NaN"'),
        ({"wait": False}, "`wait` must be a number, not false"),
        ({"path": None}, "`path` must be a string, not null"),
        ({"path": ""}, '`path` must have a length of at least 1, not ""'),
        ({"mode": "c"}, '`mode` must be one of ["a", "b"], not "c"'),
        ({"ranges": [{"n": 1}, {}]}, "`ranges[1].n` is missing"),
        ({"startLine": 1}, "there is no argument `startLine` (did you mean `start`?)"),
    ],
)
def test_a_fault_names_the_argument_as_the_call_wrote_it(arguments, says):
    with pytest.raises(ToolError) as caught:
        check({"path": "a"} | arguments)
    assert str(caught.value).startswith(
        f"read_file: {says}. Call it as read_file(path: string, start?: integer"
    )


def test_several_faults_are_reported_at_once():
    with pytest.raises(ToolError, match=r"`file_path` \(did you mean `path`\?\); `path` is missing"):
        check({"file_path": "a"})


@pytest.mark.parametrize(
    ("written", "says"),
    [('{"path": "a', "not valid JSON"), ("[1]", "one JSON object"), ("[" * 99_999, "nested"), ("", "JSON")],
    ids=["cut", "array", "deep", "empty"],
)
def test_malformed_arguments_never_run(written, says):
    with pytest.raises(ToolError, match=says):
        check({"path": "a"}, written)


def test_a_schema_may_allow_extra_arguments():
    spec = ToolSpec("t", "", {"properties": {}, "additionalProperties": True})
    assert check({"x": 1}, spec=spec) == {"x": 1}


VALUES = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["n", "x"]), inner),
    max_leaves=5,
)


@pytest.mark.slow
@given(st.dictionaries(st.sampled_from([*PROPERTIES, "x" * 5000]), VALUES))
def test_any_arguments_pass_or_get_a_short_refusal(arguments):
    try:
        assert isinstance(check(arguments)["path"], str)
    except ToolError as error:
        assert len(str(error)) < 1000
