"""Checks a step of a walk against what the model expected, and decides whether a match proves anything.

A step's expectations are texts that must show, texts that must not, and an exit code or HTTP status. A walk's
`kind` is the sort of program that it operates, such as "cli" or "api". An observation is what the program
shows at one moment.
"""

import re
from collections.abc import Sequence
from functools import lru_cache

from otto.automation.driver import UiObservation
from otto.core.text import one_line
from otto.tools.exercise.plan import WalkStep

_HTTP_KINDS = ("api", "page", "served")
_HEALTH_CHECK = re.compile(r"(?i)(?:GET |HEAD )?/?(?:(?:api/)?(?:health\w*|ping|status|ready\w*|live\w*)/?)?")
_HELP_OR_VERSION = re.compile(r"(?:^|\s)(?:--help|-h|--version|-V|help|version)$")


def contains_text(text: str, wanted: str) -> bool:
    """Whether `text` contains `wanted`, ignoring differences in spacing.

    A number must match in full, so "Total: 1" is not found in "Total: 10".
    """
    wanted = _normalize_spacing(wanted)
    before = r"(?<!\d)(?<!\d\.)(?<!(?<!\w)-)" if wanted[:1].isdigit() else ""
    after = r"(?!\d|\.\d*[1-9])" if wanted[-1:].isdigit() else ""
    text = _normalize_spacing(text)
    return wanted in text and bool(re.search(before + re.escape(wanted) + after, text))


# This is cached because every line of an expectation is looked for in the same long text.
@lru_cache(maxsize=2)
def _normalize_spacing(text: str) -> str:
    return re.sub(r" ?([:,{}\[\]]) ?", r"\1", " ".join(text.split()))


def code_name(kind: str) -> str:
    """The word for the number that a program answers with: "status" over HTTP, or else "exit code"."""
    return "status" if kind in _HTTP_KINDS else "exit code"


def is_failure_code(kind: str, code: int | None) -> bool:
    return code is not None and (code >= 400 if kind in _HTTP_KINDS else code != 0)


def unmet_expectations(kind: str, step: WalkStep, observation: UiObservation) -> list[str]:
    """A description of each expectation that the observation doesn't meet."""
    unmet = [
        f"{quoted(text)} did not show" for text in step.expect if not contains_text(observation.text, text)
    ]
    unmet += [f"{quoted(text)} showed" for text in step.absent if contains_text(observation.text, text)]
    if step.code is None and is_failure_code(kind, observation.code):
        unmet.append(f"the {code_name(kind)} was {observation.code}; give `code` if that is meant")
    elif step.code is not None and observation.code != step.code:
        actual = (
            f"there was no {code_name(kind)}"
            if observation.code is None
            else f"the {code_name(kind)} was {observation.code}"
        )
        unmet.append(f"{actual}, where {step.code} was expected")
    return unmet


def classify_expectations(
    kind: str, step: WalkStep, before: UiObservation, typed: Sequence[str]
) -> tuple[list[str], list[str]]:
    """Describe a step's expectations in two lists: the evidence, and the inconclusive ones.

    Meeting an expectation is evidence only if it could have failed. It proves nothing if the text was on
    screen `before` the action, or if it only repeats something that was `typed`. A command's output or an
    HTTP response is new at each step, so nothing in it counts as having been there before.
    """
    evidence = []
    inconclusive = []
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
    """Whether the step uses the program, as opposed to only starting it and seeing that it is up."""
    action = step.action
    if not action or action.do == "open":
        return False
    if action.do == "run":
        only_describes_itself = _HELP_OR_VERSION.search(action.on.strip())
        return bool(action.text or (not only_describes_itself and (action.on or step.expect)))
    if action.do == "request":
        checks_content_of_root = action.on.endswith("/") and bool(step.expect)
        return checks_content_of_root or not _HEALTH_CHECK.fullmatch(action.on.strip())
    return True


def quoted(text: str) -> str:
    return f'"{one_line(text, 80)}"'
