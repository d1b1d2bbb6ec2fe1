"""Recognising tool calls that a model wrote as text, as small local models often do.

Missing a call only wastes a reply, but running a quoted example can do harm. So a call runs only if the words
around it show that the model is acting. If there is any doubt, the whole reply stays text.
"""

import json
import re
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from otto.agent.arguments import resolve_tool_name
from otto.core.lazy_regex import lazy_compile
from otto.core.messages import ToolCall
from otto.core.models import ToolSpec

# One attempt to read a call may scan all of the text, so this limit is what keeps the time linear.
_MAX_ATTEMPTS = 100
# Only this much of the prose before a call is searched for the sentence that introduces it.
_MAX_SENTENCE_CHARS = 400

# The markup that chat templates put around calls, such as <tool_call>, [TOOL_CALLS] and <|python_tag|>.
_WRAPPER = r"(?:\w{1,20}:)?(?:tool_calls?|function_calls?|tool_use)>"
_OPENER = (
    rf"<{_WRAPPER}|\[TOOL_CALLS\]|<[|｜](?:python_tag|tool[_▁]call(?:[_▁](?:begin|start))?)[|｜]>"
    r"|<\|channel\|>\w{1,20} to="
)
_TEMPLATE_TOKEN = (
    rf"<[|｜][\w▁]{{1,40}}[|｜]>(?:assistant\b)?|</{_WRAPPER}|</s>|<end_of_turn>|\[/TOOL_CALLS\]"
)
_STRAY_TOKEN = lazy_compile(rf"(?<!`)(?:{_TEMPLATE_TOKEN})")
_CLOSERS = lazy_compile(rf"(?:\s*+(?:[,;}}]|(?!{_OPENER})(?:{_TEMPLATE_TOKEN})))*+")
_OPENERS = lazy_compile(rf"(?:\s*+(?:{_OPENER}))*+\s*+")
# Where the scanner stops: backticks, a blank line, a block quote, or anything that can start a call.
_POINT_OF_INTEREST = lazy_compile(
    r"(?P<ticks>`++|~{3,}+)|(?P<blank>\n[ \t\r]*+(?=\n))|(?P<quote>^[ \t]*+>)"
    rf"|{_OPENER}|<function[= ]|<(?:\w{{1,20}}:)?invoke |(?:\[\s*+)?\{{\s*+\"",
    re.MULTILINE,
)
_FENCE = lazy_compile(r"(`{3,}+|~{3,}+)[ \t]*+(?:json[c5l]?|xml|tool\w{0,10}|function\w{0,10})?\s*+", re.I)
_NAME_BEFORE_JSON = lazy_compile(r"([\w.:-]{1,100}+)\s*+(?:\[ARGS\]|<[|｜][\w▁]{1,40}[|｜]>|json|\s)*+(?=\{)")
_BROKEN_NAME = lazy_compile(r"""\[?\s*+\{\s*+["']?name["']?\s*+:\s*+["']([\w.-]{1,100})["']""")
# The XML form: <function=name><parameter=key>value</parameter></function>, or the same with <invoke>.
_ATTRIBUTE = r"""(?:=| name=)["']?([\w.:-]{1,100})["']?\s*+>"""
_FUNCTION = lazy_compile(rf"<(?:\w{{1,20}}:)?(?:function|invoke){_ATTRIBUTE}\s*+")
_FUNCTION_END = lazy_compile(rf"\s*+(?:</(?:\w{{1,20}}:)?(?:function|invoke)>|(?=</{_WRAPPER})|\Z)")
_PARAMETER = lazy_compile(rf"<(?:\w{{1,20}}:)?parameter{_ATTRIBUTE}")
_PARAMETER_END = lazy_compile(
    rf"</(?:\w{{1,20}}:)?parameter>\s*+(?=<(?:\w{{1,20}}:)?parameter[= ]|{_FUNCTION_END.pattern})"
)
# Some models go on after a call and make up its result.
_INVENTED_RESULT = lazy_compile(r"\s*+<(?:tool_response|tool_result|function_results)>")
_NAME_KEYS = ("name", "tool", "tool_name", "function")
_ARGUMENT_KEYS = ("arguments", "parameters", "args", "input", "tool_input")

