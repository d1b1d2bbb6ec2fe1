"""The errors that Otto shows to the user. Each message names the cause and the fix."""

from enum import StrEnum
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from otto.core.models import Usage


class OttoError(Exception):
    """A failure whose message is shown as it is, with no traceback."""


class ConfigError(OttoError):
    """Bad usage or configuration."""


class StoreError(OttoError):
    """The session log can't be read or written."""


class ToolError(OttoError):
    """A tool call that can't be carried out. The model reads the message."""


class NeedsInput(OttoError):
    """A question for the user. It ends the turn, and the user's next message answers it."""


class Fault(StrEnum):
    """Why a request failed, in terms common to all vendors."""

    RATE_LIMIT = "rate_limit"
    SERVER = "server"
    UNREACHABLE = "unreachable"
    # The reply's stream ended before the reply did.
    CUT = "cut"
    # Nothing arrived for too long.
    STALLED = "stalled"
    TLS = "tls"
    PROXY = "proxy"
    AUTH = "auth"
    CREDIT = "credit"
    QUOTA = "quota"
    WRONG_URL = "wrong_url"
    NO_MODEL = "no_model"
    RETIRED = "retired"
    # The request is larger than the model's context window.
    OVERFLOW = "overflow"
    # The model refused an optional parameter of the request.
    PARAMETER = "parameter"
    BAD_REQUEST = "bad_request"


# The same request may succeed if it is tried again.
TRANSIENT_FAULTS = frozenset({Fault.RATE_LIMIT, Fault.SERVER, Fault.UNREACHABLE, Fault.CUT, Fault.STALLED})


class ProviderError(OttoError):
    """A failed request to a model.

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
            f"Close it there, or make a copy in a terminal: otto sessions --fork {session[:8]}"
        )
        self.session = session


class WorkspaceGone(ConfigError):
    """A resumed session's folder no longer exists."""

    def __init__(self, folder: str) -> None:
        super().__init__(
            f"This session's folder, {folder}, is gone. "
            "Choose another with /workspace in the chat, or with --workspace."
        )
        self.folder = folder


class NoModel(ConfigError):
    """No model can be used. `problems` says what is wrong with the endpoints, if any are set up."""

    def __init__(self, problems: str = "") -> None:
        super().__init__(
            problems
            or "No model is set up. Run `otto setup` (/setup in the chat), or set ANTHROPIC_API_KEY, "
            "OPENAI_API_KEY or GEMINI_API_KEY. For a local server, set LOCAL_BASE_URL and choose "
            "local:MODEL with -m or /model."
        )
        self.problems = problems
