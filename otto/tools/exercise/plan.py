"""Parses the arguments of an `exercise` call into a `WalkPlan`, to find errors before the walk starts."""

import re
from dataclasses import dataclass

from otto.automation.driver import UiAction, Verb
from otto.core.errors import ToolError
from otto.core.messages import Json
from otto.core.text import one_line
from otto.tools.base import text_argument

MAX_STEPS = 50
MAX_WAIT_SECONDS = 120
DEFAULT_WAIT_SECONDS = 8

# These kinds of walk have only one possible action, so a step may leave out `do`.
_ONLY_VERB: dict[str, Verb] = {"cli": "run", "api": "request"}
# The limits for one text in a step, and for the lines in its `expect` or `absent`.
_MAX_CHARS = 100_000
_MAX_LINES = 100


@dataclass(frozen=True)
class WalkStep:
    """One step of a walk: an action, and what is expected after it."""

    # None if the step only checks what is there.
    action: UiAction | None
    # Lines of text that must show, and lines that must not.
    expect: tuple[str, ...] = ()
    absent: tuple[str, ...] = ()
    # The exit code or HTTP status to expect.
    code: int | None = None
    # How many seconds to wait for the expectations to be met.
    wait: float = DEFAULT_WAIT_SECONDS

    @property
    def label(self) -> str:
        """The step as the report names it, such as `type Name "Ada"`."""
        if not self.action:
            return "look"
        text = f'"{one_line(self.action.text, 80)}"' if self.action.text.strip() else ""
        return " ".join(filter(None, (self.action.do, one_line(self.action.on, 120), text)))


@dataclass(frozen=True)
class WalkPlan:
    """A whole walk. `target` is the command, page or app to start, and `kind` selects the driver."""

    kind: str
    target: str
    steps: tuple[WalkStep, ...]

    @property
    def is_url(self) -> bool:
        return bool(re.match(r"(?i)https?://", self.target))


def parse_plan(arguments: Json) -> WalkPlan:
    kind = arguments["kind"]
    step_arguments = arguments["steps"]
    target = text_argument(arguments, "target", allow_nul=False).strip()
    if not target:
        raise ToolError("`target` is empty. Give the command that starts it, or the page's path.")
    if not 0 < len(step_arguments) <= MAX_STEPS:
        raise ToolError(f"A walk has 1 to {MAX_STEPS} steps, not {len(step_arguments):,}.")
    return WalkPlan(
        kind, target, tuple(_parse_step(kind, step, number) for number, step in enumerate(step_arguments, 1))
    )


def _parse_step(kind: str, step: Json, number: int) -> WalkStep:
    on, text, expect, absent = (
        text_argument(step, name, allow_nul=False) for name in ("on", "text", "expect", "absent")
    )
    if max(map(len, (on, text, expect, absent))) > _MAX_CHARS:
        raise ToolError(f"Step {number} has a text of over {_MAX_CHARS:,} characters. Put it in a file.")
    if max(len(_nonblank_lines(expect)), len(_nonblank_lines(absent))) > _MAX_LINES:
        raise ToolError(f"Step {number} expects over {_MAX_LINES} lines. Keep those that matter most.")
    only_verb = _ONLY_VERB.get(kind)
    do = step.get("do") or only_verb
    if only_verb and do != only_verb:
        raise ToolError(f"Step {number}: each step of kind `{kind}` is `{only_verb}`, not `{do}`.")
    if not do and (on or text):
        raise ToolError(f"Step {number} has `on` or `text`, so it needs `do`.")
    # The target is already open or running, so a bare `open` or `run` has nothing to do.
    is_redundant = (do == "open" and not on) or (do == "run" and not (only_verb or on or text))
    action = UiAction(do, on, text) if do and not is_redundant else None
    wait = min(max(step.get("wait", DEFAULT_WAIT_SECONDS), 0), MAX_WAIT_SECONDS)
    return WalkStep(
        action,
        expect=_nonblank_lines(expect),
        absent=_nonblank_lines(absent),
        code=step.get("code"),
        wait=wait,
    )


def _nonblank_lines(text: str) -> tuple[str, ...]:
    return tuple(line.strip() for line in text.splitlines() if line.strip())