# These words, anywhere in the prose, show that the reply explains calls rather than makes them.
_ILLUSTRATING = lazy_compile(
    r"(?<![\w/.-])(?:examples?|samples?)\b(?![./_-]\w|/| (?:file|folder|director|data))"
    r"|\be\.g\.|\bfor instance|\billustrat|\bdemonstrat|\bhypothetic|\bsuppose\b|\bimagine\b|\bpretend"
    r"|\blike (?:this|so|the following)\b|\blike:|\b(?:format|syntax|shape) (?:is|for|of)\b"
    r"|\b(?:this|following|call) (?:format|syntax)\b|\bshow (?:you )?(?:how|what)\b"
    r"|\b(?:here|this|that)(?: is|'s) (?:how|what)\b"
    r"|\b(?:won't|will not|do not|don't|never|not going to|without) (?:actually )?(?:run|execut|call)",
    re.IGNORECASE,
)
# These words, next to a call, show that the model describes it, offers it or quotes someone else.
_DISTANCING = lazy_compile(
    r"\b(?:would|might|could(?! not)|i'd|you(?:'d|'ll| can| may| should| need| must| will)|such as|above"
    r"|(?:if|once|when|after|until) you|let me know|approv\w+|explain|describe|quot\w+|paste|verbatim)\b"
    r"|\b(?:says|said|reads|contains|wrote|sent|emits|emitted)(?: this| the following)?\W*$|\?$|^>",
    re.IGNORECASE,
)
# These words, just before a call, show that the model is about to act.
_ACTING = lazy_compile(
    r"\b(?:i'll|i will|let me|let's|let us|i(?: need| have| want|'m going| am going) to|i should|i must"
    r"|i(?:'m| am) (?:now )?\w+ing)\b(?! not\b| never\b)"
    r"|^(?:(?:ok|okay|sure|now|first|next|then)\W+)*(?:(?:read|runn|call|check|list|search|writ|edit|creat"
    r"|look|open|execut|updat|fix)ing\b(?!.*\b(?:is|are|takes|needs|requires|uses|works)\b))"
    r"|^(?:\W*(?:ok|okay|sure|certainly|of course|on it|one moment|now|next|then|and)\b)+\W*$",
    re.IGNORECASE,
)


class _CallSpan(NamedTuple):
    """The calls that were found in `text[start:end]`."""

    start: int
    end: int
    calls: tuple[ToolCall, ...]
    # Whether they are in a chat template's own markup, outside any code fence.
    tagged: bool


class _TooManyAttempts(Exception):
    """The text has too many things that look like calls, so none of them is run."""


def parse_text_calls(text: str, tools: Sequence[ToolSpec]) -> tuple[str, tuple[ToolCall, ...]]:
    """Split a reply's text into its prose and the calls to run. With no calls, the text is unchanged."""
    try:
        spans = _TextCallScanner(text, tools).scan()
    except _TooManyAttempts:
        return text, ()
    ends = [0, *(span.end for span in spans)]
    starts = [*(span.start for span in spans), len(text)]
    # The prose before, between and after the calls.
    gaps = [_STRAY_TOKEN.sub("", text[end:start]) for end, start in zip(ends, starts, strict=True)]
    if spans and spans[-1].tagged and _INVENTED_RESULT.match(gaps[-1]):
        gaps[-1] = ""
    if not spans or not _are_meant_to_run(spans, [gap.replace("’", "'") for gap in gaps]):
        return text, ()
    offered = {tool.name for tool in tools}
    calls: list[ToolCall] = []
    prose = [gaps[0]]
    for span, gap in zip(spans, gaps[1:], strict=True):
        if all(call.name in offered for call in span.calls):
            calls += span.calls
        else:
            prose.append(text[span.start : span.end])
        prose.append(gap)
    if not calls:
        return text, ()
    return "\n\n".join(part.strip() for part in prose if part.strip()), tuple(calls)


def _are_meant_to_run(spans: Sequence[_CallSpan], gaps: Sequence[str]) -> bool:
    """Whether the prose before, between and after the calls shows that the model is making them."""
    if any(_ILLUSTRATING.search(gap) for gap in gaps):
        return False
    is_announced = True
    for span, gap in zip(spans, gaps, strict=False):
        sentence = re.split(r"(?<=[.!?])\s+|\n", gap.strip()[-_MAX_SENTENCE_CHARS:])[-1].strip()
        if not sentence:
            continue
        is_announced = bool(_ACTING.search(sentence))
        # A template's tags may follow any finished sentence. After a colon or an unfinished sentence, the
        # model is only showing them.
        follows_full_sentence = span.tagged and sentence[-1] in ".!。！"
        if _DISTANCING.search(sentence) or not (is_announced or follows_full_sentence):
            return False
    after = gaps[-1].strip()
    if not after:
        return True
    is_on_new_line = gaps[-1].lstrip(" \t\r").startswith("\n")
    explains_call = re.match(r"(?i)(?:this|that|these|it|which|where|here|the)\b|\W", after)
    if explains_call or _DISTANCING.search(after):
        return False
    return spans[-1].tagged and is_announced and is_on_new_line


