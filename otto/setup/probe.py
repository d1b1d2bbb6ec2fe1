"""Finding out whether an endpoint works, and if not, why."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

from otto.config.endpoints import VENDORS
from otto.core.errors import Fault, ProviderError
from otto.core.messages import Message, Text
from otto.core.models import Endpoint, ModelInfo, Request
from otto.core.text import plural
from otto.routing.endpoint_id import is_on_this_machine
from otto.routing.gateway import ModelGateway

ProbeStatus = Literal[
    "ok", "bad_key", "no_credit", "unreachable", "tls", "proxy", "wrong_url", "no_models", "error"
]

DEADLINE_SECONDS = 25.0
MAX_MODELS_TRIED = 3
# OpenAI refuses a lower limit.
_OUTPUT_TOKENS = 16

_STATUSES: Mapping[Fault, ProbeStatus] = {
    Fault.AUTH: "bad_key",
    Fault.CREDIT: "no_credit",
    Fault.UNREACHABLE: "unreachable",
    Fault.TLS: "tls",
    Fault.PROXY: "proxy",
    Fault.WRONG_URL: "wrong_url",
}


@dataclass(frozen=True)
class ProbeResult:
    """`fix` is empty when all is well. An "ok" that couldn't confirm the key has one too."""

    status: ProbeStatus
    message: str
    fix: str = ""
    models: tuple[ModelInfo, ...] = ()
    better_url: str | None = None

    @property
    def ok(self) -> bool:
        return self.status == "ok"


async def probe_endpoint(
    endpoint: Endpoint, gateway: ModelGateway, *, seconds: float = DEADLINE_SECONDS
) -> ProbeResult:
    deadline = asyncio.get_running_loop().time() + seconds
    result = await _examine(endpoint, gateway, deadline)
    if result.status != "wrong_url":
        return result
    url = endpoint.base_url.rstrip("/")
    # The other two formats add their version themselves.
    if endpoint.api in ("chat", "responses") and not url.endswith("/v1"):
        other = await _examine(replace(endpoint, base_url=f"{url}/v1"), gateway, deadline)
        if other.status in ("no_models", "bad_key") or (other.models and other.status != "wrong_url"):
            return replace(result, fix="It answers with /v1 at the end: add that.", better_url=f"{url}/v1")
    if result.models:
        return replace(result, fix='It does list models. Check the URL, and "api" in routes.json.')
    return await _without_list(endpoint, gateway, deadline, result)


async def _examine(endpoint: Endpoint, gateway: ModelGateway, deadline: float) -> ProbeResult:
    try:
        async with asyncio.timeout_at(deadline):
            models = tuple(await gateway.fetch_models(endpoint))
    except TimeoutError:
        fix = "Check the network, the URL and any proxy, then try again."
        return ProbeResult("unreachable", f"{endpoint.name} didn't answer in time.", fix)
    except ProviderError as error:
        return _failure(error)
    if not models:
        fix = f"Download or load one there, or pin one by name: {endpoint.name}:MODEL."
        return ProbeResult("no_models", f"{endpoint.name} answers, but lists no chat model.", fix)
    found = plural(len(models), "chat model")
    if not _takes_a_request(endpoint):
        return ProbeResult("ok", f"Found {found}.", models=models)
    cheapest = gateway.model_for_seat(endpoint, "chat_fast")
    names = list(dict.fromkeys(filter(None, (cheapest, *(model.name for model in models)))))
    refusal = None
    for name in names[:MAX_MODELS_TRIED]:
        refusal = await _greet(endpoint, gateway, name, deadline)
        if not (refusal and _about_one_model(refusal)):
            break
    if refusal is None:
        return ProbeResult(
            "ok", f"{'The key works' if endpoint.key else 'It works'}: {found}.", models=models
        )
    if refusal.fault in _STATUSES:
        return replace(_failure(refusal), models=models)
    message = f"Found {found}, but a trial request got no answer. {refusal.cause}"
    return ProbeResult("ok", message, "Check again later, with `otto doctor` in a terminal.", models)


async def _without_list(
    endpoint: Endpoint, gateway: ModelGateway, deadline: float, result: ProbeResult
) -> ProbeResult:
    """A server that takes chat requests objects to an unknown model, and not to the path."""
    pin = f"pin a model by name, as {endpoint.name}:MODEL; a pinned model works without being listed."
    if _takes_a_request(endpoint):
        refusal = await _greet(endpoint, gateway, "otto-probe", deadline)
        if refusal is None or refusal.fault in (Fault.NO_MODEL, Fault.BAD_REQUEST):
            message = f"{endpoint.name} takes chat requests, but has no list of models."
            return ProbeResult("no_models", message, f"To use it, {pin}")
        if refusal.fault in (Fault.AUTH, Fault.CREDIT):
            return _failure(refusal)
        if refusal.fault is Fault.WRONG_URL:
            return replace(result, fix="Check the base URL against the server's documentation.")
    return replace(result, fix=f"Check the base URL. If it is right, the server has no list of models: {pin}")


def _takes_a_request(endpoint: Endpoint) -> bool:
    """On this computer, a request could load a huge model, and there is no key or credit to prove."""
    if endpoint.serve:
        return False
    return not is_on_this_machine(endpoint) or bool(endpoint.key) or endpoint.name in VENDORS


async def _greet(
    endpoint: Endpoint, gateway: ModelGateway, model: str, deadline: float
) -> ProviderError | None:
    hello = Message("user", (Text("Hi"),), "harness")
    try:
        async with asyncio.timeout_at(deadline):
            await gateway.send_check(endpoint, Request("", (hello,), model=model, max_output=_OUTPUT_TOKENS))
    except TimeoutError:
        return ProviderError(Fault.STALLED, "It took too long.")
    except ProviderError as error:
        return error
    return None


def _about_one_model(error: ProviderError) -> bool:
    # A good key gets a 403 for a model that its project may not use.
    forbidden = error.fault is Fault.AUTH and "HTTP 403" in error.cause
    return forbidden or error.fault in (Fault.NO_MODEL, Fault.RETIRED)


def _failure(error: ProviderError) -> ProbeResult:
    if error.fault is Fault.STALLED:
        return ProbeResult(
            "unreachable", error.cause, "Check the network, the URL and any proxy, then try again."
        )
    if error.fault is Fault.CREDIT:
        return ProbeResult("no_credit", error.cause, "Add credit to the account, or use another vendor.")
    if status := _STATUSES.get(error.fault):
        return ProbeResult(status, error.cause, error.fix)
    return ProbeResult(
        "error", error.cause, "Try again in a moment. If it lasts, check the URL and the server."
    )
