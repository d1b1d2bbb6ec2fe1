"""Classifying a vendor's error as a `Fault` (a kind of failure), from its HTTP status and its wording."""

import re

from otto.core.errors import Fault
from otto.providers.error_body import VendorErrorBody
from otto.providers.wire_format import RequestParts

# Rate limit errors also mention quotas and billing, so this matches only the wordings of an empty account.
_OUT_OF_CREDIT = (
    r"insufficient[_ ](quota|balance|credits?|funds)|billing_(error|hard_limit|not_active)"
    r"|credit.balance.(is too low|exhausted)|spend_limit|usage_limit_exceeded|reached your specified"
    r"|credits are depleted|out of credits?"
)
_DAILY_LIMIT = r"per[ _-]?day|\bdaily\b|\blimit: 0\b"
_BAD_KEY = r"api[_ -]?key[_ ](is )?(invalid|not valid|expired)|(invalid|incorrect)[_ ](x-)?api[_ -]?key"
_OVERFLOW = (
    r"context[_ ](length|window|size)[_ ](has been )?exceeded|(prompt|input) is too long|maximum context"
    r"|exceed\w*[_ ].{0,30}context[_ ](length|window|size|limit)|maximum prompt length"
    r"|exceeds the maximum number of tokens allowed|reduce the length of the messages"
    r"|(greater|longer) than the (context|maximum model) length|exceeded model token limit"
)
_OUTPUT_TOO_LARGE = r"max_\w*tokens\W* is too large"
_RETIRED = (
    r"no longer (available|supported|served)|decommissioned|end.of.life|model_(deprecated|retired)"
    r"|(has been|was|is) (retired|deprecated|shut down|discontinued|removed|sunset)"
)
_ABOUT_AN_OPTION = (
    r"parameter|argument|\bfield\b|header|(deprecated|supported) (for|on|with|by)\b|for this model"
)
_NO_MODEL = (
    r"model_not_found|(unknown|invalid|no such|unsupported) model|not a valid model|no endpoints found for"
    r"|\bmodels?\b\W*(is |was )?(not found|does ?n.t exist|not exist)|only supports interactions api"
    r"|not a chat model|does not support (chat|generate)|only supported in v1/"
)
_GATEWAY_FAILURE = (
    r"(upstream|gateway|provider|backend)\b.{0,40}(fail|error|timed? ?out|unavailable|reset|overloaded)"
    r"|(fail|error|timed? ?out).{0,40}\b(upstream|gateway)|bad gateway|upstream_error"
)
_MALFORMED = r"\binvalid\b|malformed|\brequired\b|\bmust\b|schema"
_ABOUT_HISTORY = r"\b(messages|input|contents)(\.\d|\[\d)"


def diagnose(
    error_body: VendorErrorBody, model: str, request: RequestParts | None
) -> tuple[Fault, str | None]:
    """Return the fault and, if the vendor refused an option, the name to add to `Request.omit`.

    `Request.omit` names the options to leave out when the request is sent again.
    """
    status = error_body.status
    message = error_body.message.lower()
    names_model = bool(model) and model.lower() in message
    if names_model:
        # The model's name is removed, because a name like "kimi-thinking" would match an option's pattern.
        message = re.sub(rf"(?<![\w-]){re.escape(model.lower())}(?![\w-])", "", message)
    words = f"{message} {error_body.labels.lower()}"
    if status == 407:
        return Fault.PROXY, None
    if status < 400 or status in (405, 501) or (error_body.is_page and status in (400, 404, 410)):
        return Fault.WRONG_URL, None
    if fault := _account_or_size_fault(status, words):
        return fault, None
    if status < 500 and (parameter := _refused_option(error_body, message, request)):
        return Fault.PARAMETER, parameter
    about_model = bool(model) and (names_model or "model" in words)
    retired = re.search(_RETIRED, words) and not re.search(_ABOUT_AN_OPTION, message)
    if about_model and retired and error_body.param in ("", "model"):
        return Fault.RETIRED, None
    if re.search(_NO_MODEL, words) or (status == 404 and about_model and not _names_a_route(message)):
        return (Fault.NO_MODEL if model else Fault.WRONG_URL), None
    if status == 403:
        return Fault.AUTH, None
    if status in (404, 410):
        return Fault.WRONG_URL, None
    if status >= 500 or status in (408, 409, 424, 425, 499):
        return Fault.SERVER, None
    if re.search(_GATEWAY_FAILURE, words) and not re.search(_MALFORMED, message):
        return Fault.SERVER, None
    return Fault.BAD_REQUEST, None


def _account_or_size_fault(status: int, words: str) -> Fault | None:
    """The fault, if it is about the account's key, credit or limits, or about the size of the request."""
    if status == 402 or re.search(_OUT_OF_CREDIT, words):
        return Fault.CREDIT
    if status == 401 or re.search(_BAD_KEY, words):
        return Fault.AUTH
    if status == 429 and "request too large" not in words:
        return Fault.QUOTA if re.search(_DAILY_LIMIT, words) else Fault.RATE_LIMIT
    if status in (413, 429) or (re.search(_OVERFLOW, words) and not re.search(_OUTPUT_TOO_LARGE, words)):
        return Fault.OVERFLOW
    return None


def _names_a_route(message: str) -> bool:
    return re.search(r"\b(post|get)\b\W*/|invalid url|\broute\b", message) is not None


def _refused_option(error_body: VendorErrorBody, message: str, request: RequestParts | None) -> str | None:
    """The name of the request option that the error is about, if there is one."""
    if request is None or error_body.status not in (400, 422):
        return None
    param = error_body.param.lower()
    searches = [(request.history_options, message)]
    if param not in ("input", "messages") and not re.search(_ABOUT_HISTORY, f"{param} {message}"):
        searches += [(request.body_options, param), (request.body_options, message)]
    for names, text in searches:
        # If an error names several fields, the first is at fault: "temperature is only allowed with effort
        # none".
        positions = {
            name: found.start() for name, words in names.items() if (found := re.search(words, text))
        }
        if positions:
            return min(positions, key=lambda name: positions[name])
    return None