class _TextCallScanner:
    """Finds text that is shaped like a tool call, outside inline code, quotes and other code blocks."""

    def __init__(self, text: str, tools: Sequence[ToolSpec]) -> None:
        self._text = text
        self._tools = {tool.name: tool for tool in tools}
        self._attempts = 0

    def scan(self) -> list[_CallSpan]:
        spans: list[_CallSpan] = []
        position = 0
        # The backticks or the ">" that opened the quotation which the scan is inside, if any.
        open_quote = ""
        while match := _POINT_OF_INTEREST.search(self._text, position):
            position = match.end()
            ticks = match["ticks"] or ""
            if match["blank"]:
                open_quote = ""
            elif match["quote"]:
                open_quote = ">"
            elif len(ticks) >= 3:
                if not open_quote and (span := self._read_fenced(match.start())):
                    spans.append(span)
                    position = span.end
                else:
                    position = self._end_of_fence(ticks, position)
            elif ticks:
                if open_quote == ticks:
                    open_quote = ""
                elif not open_quote:
                    open_quote = ticks
            elif not open_quote:
                span = self._read_unfenced(match.start())
                if span.calls:
                    spans.append(span)
                position = max(position, span.end)
        return spans

    def _end_of_fence(self, fence: str, position: int) -> int:
        """Where the code block that `fence` opened ends. An unclosed block runs to the end of the text."""
        char = fence[0]
        closer = re.compile(rf"{char}(?<!{char}{{2}}){char}{{{len(fence) - 1},}}+\s*?$", re.MULTILINE)
        match = closer.search(self._text, position)
        return match.end() if match else len(self._text)

    def _read_fenced(self, start: int) -> _CallSpan | None:
        """Read a code block that holds only calls. Return None if it holds anything else."""
        if not (fence := _FENCE.match(self._text, start)):
            return None
        position = fence.end()
        calls: list[ToolCall] = []
        while self._text.startswith(("{", "[", "<"), position):
            span = self._read_unfenced(position)
            if not span.calls:
                return None
            calls += span.calls
            position = _skip(re.compile(r"\s*"), self._text, span.end)
        if not calls or not (position == len(self._text) or self._text.startswith(fence[1], position)):
            return None
        # When one block follows another directly, the same backticks may close the first and open the second.
        if not self._text.startswith(f"{fence[1]}json", position):
            position = min(len(self._text), position + len(fence[1]))
        return _CallSpan(start, position, tuple(calls), tagged=False)

    def _read_unfenced(self, start: int) -> _CallSpan:
        """Read calls in any known form at `start`. If there are none, the span only says how far to skip."""
        self._attempts += 1
        if self._attempts > _MAX_ATTEMPTS:
            raise _TooManyAttempts
        text = self._text
        position = _skip(_OPENERS, text, start)
        tagged = position > start
        calls: tuple[ToolCall, ...] = ()
        if function := _FUNCTION.match(text, position):
            calls, end = self._read_xml(function)
            tagged = True
        elif tagged and (fenced := self._read_fenced(position)):
            calls = fenced.calls
            end = fenced.end
        elif tagged and (named := _NAME_BEFORE_JSON.match(text, position)):
            value, end = _decode(text, named.end())
            calls = () if value is None else (self._make_call(named[1], value, tagged),)
        else:
            value, end = _decode(text, position)
            if value is not None:
                calls = self._calls_from_json(value, tagged)
            elif tagged and (broken := _BROKEN_NAME.match(text, position)):
                calls, end = self._read_malformed(broken[1], position)
        return _CallSpan(start, _skip(_CLOSERS, text, end) if calls else end, calls, tagged)

    def _calls_from_json(self, value: Any, tagged: bool) -> tuple[ToolCall, ...]:
        """The calls that a JSON value describes. There are none unless every item in it is a call."""
        if isinstance(value, dict) and value.keys() == {"tool_calls"}:
            value = value["tool_calls"]
        calls = []
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, dict) and isinstance(item.get("function"), dict):
                item = item["function"]
            if not isinstance(item, dict):
                return ()
            name = next((item[key] for key in _NAME_KEYS if key in item), None)
            rest = {key: item[key] for key in item if key not in (*_NAME_KEYS, "id", "type")}
            # An object with keys besides a name and arguments is only data about a call, such as a tool's
            # definition or a log record. It still counts as a call inside a chat template's tags.
            nested = len(rest) == 1 and next(iter(rest)) in _ARGUMENT_KEYS
            arguments = next(iter(rest.values())) if nested else rest
            is_schema = isinstance(arguments, dict) and {"type", "properties"} <= arguments.keys()
            if not isinstance(name, str) or is_schema or not (nested or tagged):
                return ()
            calls.append(self._make_call(name, arguments, tagged))
        return tuple(calls)

    def _read_xml(self, function: re.Match[str]) -> tuple[tuple[ToolCall, ...], int]:
        """Read a call in the XML form. Return it, if it is one, and where it ends."""
        text = self._text
        position = function.end()
        call = self._make_call(function[1], {}, tagged=True)
        schemas = self._tools[call.name].parameters.get("properties", {}) if call.name in self._tools else {}
        arguments: Any = {}
        if text.startswith("{", position):
            arguments, position = _decode(text, position)
        else:
            while opener := _PARAMETER.match(text, position):
                end = _PARAMETER_END.search(text, position)
                if not end:
                    break
                value = text[opener.end() : end.start()]
                # This parameter has no closing tag, so its value includes the next parameter.
                if value.count("<parameter") > value.count("</parameter"):
                    break
                arguments[opener[1]] = _parse_xml_value(value, schemas.get(opener[1]))
                position = end.end()
        if arguments is None or not (closed := _FUNCTION_END.match(text, position)):
            began = text.startswith("{", function.end()) or _PARAMETER.match(text, function.end())
            return self._read_malformed(function[1], function.end()) if began else ((), position)
        return (replace(call, arguments=arguments),), closed.end()

    def _read_malformed(self, name: str, start: int) -> tuple[tuple[ToolCall, ...], int]:
        """Read a call whose arguments can't be parsed. It won't run, but the model will be told why."""
        closer = re.compile(rf"</(?:function>|invoke>|{_WRAPPER})|\Z").search(self._text, start)
        assert closer
        call = self._make_call(name, {}, tagged=True)
        return (replace(call, malformed=self._text[start : closer.start()]),), closer.end()

    def _make_call(self, name: str, arguments: Any, tagged: bool) -> ToolCall:
        # Untagged JSON that names "search" or "run" may be about another program, so aliases don't count.
        name = resolve_tool_name(name, list(self._tools), guess=tagged) or name
        call = ToolCall(f"call_{uuid.uuid4().hex[:24]}", name)
        if isinstance(arguments, str) and (whole := _decode_whole(arguments.strip() or "{}")) is not None:
            arguments = whole
        if arguments is None or isinstance(arguments, dict):
            try:
                json.dumps(arguments, allow_nan=False)
            except ValueError:
                # Python reads NaN and 1e999, which JSON can neither store nor send.
                return replace(call, malformed=json.dumps(arguments))
            return replace(call, arguments=arguments or {})
        return replace(call, malformed=arguments if isinstance(arguments, str) else "[]")


