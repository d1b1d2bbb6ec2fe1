"""Tool calls that a model wrote as text.

A missed call costs a turn, but a quoted example that runs can do harm. So a call runs only if the
words around it say that the model is acting, and any doubt leaves the whole reply as text.
"""

import json
import re
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from otto.agent.arguments import resolve_tool_name
from otto.core.lazy_regex import lazy_compile
from otto.core.messages import ToolCall
from otto.core.models import ToolSpec

# One attempt may read all of the text, so this bound is what keeps the time linear.
_MOST_ATTEMPTS = 100
_SENTENCE_LIMIT = 400

_WRAPPER = r"(?:\w{1,20}:)?(?:tool_calls?|function_calls?|tool_use)>"
_OPENER = (
    rf"<{_WRAPPER}|\[TOOL_CALLS\]|<[|｜](?:python_tag|tool[_▁]call(?:[_▁](?:begin|start))?)[|｜]>"
    r"|<\|channel\|>\w{1,20} to="
)
_TEMPLATE_TOKEN = (
    rf"<[|｜][\w▁]{{1,40}}[|｜]>(?:assistant\b)?|</{_WRAPPER}|</s>|<end_of_turn>|\[/TOOL_CALLS\]"
)
_DEBRIS = lazy_compile(rf"(?<!`)(?:{_TEMPLATE_TOKEN})")
_CLOSERS = lazy_compile(rf"(?:\s*+(?:[,;}}]|(?!{_OPENER})(?:{_TEMPLATE_TOKEN})))*+")
_OPENERS = lazy_compile(rf"(?:\s*+(?:{_OPENER}))*+\s*+")
_LANDMARK = lazy_compile(
    r"(?P<ticks>`++|~{3,}+)|(?P<blank>\n[ \t\r]*+(?=\n))|(?P<quote>^[ \t]*+>)"
    rf"|{_OPENER}|<function[= ]|<(?:\w{{1,20}}:)?invoke |(?:\[\s*+)?\{{\s*+\"",
    re.MULTILINE,
)
_FENCE = lazy_compile(r"(`{3,}+|~{3,}+)[ \t]*+(?:json[c5l]?|xml|tool\w{0,10}|function\w{0,10})?\s*+", re.I)
_NAMED = lazy_compile(r"([\w.:-]{1,100}+)\s*+(?:\[ARGS\]|<[|｜][\w▁]{1,40}[|｜]>|json|\s)*+(?=\{)")
_BROKEN_NAME = lazy_compile(r"""\[?\s*+\{\s*+["']?name["']?\s*+:\s*+["']([\w.-]{1,100})["']""")
_ATTRIBUTE = r"""(?:=| name=)["']?([\w.:-]{1,100})["']?\s*+>"""
_FUNCTION = lazy_compile(rf"<(?:\w{{1,20}}:)?(?:function|invoke){_ATTRIBUTE}\s*+")
_FUNCTION_END = lazy_compile(rf"\s*+(?:</(?:\w{{1,20}}:)?(?:function|invoke)>|(?=</{_WRAPPER})|\Z)")
_PARAMETER = lazy_compile(rf"<(?:\w{{1,20}}:)?parameter{_ATTRIBUTE}")
_PARAMETER_END = lazy_compile(
    rf"</(?:\w{{1,20}}:)?parameter>\s*+(?=<(?:\w{{1,20}}:)?parameter[= ]|{_FUNCTION_END.pattern})"
)
_INVENTED_RESULT = lazy_compile(r"\s*+<(?:tool_response|tool_result|function_results)>")
_NAME_KEYS = ("name", "tool", "tool_name", "function")
_ARGUMENT_KEYS = ("arguments", "parameters", "args", "input", "tool_input")

