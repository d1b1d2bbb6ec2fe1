"""A walk as the model asked for it, checked before anything starts."""

import re
from dataclasses import dataclass

from otto.automation.driver import UiAction
from otto.core.errors import ToolError
from otto.core.messages import Json
from otto.core.text import one_line
from otto.tools.base import text_argument

MOST_STEPS = 50
MOST_WAIT = 120
WAIT = 8

_ONLY_VERB = {"cli": "run", "api": "request"}
_MOST_CHARS = 100_000
_MOST_LINES = 100


@dataclass(frozen=True)
class WalkStep:
    """One step of a walk. With no `move` it only looks."""

    move: UiAction | None
    expect: tuple[str, ...] = ()
    absent: tuple[str, ...] = ()
    code: int | None = None
    wait: float = WAIT

    @property
    def label(self) -> str:
        if not self.move:
            return "look"
        text = f'"{one_line(self.move.text, 80)}"' if self.move.text.strip() else ""
        return " ".join(filter(None, (self.move.do, one_line(self.move.on, 120), text)))


@dataclass(frozen=True)
class WalkPlan:
    kind: str
    target: str
    strides: tuple[WalkStep, ...]

    @property
    def is_url(self) -> bool:
        return bool(re.match(r"(?i)https?://", self.target))


def plan_of(arguments: Json) -> WalkPlan:
    kind, steps = arguments["kind"], arguments["steps"]
    target = text_argument(arguments, "target", allow_nul=False).strip()
    if not target:
        raise ToolError("`target` is empty. Give the command that starts it, or the page's path.")
    if not 0 < len(steps) <= MOST_STEPS:
        raise ToolError(f"A walk has 1 to {MOST_STEPS} steps, not {len(steps):,}.")
    return WalkPlan(kind, target, tuple(_stride(kind, step, n) for n, step in enumerate(steps, 1)))


def _stride(kind: str, step: Json, number: int) -> WalkStep:
    on, text, expect, absent = (
        text_argument(step, name, allow_nul=False) for name in ("on", "text", "expect", "absent")
    )
    if max(map(len, (on, text, expect, absent))) > _MOST_CHARS:
        raise ToolError(f"Step {number} has a text of over {_MOST_CHARS:,} characters. Put it in a file.")
    if max(len(_lines(expect)), len(_lines(absent))) > _MOST_LINES:
        raise ToolError(f"Step {number} expects over {_MOST_LINES} lines. Keep those that matter most.")
    only = _ONLY_VERB.get(kind)
    do = step.get("do") or only
    if only and do != only:
        raise ToolError(f"Step {number}: each step of kind `{kind}` is `{only}`, not `{do}`.")
    if not do and (on or text):
        raise ToolError(f"Step {number} has `on` or `text`, so it needs `do`.")
    # The target is open or running already.
    needless = (do == "open" and not on) or (do == "run" and not (only or on or text))
    move = UiAction(do, on, text) if do and not needless else None  # type: ignore[arg-type]
    wait = min(max(step.get("wait", WAIT), 0), MOST_WAIT)
    return WalkStep(move, _lines(expect), _lines(absent), step.get("code"), wait)


def _lines(text: str) -> tuple[str, ...]:
    return tuple(line.strip() for line in text.splitlines() if line.strip())
