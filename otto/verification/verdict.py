"""The judge's verdict: the tool with which it is given, and reading it."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from otto.agent.structured_output import InvalidStructuredOutput
from otto.core.messages import Json
from otto.core.models import ToolSpec
from otto.core.steps import Step
from otto.core.text import one_line, plural
from otto.verification.numbered_steps import NumberedSteps

if TYPE_CHECKING:
    from otto.core.json_types import Met

MAX_CITED_STEPS = 20
MAX_NAMED_TESTS = 100

_MET_VALUES: Mapping[str, Met] = {
    "yes": "yes",
    "true": "yes",
    "no": "no",
    "false": "no",
    "blocked": "blocked",
}
_ITEM_SCHEMA: Json = {
    "type": "object",
    "properties": {
        "met": {"type": "string", "enum": ["yes", "no", "blocked"]},
        "steps": {"type": "array", "items": {"type": "integer"}},
        "tests": {"type": "array", "items": {"type": "string"}},
        "why": {"type": "string"},
    },
    "required": ["met", "steps", "why"],
}
VERDICT_TOOL = ToolSpec(
    "give_verdict",
    "Mark every criterion, in order.",
    {
        "type": "object",
        "properties": {
            "criteria": {"type": "array", "items": _ITEM_SCHEMA},
            "gave_up": {"type": "boolean", "description": "The answer admits that a part is not done"},
        },
        "required": ["criteria"],
    },
)


@dataclass(frozen=True, kw_only=True)
class VerdictItem:
    """What the judge says about one criterion."""

    met: Met
    why: str = ""
    # The steps that it cites, by number. A number stands for several steps if it is a subagent's.
    cited: Mapping[int, Sequence[Step]]
    # The tests that it says the criterion is about.
    tests: Sequence[str] = ()

    @property
    def steps(self) -> list[Step]:
        return [step for group in self.cited.values() for step in group]


class Verdict(NamedTuple):
    """An item for each criterion, and whether the answer admits that the task was not done."""

    items: list[VerdictItem]
    gave_up: bool = False


def parse_verdict(arguments: Json, criteria_count: int, steps: NumberedSteps) -> Verdict:
    """Read a `give_verdict` call. Raise `InvalidStructuredOutput` if it is malformed."""
    items = arguments.get("criteria")
    if not isinstance(items, list) or len(items) != criteria_count:
        raise InvalidStructuredOutput(
            f"`criteria` must have exactly {plural(criteria_count, 'item')}, in order"
        )
    return Verdict([_parse_item(item, steps) for item in items], arguments.get("gave_up") is True)


def _parse_item(item: object, steps: NumberedSteps) -> VerdictItem:
    met = _MET_VALUES.get(str(item.get("met")).strip().lower()) if isinstance(item, dict) else None
    if not isinstance(item, dict) or not met:
        raise InvalidStructuredOutput('each item needs `met`: "yes", "no" or "blocked"')
    names = (name.strip() for name in _as_list(item.get("tests")) if isinstance(name, str))
    return VerdictItem(
        met=met,
        why=one_line(str(item.get("why") or ""), 500),
        cited={number: steps.by_number[number] for number in _cited_numbers(item.get("steps"), steps)},
        tests=[name for name in names if name][:MAX_NAMED_TESTS],
    )


def _cited_numbers(value: object, steps: NumberedSteps) -> list[int]:
    """The step numbers in an item. Models also write 3 as "3" or 3.0."""
    numbers = []
    for item in _as_list(value):
        number = int(float(str(item))) if re.fullmatch(r"[0-9]{1,9}(?:\.0)?", str(item)) else None
        if number is None or number not in steps.by_number:
            valid = f"the steps are 1 to {max(steps.by_number)}" if steps.by_number else "there are none"
            raise InvalidStructuredOutput(f"it cites step {one_line(str(item), 20)}, but {valid}")
        numbers.append(number)
    return list(dict.fromkeys(numbers))[:MAX_CITED_STEPS]


def _as_list(value: object) -> list[object]:
    """Models also write one value without a list."""
    if value is None:
        return []
    return value if isinstance(value, list) else [value]
