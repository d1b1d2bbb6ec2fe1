"""What a host asks for, in the core's terms. The library and the WebSocket server share it."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from otto.core.errors import ConfigError
from otto.core.gates import ApprovalDecision
from otto.core.messages import ModelRef
from otto.core.options import PERMISSIONS, Options
from otto.embed.configuration import PathLike, check_profile

if TYPE_CHECKING:
    from otto.core.tools import AgentTool
    from otto.phone.backend import PhoneBackend

REQUEST_TYPES = ("approval_request", "question_request")

_CHOICES: dict[str, Literal["once", "session", "always"]] = {
    "yes": "once",
    "once": "once",
    "session": "session",
    "always": "always",
}


def check_options(options: Options) -> None:
    check_profile(options.profile)
    if options.permissions not in (None, *PERMISSIONS):
        raise ConfigError(f"`permissions` must be one of: {', '.join(PERMISSIONS)}.")
    if any(limit is not None and not limit > 0 for limit in (options.max_calls, options.max_cost)):
        raise ConfigError("`max_calls` and `max_cost` must be above 0.")
    if options.checks and options.profile != "full":
        raise ConfigError('Checks are commands, so they need profile="full".')


def existing_folder(name: PathLike) -> Path:
    with suppress(OSError, ValueError, RuntimeError):
        if (folder := Path(name).expanduser().resolve()).is_dir():
            return folder
    raise ConfigError(f"{name} is not a folder. Make it, or name another.")


def parse_model(name: str | None) -> ModelRef | None:
    try:
        return None if name is None else ModelRef.parse(name)
    except ValueError as error:
        raise ConfigError(f"{error}.") from None


def tools_for_phone(phone: "PhoneBackend") -> "tuple[AgentTool, ...]":
    from otto.phone.tools import phone_tools

    return tuple(phone_tools(phone))


def parse_answer(kind: str, answer: str | bool, reason: str) -> ApprovalDecision | str:
    text = answer if isinstance(answer, str) else "yes" if answer is True else "no"
    if kind == "question_request":
        return text
    if choice := _CHOICES.get(text.strip().lower()):
        return ApprovalDecision(choice)
    return ApprovalDecision("no", reason or ("" if text.strip().lower() == "no" else text))
