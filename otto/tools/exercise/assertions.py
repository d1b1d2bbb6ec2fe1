"""Whether a step's expectations hold, and whether their holding shows anything."""

import re
from collections.abc import Sequence
from functools import lru_cache

from otto.automation.driver import Observation
from otto.core.text import one_line
from otto.tools.exercise.plan import WalkStep

_SPEAKS_HTTP = ("api", "page", "served")
_ONLY_ALIVE = re.compile(r"(?i)(?:GET |HEAD )?/?(?:(?:api/)?(?:health\w*|ping|status|ready\w*|live\w*)/?)?")
_ONLY_ABOUT = re.compile(r"(?:^|\s)(?:--help|-h|--version|-V|help|version)$")


def shows(text: str, wanted: str) -> bool:
    """Spacing doesn't matter, but a number must be whole: "Total: 1" is not in "Total: 10"."""
    wanted = _evened(wanted)
    before = r"(?<!\d)(?<!\d\.)(?<!(?<!\w)-)" if wanted[:1].isdigit() else ""
    after = r"(?!\d|\.\d*[1-9])" if wanted[-1:].isdigit() else ""
    text = _evened(text)
    return wanted in text and bool(re.search(before + re.escape(wanted) + after, text))


# Each line of an expectation is looked for in the same long text.
@lru_cache(maxsize=2)
def _evened(text: str) -> str:
    return re.sub(r" ?([:,{}\[\]]) ?", r"\1", " ".join(text.split()))


def code_name(kind: str) -> str:
    return "status" if kind in _SPEAKS_HTTP else "exit code"


def bad_code(kind: str, code: int | None) -> bool:
    return code is not None and (code >= 400 if kind in _SPEAKS_HTTP else code != 0)


def misses(kind: str, stride: WalkStep, sight: Observation) -> list[str]:
    found = [f"{quoted(text)} did not show" for text in stride.expect if not shows(sight.text, text)]
    found += [f"{quoted(text)} showed" for text in stride.absent if shows(sight.text, text)]
    if stride.code is None and bad_code(kind, sight.code):
        found.append(f"the {code_name(kind)} was {sight.code}; give `code` if that is meant")
    elif stride.code is not None and sight.code != stride.code:
        got = (
            f"there was no {code_name(kind)}"
            if sight.code is None
            else f"the {code_name(kind)} was {sight.code}"
        )
        found.append(f"{got}, where {stride.code} was expected")
    return found


def weigh(
    kind: str, stride: WalkStep, before: Observation, typed: Sequence[str]
) -> tuple[list[str], list[str]]:
    """What held, in words: that which could have failed, and that which shows nothing.

    A command's output or a response is new each time, so nothing in it was there `before`.
    """
    telling, idle = [], []
    fresh = kind in ("cli", "api")
    for text in stride.expect:
        if not fresh and shows(before.text, text):
            idle.append(f"{quoted(text)} was there before")
        elif any(shows(sent, text) for sent in typed):
            idle.append(f"{quoted(text)} only echoes the input")
        else:
            telling.append(f"saw {quoted(text)}")
    for text in stride.absent:
        if shows(before.text, text):
            telling.append(f"{quoted(text)} is gone")
        else:
            idle.append(f"{quoted(text)} was never there")
    if stride.code is not None:
        code = f"{code_name(kind)} {stride.code}"
        if fresh or before.code != stride.code:
            telling.append(code)
        else:
            idle.append(f"{code}, as before")
    return telling, idle


def operates(stride: WalkStep) -> bool:
    """Whether it does more than start the thing and see that it is up."""
    move = stride.move
    if not move or move.do == "open":
        return False
    if move.do == "run":
        return bool(move.text or (not _ONLY_ABOUT.search(move.on.strip()) and (move.on or stride.expect)))
    if move.do == "request":
        return not _ONLY_ALIVE.fullmatch(move.on.strip()) or (move.on.endswith("/") and bool(stride.expect))
    return True


def quoted(text: str) -> str:
    return f'"{one_line(text, 80)}"'
