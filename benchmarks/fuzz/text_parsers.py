"""Fuzz targets for text that a model, the user or another program writes."""

import json
import re
from itertools import islice

from benchmarks.fuzz.inputs import FuzzTarget, as_bytes, repetitions
from benchmarks.fuzz.vendor_streams import TOOL
from otto.agent.structured_output import InvalidStructuredOutput, parse_structured_reply
from otto.agent.text_tool_calls import parse_text_calls
from otto.core.entries import stored_form
from otto.core.messages import Message, Text
from otto.core.models import Reply, ToolSpec
from otto.core.steps import Step
from otto.core.text import well_formed
from otto.core.tools import Effect
from otto.extensions.files import InvalidExtensionFile
from otto.extensions.frontmatter import read_document
from otto.files.mentions import find_mentions
from otto.providers.schema_cleanup import legal_spec
from otto.tools.shell.classify import classify_command
from otto.turn.mentioned_files import MAX_MENTIONS
from otto.verification.criteria_call import MAX_CRITERION_CHARS, parse_criteria
from otto.verification.numbered_steps import NumberedSteps
from otto.verification.proofs import PROOFS
from otto.verification.verdict import parse_verdict

_CALL = '{"name": "read_file", "arguments": {"path": "a.py"}}'
_CRITERIA_TOOL = ToolSpec(
    "form", "", {"properties": {"criteria": {"type": "array"}}, "required": ["criteria"]}
)
_PASSING_TEST_RESULT = {
    "id": "1",
    "step": 1,
    "name": "execute_bash",
    "target": "pytest",
    "outcome": "ok",
    "ok": True,
}
_PASSING_TEST_RESULT |= {
    "exit_code": 0,
    "summary": "exit 0",
    "changed": [],
    "ran": True,
    "text": "",
    "seconds": 1.0,
}
_SCHEMA = {
    "type": "object",
    "$defs": {"n": {"type": ["object", "null"], "properties": {"next": {"$ref": "#/$defs/n"}}}},
    "properties": {
        "a b": {"allOf": [{"$ref": "#/$defs/n"}], "description": "A.", "default": None},
        "list": {"type": "array", "prefixItems": [{"enum": ["x", "y"]}, {"const": 1}], "maxItems": 2},
        "n": {"oneOf": [{"type": "integer", "minimum": 0}, {"type": "string", "pattern": "^a"}]},
    },
    "anyOf": [{"properties": {"k": {"type": "string"}}, "required": ["k"]}],
    "required": ["a b"],
    "additionalProperties": False,
}


def _check_storable(value):
    json.dumps(stored_form({"value": value}), ensure_ascii=False, allow_nan=False).encode()


def check_text_calls(text):
    text = well_formed(text)
    prose, calls = parse_text_calls(text, [TOOL])
    assert calls or prose == text, "text with no call was changed"
    assert all(call.name == TOOL.name for call in calls), "a call of an unknown tool"
    _check_storable([call.arguments for call in calls])


def _parse_structured(text):
    return parse_structured_reply(
        Reply(Message("assistant", (Text(well_formed(text)),), "model"), "end"), _CRITERIA_TOOL
    )


def check_verdict(text):
    steps = NumberedSteps([Step(index=1, turn=1, job=None, arguments={}, result=_PASSING_TEST_RESULT)], 1)
    items = parse_verdict(_parse_structured(text), 2, steps).items
    assert len(items) == 2 and all(list(item.cited) in ([], [1]) for item in items)
    is_met = any(item.met == "yes" for item in items)
    assert not is_met or re.search(r"(?i)yes|true|\\u", text), "met without a yes"
    _check_storable([[item.why, *item.tests] for item in items])


def check_criteria(text):
    proposal = parse_criteria(_parse_structured(text))
    texts = [criterion.text for criterion in proposal.criteria]
    assert proposal.kind in ("chat", "task", "document") and (texts or proposal.kind == "chat")
    assert all(0 < len(criterion) <= MAX_CRITERION_CHARS for criterion in texts)
    assert all(criterion.proof in (None, *PROOFS) for criterion in proposal.criteria)
    _check_storable(texts)


def check_mentions(text):
    for mention in islice(find_mentions(text), MAX_MENTIONS):
        assert all(name and mention.start < end <= len(text) for name, end in mention.candidates)


def check_shell_command(text):
    """Classify the command. Nothing here runs it."""
    classify_command(text).scopes()
    assert classify_command(f"touch made\n{text}").effect is not Effect.READ, "a write was missed"


def check_schema(text):
    try:
        given = json.loads(text)
    except (ValueError, RecursionError):
        return
    parameters = legal_spec("tool", "", given).parameters
    assert all(re.fullmatch(r"[\w.-]{1,64}", key, re.ASCII) for key in parameters["properties"])
    assert set(parameters.get("required", ())) <= set(parameters["properties"]), "an unknown key is required"
    assert len(json.dumps(parameters, allow_nan=False)) < 10 * len(text) + 5_000_000, (
        "the schema grew too much"
    )


