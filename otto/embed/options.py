"""Checking and converting a host program's session options, and its answers to Otto's requests.

The WebSocket server uses this module too.
"""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from otto.core.errors import ConfigError
from otto.core.gates import ApprovalDecision
from otto.core.messages import ModelRef
from otto.core.options import PERMISSIONS, Options
from otto.embed.configuration import PathLike, check_profile

if TYPE_CHECKING:
    from otto.core.event_types import RequestEvent
    from otto.core.tools import AgentTool
    from otto.phone.backend import PhoneBackend

# The answers that approve a call, and how long each approval lasts.
_APPROVALS: dict[str, Literal["once", "session", "always"]] = {
    "yes": "once",
    "once": "once",
    "session": "session",
    "always": "always",
}


def check_options(options: Options) -> None:
    """Raise `ConfigError` for a value or a combination that can't be used."""
    check_profile(options.profile)
    if options.permissions not in (None, *PERMISSIONS):
        raise ConfigError(f"`permissions` must be one of: {', '.join(PERMISSIONS)}.")
    if any(limit is not None and not limit > 0 for limit in (options.max_calls, options.max_cost)):
        raise ConfigError("`max_calls` and `max_cost` must be above 0.")
    if options.checks and options.profile != "full":
        raise ConfigError('Checks are commands, so they need profile="full".')


def existing_folder(name: PathLike) -> Path:
    """The folder's absolute path, with links followed. Raise `ConfigError` if it is not a folder."""
    with suppress(OSError, ValueError, RuntimeError):
        if (folder := Path(name).expanduser().resolve()).is_dir():
            return folder
    raise ConfigError(f"{name} is not a folder. Make it, or name another.")


def parse_model(name: str | None) -> ModelRef | None:
    try:
        return None if name is None else ModelRef.parse(name)
    except ValueError as error:
        raise ConfigError(f"{error}.") from None


def tools_for_phone(phone: PhoneBackend) -> tuple[AgentTool, ...]:
    """The tools with which the model operates `phone`.

    Their module is imported only here, so a session without a phone never loads it.
    """
    from otto.phone.tools import phone_tools

    return tuple(phone_tools(phone))


def parse_answer(request: RequestEvent, answer: str | bool, reason: str) -> ApprovalDecision | str:
    """Convert a host's answer to what the session expects: text for a question, or else a decision.

    For an approval request, any text that is not an approval is a refusal. If `reason` is empty, that text
    becomes the reason for the refusal, unless it is just "no".
    """
    if not isinstance(answer, str):
        answer = "yes" if answer is True else "no"
    if request["type"] == "question_request":
        return answer
    word = answer.strip().lower()
    if word in _APPROVALS:
        return ApprovalDecision(_APPROVALS[word])
    if word == "no":
        return ApprovalDecision("no", reason)
    return ApprovalDecision("no", reason or answer)