def _skip(pattern: re.Pattern[str], text: str, position: int) -> int:
    """The position after `pattern`, if it matches at `position`."""
    match = pattern.match(text, position)
    return match.end() if match else position


def _decode(text: str, position: int) -> tuple[Any, int]:
    """The JSON value at `position`, or None, and where it ends. Raw line breaks in strings are accepted."""
    try:
        return json.JSONDecoder(strict=False).raw_decode(text, position)
    except json.JSONDecodeError as error:
        return None, max(position, error.pos)
    except (ValueError, RecursionError):
        return None, len(text)


def _decode_whole(text: str) -> Any:
    """The JSON value that is the whole of `text`, or None."""
    # Building a JSON error takes time in proportion to the text's length. So callers pass only the part to
    # decode, and never the whole reply.
    value, end = _decode(text, 0)
    return value if end == len(text) else None


def _parse_xml_value(text: str, schema: Any) -> Any:
    """A parameter's value. XML has only text, so the schema decides what type it is."""
    types = schema.get("type", "string") if isinstance(schema, Mapping) else "string"
    if "string" not in types:
        word = text.strip()
        if word.lower() in ("null", "none"):
            return None
        if word.lower() in ("true", "false"):
            word = word.lower()
        if (value := _decode_whole(word)) is not None:
            return value
    # Templates that put a value on its own lines add one line break at each end.
    if opening := re.match(r"\r?\n", text):
        return text[opening.end() :].removesuffix(opening[0])
    return text
