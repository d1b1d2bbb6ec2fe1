"""Fitting a request's effort, temperature and output limit to what its model supports."""

from dataclasses import replace

from otto.core.models import ModelInfo, Request

_EFFORTS = ("low", "medium", "high", "xhigh", "max")


def fit_parameters(request: Request, info: ModelInfo) -> Request:
    """Keep each parameter, move it to the nearest value that the model supports, or leave it out."""
    limit = request.max_output
    return replace(
        request,
        model=info.name,
        effort=_fit_effort(request.effort, info),
        temperature=_fit_temperature(request.temperature, info),
        max_output=min(limit, info.max_output) if limit and info.max_output else limit,
    )


def _fit_effort(wanted: str | None, info: ModelInfo) -> str | None:
    if wanted is None or not (info.reasoning or info.efforts):
        return None
    # Every reasoning API takes these three, so they are assumed if the model doesn't say.
    supported = ("low", "medium", "high") if info.efforts is None else info.efforts
    offered = [level for level in _EFFORTS if level in supported]
    return min(offered, key=lambda level: abs(_EFFORTS.index(level) - _EFFORTS.index(wanted)), default=None)


def _fit_temperature(wanted: float | None, info: ModelInfo) -> float | None:
    if wanted is None:
        return None
    if info.max_temperature is None:
        # Reasoning models refuse or ignore a temperature. Other models accept one without listing it.
        return None if info.reasoning else wanted
    return min(max(wanted, info.min_temperature or 0), info.max_temperature)
