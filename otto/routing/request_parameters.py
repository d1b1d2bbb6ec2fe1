"""Fitting a request's parameters to what its model publishes: each is omitted, clamped or sent."""

from dataclasses import replace

from otto.core.models import ModelInfo, Request

_EFFORTS = ("low", "medium", "high", "xhigh", "max")


def fit_parameters(request: Request, info: ModelInfo) -> Request:
    limit = request.max_output
    return replace(
        request,
        model=info.name,
        effort=_effort(request.effort, info),
        temperature=_temperature(request.temperature, info),
        max_output=min(limit, info.max_output) if limit and info.max_output else limit,
    )


def _effort(wanted: str | None, info: ModelInfo) -> str | None:
    if wanted is None or not (info.reasoning or info.efforts):
        return None
    # These three are what every reasoning API takes.
    offered = [
        level for level in _EFFORTS if level in (_EFFORTS[:3] if info.efforts is None else info.efforts)
    ]
    return min(offered, key=lambda level: abs(_EFFORTS.index(level) - _EFFORTS.index(wanted)), default=None)


def _temperature(wanted: float | None, info: ModelInfo) -> float | None:
    if wanted is None:
        return None
    if info.max_temperature is None:
        # Reasoning models refuse or ignore one. Other models take it without saying so.
        return None if info.reasoning else wanted
    return min(max(wanted, info.min_temperature or 0), info.max_temperature)
