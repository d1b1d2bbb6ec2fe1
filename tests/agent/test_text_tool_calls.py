"""Recognising tool calls that a model wrote as text, and leaving quoted ones alone."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from otto.agent.text_tool_calls import parse_text_calls
from otto.core.models import ToolSpec


def spec(name, **types):
    return ToolSpec(name, "", {"properties": {key: {"type": kind} for key, kind in types.items()}})


TOOLS = [
    spec("read_file", path="string", start="integer", raw="boolean"),
    spec("write_file", content="string"),
]
ARGS = '{"path": "a"}'
CALL = f'{{"name": "read_file", "arguments": {ARGS}}}'
TAG = f"<tool_call>{CALL}</tool_call>"
FENCE = f"```json\n{CALL}\n```"
XML = "<function=read_file>\n<parameter=path>\na\n</parameter>\n</function>"
READ = ("read_file", {"path": "a"})
FORMS = [
    *(
        CALL,
        TAG,
        FENCE,
        XML,
        f"[{CALL}]",
        f"{CALL}<|im_end|>",
        f"<tool_call>\n{CALL}",
        f"{CALL}\n</tool_call>",
    ),
    *(f"```\n{CALL}\n```", f"```json\n{CALL}", f"~~~JSON\r\n{CALL}\r\n~~~\r\n", f"```xml\n{TAG}\n```"),
    *(f"<tool_call>\n{XML}\n</tool_call>", f"<tool_call>\n{FENCE}\n</tool_call>", f"{XML}\n</tool_call>"),
    *(f"[TOOL_CALLS] [{CALL}]</s>", f"[TOOL_CALLS]read_file[ARGS]{ARGS}", f"<|python_tag|>{CALL}<|eom_id|>"),
    f"<|im_start|>assistant\n{TAG}<|im_end|>",
    f"<tool_call>{CALL}}}</tool_call>",
    f"<function=read_file>{ARGS}</function>",
    '<function_calls><invoke name="read_file"><parameter name="path">a</parameter></invoke></function_calls>',
    f"<|tool_call_begin|>functions.read_file:0<|tool_call_argument_begin|>{ARGS}<|tool_call_end|>",
    f"<|channel|>commentary to=functions.read_file <|constrain|>json<|message|>{ARGS}<|call|>",
    CALL.replace("arguments", "parameters"),
    json.dumps({"name": "readFile", "arguments": ARGS}, indent=2),
    json.dumps({"tool_calls": [{"id": "1", "type": "function", "function": json.loads(CALL)}]}),
    '<tool_call>{"name": "cat", "path": "a"}</tool_call>',
]


def parse(text):
    prose, calls = parse_text_calls(text, TOOLS)
    return prose, [(call.name, call.arguments) for call in calls]


@pytest.mark.parametrize("form", FORMS)
def test_each_form_runs_alone_or_announced_but_not_as_an_example(form):
    assert parse(form) == ("", [READ])
    assert parse(f"I'll read `a`.\n{form}") == ("I'll read `a`.", [READ])
    assert parse(f"For example:\n{form}") == (f"For example:\n{form}", [])


@pytest.mark.parametrize(
    "text",
    [
        *(FENCE + FENCE, f"{FENCE}\n{FENCE}", FENCE + FENCE[3:], f"```json\n{CALL}\n{CALL}\n```"),
        *(TAG + TAG, f"<tool_call>{CALL}<tool_call>{CALL}", f"[{CALL}, {CALL}]", XML + XML),
        f"<|python_tag|>{CALL}; {CALL}",
        f"First I'll read it:\n{FENCE}\nThen I'll read it again:\n{FENCE}",
    ],
)
def test_several_calls_all_run_with_ids_of_their_own(text):
    assert parse(text)[1] == [READ, READ]
    assert len({call.id for _ in range(2) for call in parse_text_calls(text, TOOLS)[1]}) == 4


@pytest.mark.parametrize(
    "text",
    [
        *(f"{lead}{FENCE}" for lead in ("Sure!\n", "Reading the file now.\n", "Let’s see example.py: ")),
        *(
            f"{lead}{TAG}"
            for lead in ("The bug is in a. ", "先读文件。", "```py\nx = '`'\n```\nLet me look.\n")
        ),
        f"I could not find it, so let me see what a looks like.\n{TAG}",
        f"Let me check.\n{TAG}\nI'll report back.",
    ],
)
def test_a_call_runs_among_the_words_of_a_model_that_is_acting(text):
    assert parse(text)[1] == [READ]


@pytest.mark.parametrize("form", [CALL, TAG, FENCE, XML])
@pytest.mark.parametrize(
    "frame",
    [
        *("A call looks like this:\n{}", "## Example\n\n{}", "To read a file, send:\n{}", "Here it is:\n{}"),
        *("I would send this.\n{}", "You can run it yourself.\n{}", "Shall I run this?\n{}", "例如：\n{}"),
        *("I won't run it. I'll just print it.\n{}", "I'll run this once you agree:\n{}", "I will not:\n{}"),
        *("The README says:\n{}", "Let me quote the log:\n{}", "Let me show you how:\n{}", "Models emit {}"),
        *(
            "{}\nThis reads the file.",
            "{}\n\nThat is how it is done.",
            "{} is a call.",
            "{}\nShall I run it?",
        ),
        *("Reading a file is done with\n{}", "Here is an example.\n\nI'll read a file:\n{}"),
        *("````markdown\nI'll read it.\n{}\n````", "Let me see.\n````text\n{}", "> Let me see.\n> {}"),
    ],
)
def test_a_quoted_call_is_left_as_text(frame, form):
    assert parse(frame.format(form)) == (frame.format(form), [])


@pytest.mark.parametrize(
    "text",
    [
        *("", "  plain <|im_end|>\n", f"`{TAG}`", f"Let me see. ``{CALL}``", f"`a\n{TAG}`", f"> {TAG}"),
        *(f"{FENCE}\nPass it to the API.", f"```python\n{CALL}\n```", f'{{"log": [{CALL}]}}', CALL[:-1]),
        *(TAG.replace("read_file", "launch"), CALL.replace("read_file", "cat"), '{"name": "read_file"}'),
        '{"name": "read_file", "parameters": {"type": "object", "properties": {}}}',
        '{"name": "read_file", "arguments": {}, "result": "ok"}',
    ],
)
def test_text_that_is_not_a_call_is_unchanged(text):
    assert parse(text) == (text, [])


def test_a_call_to_an_unknown_tool_stays_in_the_prose():
    other = TAG.replace("read_file", "launch")
    assert parse(f"{TAG}\n{other}") == (other, [READ])


def test_an_invented_result_is_dropped():
    assert parse(f"{TAG}\n<tool_response>hi</tool_response>\nIt says hi.") == ("", [READ])


def test_xml_parameters_are_typed_by_the_schema():
    values = {"path": "12", "start": "\n12\n", "raw": "True"}
    text = "".join(f"<parameter={name}>{value}</parameter>" for name, value in values.items())
    assert parse(f"<function=read_file>{text}</function>")[1][0][1] == {
        "path": "12",
        "start": 12,
        "raw": True,
    }


@pytest.mark.parametrize("content", [f"For example:\n{FENCE}\n> {TAG}", "  x\n\n", "a </parameter> b"])
def test_content_is_kept_exactly_and_never_read_as_prose_or_calls(content):
    call = json.dumps({"name": "write_file", "arguments": {"content": content}})
    xml = f"<function=write_file><parameter=content>\n{content}\n</parameter></function>"
    for text in (f"<tool_call>{call}</tool_call>", f"```json\n{call}\n```", call.replace("\\n", "\n"), xml):
        assert parse(text) == ("", [("write_file", {"content": content})])


@pytest.mark.parametrize(
    "text",
    [
        '<tool_call>{"name": "write_file", "arguments": {"content": "hal',
        "<tool_call>{'name': 'write_file', 'arguments': {}}</tool_call>",
        '<tool_call>{"name": "write_file", "arguments": "{oops"}</tool_call>',
        "<function=write_file><parameter=content>hal",
        "<function=write_file><parameter=content>a\n<parameter=path>b</parameter></function>",
    ],
)
def test_a_broken_call_is_passed_on_as_malformed(text):
    (call,) = parse_text_calls(text, TOOLS)[1]
    assert (call.name, call.arguments, bool(call.malformed)) == ("write_file", {}, True)


PIECES = [
    *(
        "<tool_call>",
        "</tool_call>",
        "<function=read_file>",
        "<parameter=start>",
        "</parameter>",
        "```json\n",
    ),
    *("`", "`` ", "~", "\n", " ", "> ", "[", '{"', '{"a":', "<|", "9", "Let me ", "[TOOL_CALLS]", "}", CALL),
]


@given(st.lists(st.sampled_from(PIECES + FORMS) | st.text(max_size=3)).map("".join))
def test_any_text_gives_offered_calls_or_comes_back_unchanged(text):
    prose, calls = parse_text_calls(text, TOOLS)
    assert all(call.name in ("read_file", "write_file") for call in calls)
    assert calls or prose == text


@pytest.mark.parametrize("piece", PIECES)
def test_a_runaway_repetition_runs_nothing(piece):
    assert parse_text_calls(piece * 20_000, TOOLS)[1] == ()
