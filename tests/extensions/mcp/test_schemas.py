"""An MCP tool's name and schema are made legal for every vendor. Arguments must still fit the original."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from otto.agent.arguments import check_arguments
from otto.core.errors import ToolError
from otto.core.messages import ToolCall
from otto.providers.schema_cleanup import legal_names, legal_spec
from tests.extensions.mcp.helpers import configure_servers, misbehaving_server, run_calls
from tests.support.vendor import APIS, Call
from tests.support.vendor.tools import check_tools
from tests.support.vendor.wire import Rejected

VENDORS = ("anthropic", "openai", "gemini")
TEXT = {"type": "string"}
NODE = {"type": "object", "properties": {"next": {"$ref": "#/$defs/node"}, "n": {"type": "integer"}}}
AWKWARD_SCHEMAS = {
    "untyped": {"properties": {"a": TEXT}},
    "union": {"type": "object", "oneOf": [{"properties": {key: TEXT}, "required": [key]} for key in "ab"]},
    "merged": {"type": "object", "allOf": [{"$ref": "#/$defs/node"}], "$defs": {"node": NODE}},
    "keys": {"type": "object", "properties": {"$filter": TEXT, "_filter": TEXT}, "required": ["$filter"]},
    "bare": {"type": "object", "properties": {"a": {"type": "array"}}},
    "tuple": {"type": "object", "properties": {"a": {"type": "array", "items": [TEXT, TEXT]}}},
    "python": {"type": "object", "properties": {"a": {"type": "str", "required": True}}},
}
KEYWORDS = "type properties items anyOf oneOf allOf $ref $defs required enum const"
KEYWORDS += " additionalProperties minItems a $b"
WORDS = st.sampled_from(["object", "array", "string", "#", "#/$defs/a", "#/anyOf/0", "a"])
ANY_JSON = st.recursive(
    WORDS | st.none() | st.booleans() | st.integers(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYWORDS.split()), inner),
    max_leaves=30,
)


def check_against(schema, **arguments):
    return check_arguments(ToolCall("1", "t", arguments), legal_spec("t", "", schema), schema)


@pytest.mark.parametrize("name", AWKWARD_SCHEMAS)
def test_some_vendor_refuses_each_awkward_schema_as_it_is(name):
    with pytest.raises(Rejected):
        for vendor in VENDORS:
            check_tools(vendor, [(name, AWKWARD_SCHEMAS[name])])


@pytest.mark.parametrize("api", APIS)
async def test_awkward_names_and_schemas_reach_every_vendor_and_come_back(world, api):
    schemas = AWKWARD_SCHEMAS | {name: {} for name in ("a.b", "a/b", "a_b", "é" * 3, "x" * 90, "x" * 91)}
    tools = [{"name": n, "inputSchema": s, "annotations": {"readOnlyHint": True}} for n, s in schemas.items()]
    configure_servers(world.connect(api), **{"my server": misbehaving_server(tools=tools)})
    async with world.session() as session:
        await run_calls(world, session)
        names = [name for name in world.vendor.requests[0].tool_names if name.startswith("mcp__my_server__")]
        results = await run_calls(
            world,
            session,
            *(
                Call(name, {})
                for name in names
                if name.removeprefix("mcp__my_server__") not in AWKWARD_SCHEMAS
            ),
        )
        (key,) = legal_spec("t", "", AWKWARD_SCHEMAS["keys"]).parameters["required"]
        assert await run_calls(world, session, Call("mcp__my_server__keys", {key: "x"})) == [
            'keys {"$filter": "x"}'
        ]
    assert len(names) == len(schemas)
    assert {result.removesuffix(" {}") for result in results} == schemas.keys() - AWKWARD_SCHEMAS.keys()


@pytest.mark.slow
@given(st.dictionaries(st.sampled_from(KEYWORDS.split()), ANY_JSON))
def test_any_schema_comes_out_valid_and_legal(schema):
    parameters = legal_spec(
        "t", "", {"properties": {"p": schema}, "$defs": {"a": schema}, **schema}
    ).parameters
    Draft202012Validator.check_schema(parameters)
    for vendor in VENDORS:
        check_tools(vendor, [("t", parameters)])


@given(st.lists(st.text("a._/é", max_size=12), unique=True))
def test_names_are_legal_and_distinct_in_any_order(names):
    legal = legal_names(names, 10)
    assert legal == legal_names(reversed(names), 10) and len(set(legal.values())) == len(names)
    assert all(re.fullmatch(r"[a-z0-9_]{1,10}", name) for name in legal.values())


def test_a_schema_whose_references_multiply_stays_small():
    levels = {str(n): {"properties": {k: {"$ref": f"#/$defs/{n + 1}"} for k in "abcdef"}} for n in range(50)}
    assert len(json.dumps(legal_spec("t", "", {"$ref": "#/$defs/0", "$defs": levels}).parameters)) < 200_000


def test_arguments_are_checked_against_the_original_schema():
    assert check_against(AWKWARD_SCHEMAS["union"], a="x") == {"a": "x"}
    with pytest.raises(ToolError, match="is valid under each"):
        check_against(AWKWARD_SCHEMAS["union"], a="x", b="y")
    with pytest.raises(ToolError, match=r"`next\.next\.n` must be an integer"):
        check_against(AWKWARD_SCHEMAS["merged"], next={"next": {"n": "1"}})


def test_a_null_is_kept_where_the_schema_allows_it():
    assert check_against({"properties": {"a": {"type": ["string", "null"]}}}, a=None) == {"a": None}
    assert check_against({"properties": {"a": TEXT}}, a=None) == {}


def test_an_external_reference_is_never_fetched(tmp_path):
    elsewhere = tmp_path / "schema.json"
    elsewhere.write_text(json.dumps(TEXT))
    assert check_against({"properties": {"a": {"$ref": elsewhere.as_uri()}}}, a=1) == {"a": 1}
