"""Harbor's model names, as Otto's."""

import json
import re
from dataclasses import replace

from otto.config.presets import PRESETS
from otto.core.errors import ConfigError
from otto.core.messages import ModelRef
from otto.core.text import one_line
from otto.evals.isolated_home import PortableConfig

_ENDPOINTS = {"google": "gemini", "ollama_chat": "ollama", "lm_studio": "lmstudio"}


def parse_harbor_model(name: str) -> ModelRef:
    """Of `PROVIDER/MODEL`, or of Otto's own `ENDPOINT:MODEL`."""
    if not (found := re.fullmatch(r"([\w.-]+)([/:])(\S+)", name.strip())):
        raise ConfigError(
            f"'{one_line(name, 80)}' doesn't say who serves it. "
            "Give PROVIDER/MODEL, such as anthropic/claude-sonnet-5-5."
        )
    provider = found[1].lower()
    return ModelRef(_ENDPOINTS.get(provider, provider) if found[2] == "/" else provider, found[3])


def with_endpoint_for(setup: PortableConfig, model: ModelRef) -> PortableConfig:
    """To name a model is to accept its vendor. A service that Otto knows by name needs no setting up."""
    setup = replace(setup, accepted=(*setup.accepted, model.endpoint))
    if preset := PRESETS.get(model.endpoint):
        routes = json.loads(setup.routes.strip() or '{"version": 1}')
        routes["endpoints"] = {model.endpoint: {"base_url": preset.base_url}, **routes.get("endpoints", {})}
        return replace(setup, routes=json.dumps(routes))
    return setup