def _large_schemas(size):
    many = range(size // 40)
    doubling = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(60)}
    wide = {"properties": {f"p{n}": {"$ref": "#/$defs/wide"} for n in many}}
    for given in (
        {"$defs": doubling, "$ref": "#/$defs/d0"},
        {"$defs": {"wide": {"properties": {f"p{n}": {} for n in many}}}, **wide},
        {"$defs": {"wide": {"enum": list(many), "default": list(many)}}, **wide},
        {"$defs": {"wide": {"description": "x" * size}}, **wide},
        {"allOf": [{"properties": {f"p{n}": {}}, "required": [f"p{n}"]} for n in many]},
        {"properties": {chr(0x4E00 + n): {} for n in many}},
        {"l": [{}] * (size // 4), "properties": {f"p{n}": {"$ref": "#/l/1"} for n in many}},
        {"$ref": "#" + "/l" * size, "type": ["object"] * (size // 10)},
    ):
        yield json.dumps(given)
    yield '{"properties":{"a":' * 300 + "{}" + "}}" * 300


def _front_matter_target(folder):
    def check(text):
        (folder / "SKILL.md").write_bytes(as_bytes(text))
        assert all(
            isinstance(value, str) for value in read_document(folder / "SKILL.md", None).fields.values()
        )

    def large_inputs(size):
        doubling_aliases = "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(99))
        headers = repetitions(16_000, "[", "{", "- ", "? ", "a: ", '"', " ", "'a' ", before="a: ")
        yield from (f"---\n{header}\n---\n" for header in [*headers, f"a0: &a0 x\n{doubling_aliases}"])
        yield from repetitions(min(size, 250_000), "\n", "--- ", "\n--- x", " ", before="---\n")

    valid = [
        "---\nname: a\ndescription: Use when: x\nhint: [a] [b]\n---\nBody",
        '---\na: >\n  b\nc: "\\u00e9"\n---',
    ]
    return FuzzTarget(check, valid, InvalidExtensionFile, large_inputs)


def _text_calls_target():
    valid = [
        f"I'll read it.\n<tool_call>\n{_CALL}\n</tool_call>",
        f"Let me look.\n```json\n{_CALL}\n```",
        '[TOOL_CALLS]read_file[ARGS]{"path": "a"}',
        "<function=read_file>\n<parameter=path>\na\n</parameter>\n</function>",
    ]
    units = ("`", "```\n", "<tool_call>", '{"', "[ ", "\n ", "<function=a>", "<|a|>", "> ", f"{_CALL}\n")
    return FuzzTarget(check_text_calls, valid, large_inputs=lambda size: repetitions(size, *units))


def _large_structured_replies(size):
    return repetitions(size, '{"', '{"a":', '{"criteria":[]}', "[", "{ ", '{"a":"')


def _verdicts_target():
    marks = [
        {"met": "yes", "steps": [1], "tests": ["test_a"], "why": "It ran."},
        {"met": "no", "steps": [], "why": "No."},
    ]
    valid = json.dumps({"criteria": marks})
    return FuzzTarget(check_verdict, [valid], InvalidStructuredOutput, _large_structured_replies)


def _criteria_target():
    valid = 'Here: {"kind": "task", "criteria": [{"text": "It runs", "proof": "fixed"}, "It is quick"]}'
    return FuzzTarget(check_criteria, [valid], InvalidStructuredOutput, _large_structured_replies)


def _mentions_target():
    valid = "See @src/a.py:12, @'b c.txt' and (/tmp/Shot 1.png) or file:///C:/a%20b.jpg @\"d\" e\\ f.gif"
    units = ("@", "@ ", "/ ", "' ", "(@", "\\ ", "@:1", "(:1", "/a.png ", "(“")
    return FuzzTarget(check_mentions, [valid], large_inputs=lambda size: repetitions(size, *units))


def _shell_target():
    valid = [
        "git status && ls -la | grep -v 'a b' > /dev/null",
        'for f in *.py; do sed -n "1,${n:-2}p" "$(basename $f)"; done',
        "cat <<'EOF' | python3 -\nprint(1)\nEOF",
        "env A=1 timeout 5 bash -c 'find . -exec xargs echo {} +' &",
    ]
    units = ["$(", "(", "{ ", "a|", "a&&", "`", '"', "${", "$((", "a=(", "<<a\n", "a||", "<<a "]
    units += ["env ", "eval ", "sh -c ", "[[ "]
    return FuzzTarget(
        check_shell_command,
        valid,
        large_inputs=lambda size: repetitions(size, *units) + repetitions(4000, *units, after="a"),
    )


def targets(folder):
    return {
        "text-calls": _text_calls_target,
        "verdicts": _verdicts_target,
        "criteria": _criteria_target,
        "mentions": _mentions_target,
        "shell": _shell_target,
        "schemas": lambda: FuzzTarget(check_schema, [json.dumps(_SCHEMA)], large_inputs=_large_schemas),
        "front-matter": lambda: _front_matter_target(folder),
    }
