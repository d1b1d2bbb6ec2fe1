"""Whether a step's expectations hold, and whether their holding shows anything."""

import re
from collections.abc import Sequence
from functools import lru_cache

from otto.automation.driver import Observation
from otto.core.text import one_line
from otto.tools.exercise.plan import WalkStep

_HTTP_KINDS = ("api", "page", "served")
_HEALTH_CHECK = re.compile(r"(?i)(?:GET |HEAD )?/?(?:(?:api/)?(?:health\w*|ping|status|ready\w*|live\w*)/?)?")
_HELP_OR_VERSION = re.compile(r"(?:^|\s)(?:--help|-h|--version|-V|help|version)$")


def contains_text(text: str, wanted: str) -> bool:
    """Spacing doesn't matter, but a number must be whole: "Total: 1" is not in "Total: 10"."""
    wanted = _normalize_spacing(wanted)
    before = r"(?<!\d)(?<!\d\.)(?<!(?<!\w)-)" if wanted[:1].isdigit() else ""
    after = r"(?!\d|\.\d*[1-9])" if wanted[-1:].isdigit() else ""
    text = _normalize_spacing(text)
    return wanted in text and bool(re.search(before + re.escape(wanted) + after, text))


# Each line of an expectation is looked for in the same long text.
@lru_cache(maxsize=2)
def _normalize_spacing(text: str) -> str:
    return re.sub(r" ?([:,{}\[\]]) ?", r"\1", " ".join(text.split()))


def code_name(kind: str) -> str:
    return "status" if kind in _HTTP_KINDS else "exit code"


def is_failure_code(kind: str, code: int | None) -> bool:
    return code is not None and (code >= 400 if kind in _HTTP_KINDS else code != 0)


def unmet_expectations(kind: str, step: WalkStep, observation: Observation) -> list[str]:
    found = [
        f"{quoted(text)} did not show" for text in step.expect if not contains_text(observation.text, text)
    ]
    found += [f"{quoted(text)} showed" for text in step.absent if contains_text(observation.text, text)]
    if step.code is None and is_failure_code(kind, observation.code):
        found.append(f"the {code_name(kind)} was {observation.code}; give `code` if that is meant")
    elif step.code is not None and observation.code != step.code:
        actual = (
            f"there was no {code_name(kind)}"
            if observation.code is None
            else f"the {code_name(kind)} was {observation.code}"
        )
        found.append(f"{actual}, where {step.code} was expected")
    return found


def classify_expectations(
    kind: str, step: WalkStep, before: Observation, typed: Sequence[str]
) -> tuple[list[str], list[str]]:
    """What held, in words: that which could have failed, and that which shows nothing.

    A command's output or a response is new each time, so nothing in it was there `before`.
    """
    evidence, inconclusive = [], []
    output_is_new = kind in ("cli", "api")
    for text in step.expect:
        if not output_is_new and contains_text(before.text, text):
            inconclusive.append(f"{quoted(text)} was there before")
        elif any(contains_text(sent, text) for sent in typed):
            inconclusive.append(f"{quoted(text)} only echoes the input")
        else:
            evidence.append(f"saw {quoted(text)}")
    for text in step.absent:
        if contains_text(before.text, text):
            evidence.append(f"{quoted(text)} is gone")
        else:
            inconclusive.append(f"{quoted(text)} was never there")
    if step.code is not None:
        code = f"{code_name(kind)} {step.code}"
        if output_is_new or before.code != step.code:
            evidence.append(code)
        else:
            inconclusive.append(f"{code}, as before")
    return evidence, inconclusive


def operates_program(step: WalkStep) -> bool:
    """Whether it does more than start the thing and see that it is up."""
    action = step.action
    if not action or action.do == "open":
        return False
    if action.do == "run":
        return bool(
            action.text or (not _HELP_OR_VERSION.search(action.on.strip()) and (action.on or step.expect))
        )
    if action.do == "request":
        return not _HEALTH_CHECK.fullmatch(action.on.strip()) or (
            action.on.endswith("/") and bool(step.expect)
        )
    return True


def quoted(text: str) -> str:
    return f'"{one_line(text, 80)}"'
