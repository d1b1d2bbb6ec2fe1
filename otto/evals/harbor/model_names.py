"""Turning the model name that Harbor was given into a model and an endpoint that Otto can use.

Harbor is the framework that runs Terminal-Bench. It names a model as `PROVIDER/MODEL`.
"""

import json
import re
from dataclasses import replace

from otto.config.presets import PRESETS
from otto.core.errors import ConfigError
from otto.core.messages import ModelRef
from otto.core.text import one_line
from otto.evals.isolated_home import PortableConfig

_MODEL_NAME = re.compile(r"(?P<provider>[\w.-]+)(?P<separator>[/:])(?P<model>\S+)")
# The providers for which Otto's endpoint has a different name from Harbor's.
_ENDPOINT_BY_PROVIDER = {"google": "gemini", "ollama_chat": "ollama", "lm_studio": "lmstudio"}


def parse_harbor_model(name: str) -> ModelRef:
    """Parse Harbor's form, `PROVIDER/MODEL`, or Otto's own, `ENDPOINT:MODEL`."""
    match = _MODEL_NAME.fullmatch(name.strip())
    if not match:
        raise ConfigError(
            f"The model '{one_line(name, 80)}' must have both a provider and a name. "
            "Give PROVIDER/MODEL, such as anthropic/claude-sonnet-5-5."
        )
    endpoint = match["provider"].lower()
    if match["separator"] == "/":
        endpoint = _ENDPOINT_BY_PROVIDER.get(endpoint, endpoint)
    return ModelRef(endpoint, match["model"])


def with_endpoint_for(config: PortableConfig, model: ModelRef) -> PortableConfig:
    """Return `config`, changed so that `model` can be used with no further setup.

    Naming a model counts as agreeing that Otto may send conversations to its endpoint. If that endpoint is a
    preset, whose URL is built into Otto, it is added to the configuration, unless the user already has an
    endpoint of that name.
    """
    config = replace(config, accepted=(*config.accepted, model.endpoint))
    preset = PRESETS.get(model.endpoint)
    if not preset:
        return config
    routes = json.loads(config.routes.strip() or '{"version": 1}')
    routes["endpoints"] = {model.endpoint: {"base_url": preset.base_url}, **routes.get("endpoints", {})}
    return replace(config, routes=json.dumps(routes))