# Anywhere in the prose, these make it a reply about calls.
_ILLUSTRATING = lazy_compile(
    r"(?<![\w/.-])(?:examples?|samples?)\b(?![./_-]\w|/| (?:file|folder|director|data))"
    r"|\be\.g\.|\bfor instance|\billustrat|\bdemonstrat|\bhypothetic|\bsuppose\b|\bimagine\b|\bpretend"
    r"|\blike (?:this|so|the following)\b|\blike:|\b(?:format|syntax|shape) (?:is|for|of)\b"
    r"|\b(?:this|following|call) (?:format|syntax)\b|\bshow (?:you )?(?:how|what)\b"
    r"|\b(?:here|this|that)(?: is|'s) (?:how|what)\b"
    r"|\b(?:won't|will not|do not|don't|never|not going to|without) (?:actually )?(?:run|execut|call)",
    re.IGNORECASE,
)
# Next to a call, these describe it, offer it or attribute it to someone else.
_DISTANCING = lazy_compile(
    r"\b(?:would|might|could(?! not)|i'd|you(?:'d|'ll| can| may| should| need| must| will)|such as|above"
    r"|(?:if|once|when|after|until) you|let me know|approv\w+|explain|describe|quot\w+|paste|verbatim)\b"
    r"|\b(?:says|said|reads|contains|wrote|sent|emits|emitted)(?: this| the following)?\W*$|\?$|^>",
    re.IGNORECASE,
)
_ACTING = lazy_compile(
    r"\b(?:i'll|i will|let me|let's|let us|i(?: need| have| want|'m going| am going) to|i should|i must"
    r"|i(?:'m| am) (?:now )?\w+ing)\b(?! not\b| never\b)"
    r"|^(?:(?:ok|okay|sure|now|first|next|then)\W+)*(?:(?:read|runn|call|check|list|search|writ|edit|creat"
    r"|look|open|execut|updat|fix)ing\b(?!.*\b(?:is|are|takes|needs|requires|uses|works)\b))"
    r"|^(?:\W*(?:ok|okay|sure|certainly|of course|on it|one moment|now|next|then|and)\b)+\W*$",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class _Written:
    """Calls in `text[start:end]`. They are `tagged` if in a template's own markup, outside any fence."""

    start: int
    end: int
    calls: tuple[ToolCall, ...]
    tagged: bool


class _TooMany(Exception):
    pass


def parse_text_calls(text: str, tools: Sequence[ToolSpec]) -> tuple[str, tuple[ToolCall, ...]]:
    """The prose that remains and the calls to run, or `text` unchanged and none."""
    try:
        found = _Scanner(text, tools).scan()
    except _TooMany:
        return text, ()
    ends = [0, *(written.end for written in found)]
    starts = [*(written.start for written in found), len(text)]
    gaps = [_DEBRIS.sub("", text[end:start]) for end, start in zip(ends, starts, strict=True)]
    if found and found[-1].tagged and _INVENTED_RESULT.match(gaps[-1]):
        gaps[-1] = ""
    if not found or not _meant(found, [gap.replace("’", "'") for gap in gaps]):
        return text, ()
    offered = {tool.name for tool in tools}
    calls: list[ToolCall] = []
    prose = [gaps[0]]
    for written, gap in zip(found, gaps[1:], strict=True):
        if all(call.name in offered for call in written.calls):
            calls += written.calls
        else:
            prose.append(text[written.start : written.end])
        prose.append(gap)
    return ("\n\n".join(filter(None, map(str.strip, prose))), tuple(calls)) if calls else (text, ())


def _meant(found: Sequence[_Written], gaps: Sequence[str]) -> bool:
    """Whether the prose before, between and after the calls is that of a model making them."""
    if any(_ILLUSTRATING.search(gap) for gap in gaps):
        return False
    announced = True
    for written, gap in zip(found, gaps, strict=False):
        if lead := re.split(r"(?<=[.!?])\s+|\n", gap.strip()[-_SENTENCE_LIMIT:])[-1].strip():
            announced = bool(_ACTING.search(lead))
            # A template's tags may follow any finished sentence. A colon or an open sentence presents them.
            if _DISTANCING.search(lead) or not (announced or (written.tagged and lead[-1] in ".!。！")):
                return False
    if not (after := gaps[-1].strip()):
        return True
    apart = gaps[-1].lstrip(" \t\r").startswith("\n")
    explains = re.match(r"(?i)(?:this|that|these|it|which|where|here|the)\b|\W", after)
    return found[-1].tagged and announced and apart and not explains and not _DISTANCING.search(after)


class _Scanner:
    """Finds what is shaped like a call, outside inline code, block quotes and fences of other things."""

    def __init__(self, text: str, tools: Sequence[ToolSpec]) -> None:
        self._text = text
        self._tools = {tool.name: tool for tool in tools}
        self._attempts = 0

    def scan(self) -> list[_Written]:
        found: list[_Written] = []
        at, quoting = 0, ""
        while mark := _LANDMARK.search(self._text, at):
            at = mark.end()
            if mark["blank"]:
                quoting = ""
            elif mark["quote"]:
                quoting = ">"
            elif len(mark["ticks"] or "") >= 3 and not quoting and (fenced := self._fenced(mark.start())):
                found.append(fenced)
                at = fenced.end
            elif len(ticks := mark["ticks"] or "") >= 3:
                closer = re.compile(
                    rf"{ticks[0]}(?<!{ticks[0]}{{2}}){ticks[0]}{{{len(ticks) - 1},}}+\s*?$", re.M
                )
                at = end.end() if (end := closer.search(self._text, at)) else len(self._text)
            elif ticks:
                quoting = "" if quoting == ticks else quoting or ticks
            elif not quoting:
                written = self._unfenced(mark.start())
                found += [written] if written.calls else []
                at = max(at, written.end)
        return found

    def _fenced(self, start: int) -> _Written | None:
        if not (fence := _FENCE.match(self._text, start)):
            return None
        at = fence.end()
        calls: list[ToolCall] = []
        while self._text.startswith(("{", "[", "<"), at):
            if not (written := self._unfenced(at)).calls:
                return None
            calls += written.calls
            at = _skip(re.compile(r"\s*"), self._text, written.end)
        if not calls or not (at == len(self._text) or self._text.startswith(fence[1], at)):
            return None
        # Glued fences may share one run of backticks.
        if not self._text.startswith(f"{fence[1]}json", at):
            at = min(len(self._text), at + len(fence[1]))
        return _Written(start, at, tuple(calls), tagged=False)

    def _unfenced(self, start: int) -> _Written:
        self._attempts += 1
        if self._attempts > _MOST_ATTEMPTS:
            raise _TooMany
        text = self._text
        at = _skip(_OPENERS, text, start)
        tagged = at > start
        calls: tuple[ToolCall, ...] = ()
        if function := _FUNCTION.match(text, at):
            (calls, end), tagged = self._xml(function), True
        elif tagged and (fenced := self._fenced(at)):
            calls, end = fenced.calls, fenced.end
        elif tagged and (named := _NAMED.match(text, at)):
            value, end = _decode(text, named.end())
            calls = () if value is None else (self._call(named[1], value, tagged),)
        else:
            value, end = _decode(text, at)
            if value is not None:
                calls = self._from_json(value, tagged)
            elif tagged and (broken := _BROKEN_NAME.match(text, at)):
                calls, end = self._broken(broken[1], at)
        return _Written(start, _skip(_CLOSERS, text, end) if calls else end, calls, tagged)

    def _from_json(self, value: Any, tagged: bool) -> tuple[ToolCall, ...]:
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
            # Any other key makes it data about a call, such as a tool's definition or a log record.
            nested = len(rest) == 1 and next(iter(rest)) in _ARGUMENT_KEYS
            arguments = next(iter(rest.values())) if nested else rest
            is_schema = isinstance(arguments, dict) and {"type", "properties"} <= arguments.keys()
            if not isinstance(name, str) or is_schema or not (nested or tagged):
                return ()
            calls.append(self._call(name, arguments, tagged))
        return tuple(calls)

    def _xml(self, function: re.Match[str]) -> tuple[tuple[ToolCall, ...], int]:
        text, at = self._text, function.end()
        call = self._call(function[1], {}, tagged=True)
        schemas = self._tools[call.name].parameters.get("properties", {}) if call.name in self._tools else {}
        arguments: Any = {}
        if text.startswith("{", at):
            arguments, at = _decode(text, at)
        else:
            while (opener := _PARAMETER.match(text, at)) and (end := _PARAMETER_END.search(text, at)):
                written = text[opener.end() : end.start()]
                # An unclosed parameter has swallowed the next one.
                if written.count("<parameter") > written.count("</parameter"):
                    break
                arguments[opener[1]] = _typed(written, schemas.get(opener[1]))
                at = end.end()
        if arguments is None or not (closed := _FUNCTION_END.match(text, at)):
            began = text.startswith("{", function.end()) or _PARAMETER.match(text, function.end())
            return self._broken(function[1], function.end()) if began else ((), at)
        return (replace(call, arguments=arguments),), closed.end()

    def _broken(self, name: str, start: int) -> tuple[tuple[ToolCall, ...], int]:
        """A call that can't run, so that the model is told why."""
        closer = re.compile(rf"</(?:function>|invoke>|{_WRAPPER})|\Z").search(self._text, start)
        assert closer
        call = self._call(name, {}, tagged=True)
        return (replace(call, malformed=self._text[start : closer.start()]),), closer.end()

    def _call(self, name: str, arguments: Any, tagged: bool) -> ToolCall:
        # Untagged JSON that names "search" or "run" is as likely to be about another program.
        name = resolve_tool_name(name, list(self._tools), guess=tagged) or name
        call = ToolCall(f"call_{uuid.uuid4().hex[:24]}", name)
        if isinstance(arguments, str) and (whole := _whole(arguments.strip() or "{}")) is not None:
            arguments = whole
        if arguments is None or isinstance(arguments, dict):
            try:
                json.dumps(arguments, allow_nan=False)
            except ValueError:
                # Python reads NaN and 1e999, which JSON can neither store nor send.
                return replace(call, malformed=json.dumps(arguments))
            return replace(call, arguments=arguments or {})
        return replace(call, malformed=arguments if isinstance(arguments, str) else "[]")


def _skip(pattern: re.Pattern[str], text: str, at: int) -> int:
    return found.end() if (found := pattern.match(text, at)) else at


def _decode(text: str, at: int) -> tuple[Any, int]:
    """The JSON value at `at` and its end, or None. Weak models leave raw line breaks in strings."""
    try:
        return json.JSONDecoder(strict=False).raw_decode(text, at)
    except json.JSONDecodeError as error:
        return None, max(at, error.pos)
    except (ValueError, RecursionError):
        return None, len(text)


def _whole(text: str) -> Any:
    # An error costs time in proportion to the text, so this must be a slice, never the whole reply.
    value, end = _decode(text, 0)
    return value if end == len(text) else None


def _typed(written: str, schema: Any) -> Any:
    """XML has only text, so the schema says what a parameter is."""
    kinds = schema.get("type", "string") if isinstance(schema, Mapping) else "string"
    if "string" not in kinds:
        word = written.strip()
        if word.lower() in ("null", "none"):
            return None
        if (value := _whole(word.lower() if word.lower() in ("true", "false") else word)) is not None:
            return value
    # Templates that put a value on its own lines add one line break at each end.
    if opening := re.match(r"\r?\n", written):
        return written[opening.end() :].removesuffix(opening[0])
    return written
