"""Errors that people read. Each message names the cause and the fix."""

from enum import StrEnum
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from otto.core.models import Usage


class OttoError(Exception):
    """A failure to show as it is, with no traceback."""


class ConfigError(OttoError):
    """Bad usage or configuration."""


class StoreError(OttoError):
    """The session log can't be read or written."""


class ToolError(OttoError):
    """A call that can't be carried out. The model reads the message."""


class NeedsInput(OttoError):
    """The turn ends with this question, and the person's next message answers it."""


class Fault(StrEnum):
    """Why a request failed, in terms common to all vendors."""

    RATE_LIMIT = "rate_limit"
    SERVER = "server"
    UNREACHABLE = "unreachable"
    CUT = "cut"
    STALLED = "stalled"
    TLS = "tls"
    PROXY = "proxy"
    AUTH = "auth"
    CREDIT = "credit"
    QUOTA = "quota"
    WRONG_URL = "wrong_url"
    NO_MODEL = "no_model"
    RETIRED = "retired"
    OVERFLOW = "overflow"
    PARAMETER = "parameter"
    BAD_REQUEST = "bad_request"


TRANSIENT_FAULTS = frozenset({Fault.RATE_LIMIT, Fault.SERVER, Fault.UNREACHABLE, Fault.CUT, Fault.STALLED})


class ProviderError(OttoError):
    """A failed request.

    `cause` and `fix` are whole sentences. With `Fault.PARAMETER`, `parameter` is the name to add
    to `Request.omit` before trying again. `usage` is None unless a stream had begun.
    """

    def __init__(
        self,
        fault: Fault,
        cause: str,
        fix: str = "",
        *,
        retry_after: float | None = None,
        parameter: str | None = None,
    ) -> None:
        super().__init__(f"{cause} {fix}".strip())
        self.fault = fault
        self.cause = cause
        self.fix = fix
        self.retry_after = retry_after
        self.parameter = parameter
        self.usage: Usage | None = None
        self.transient = fault in TRANSIENT_FAULTS


class SessionBusy(ConfigError):
    """The session is open elsewhere. It can still be forked."""

    def __init__(self, session: str) -> None:
        super().__init__(
            f"Session {session[:8]} is open in another Otto. "
            f"Close it there, or go on in a copy: otto sessions --fork {session[:8]}"
        )
        self.session = session


class WorkspaceGone(ConfigError):
    def __init__(self, folder: str) -> None:
        super().__init__(f"This session's folder, {folder}, is gone. Name another with --workspace.")
        self.folder = folder


class NoModel(ConfigError):
    def __init__(self, problems: str = "") -> None:
        super().__init__(
            problems
            or "No model is set up. Run `otto setup`, or set ANTHROPIC_API_KEY, OPENAI_API_KEY or "
            "GEMINI_API_KEY. For a local server, set LOCAL_BASE_URL and pass -m local:MODEL."
        )
        self.problems = problems
