"""What requests cost: the person's own prices, else those of genai-prices."""

from __future__ import annotations

import sys
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from importlib import import_module
from typing import TYPE_CHECKING

from otto.config.prices import Price
from otto.core.models import Endpoint, Usage
from otto.routing.endpoint_id import is_on_this_machine

if TYPE_CHECKING:
    from otto.core.json_types import CostJson

_PROVIDERS = {"gemini": "google"} | {
    name: name for name in ("anthropic", "openai", "openrouter", "deepseek", "groq", "mistral")
}
_SAMPLE = 1000


@dataclass(frozen=True)
class Cost:
    """`dollars` is None where nothing could be priced. `partial` says that the true cost may be more."""

    dollars: float | None = None
    partial: bool = False

    def __add__(self, other: Cost) -> Cost:
        known = [dollars for dollars in (self.dollars, other.dollars) if dollars is not None]
        return Cost(sum(known) if known else None, self.partial or other.partial)

    def to_json(self) -> CostJson:
        return {
            "cost": None if self.dollars is None else round(self.dollars, 9),
            "cost_partial": self.partial,
        }


@dataclass(frozen=True)
class Prices:
    overrides: Mapping[str, Price]

    def warm_up(self, endpoint: Endpoint, model: str) -> None:
        """genai-prices takes 0.3 s to import, which can pass while the model thinks."""
        if "genai_prices" not in sys.modules and _may_be_listed(endpoint) and not self._own(endpoint, model):
            threading.Thread(target=import_module, args=("genai_prices",)).start()

    def cost_of(self, endpoint: Endpoint, model: str, usage: Usage) -> float | None:
        if own := self._own(endpoint, model):
            read, write = (own.input if rate is None else rate for rate in (own.cache_read, own.cache_write))
            cached = usage.cache_read * read + usage.cache_write * write
            searched = usage.searches and _listed(endpoint, model, Usage(searches=usage.searches))
            return (usage.fresh * own.input + cached + usage.output * own.output) / 1e6 + (searched or 0)
        return _listed(endpoint, model, usage) if _may_be_listed(endpoint) else None

    def rates_per_million(self, endpoint: Endpoint, model: str) -> tuple[float, float] | None:
        """Dollars for a million tokens in and out, in a short request."""
        reading, writing = (
            self.cost_of(endpoint, model, usage) for usage in (Usage(_SAMPLE), Usage(output=_SAMPLE))
        )
        if reading is None or writing is None:
            return None
        return round(reading * 1e6 / _SAMPLE, 6), round(writing * 1e6 / _SAMPLE, 6)

    def _own(self, endpoint: Endpoint, model: str) -> Price | None:
        name = f"{endpoint.name}:{model}".lower()
        matches = (price for pattern, price in self.overrides.items() if fnmatchcase(name, pattern))
        return self.overrides.get(name) or next(matches, None)


def _may_be_listed(endpoint: Endpoint) -> bool:
    return endpoint.name in _PROVIDERS or not is_on_this_machine(endpoint)


def _listed(endpoint: Endpoint, model: str, usage: Usage) -> float | None:
    import genai_prices

    counts = genai_prices.Usage(
        input_tokens=usage.input,
        cache_read_tokens=usage.cache_read,
        cache_write_tokens=usage.cache_write,
        output_tokens=usage.output,
        web_searches=usage.searches or None,
    )
    try:
        if endpoint.name in _PROVIDERS:
            found = genai_prices.calc_price(counts, model, provider_id=_PROVIDERS[endpoint.name])
        else:
            found = genai_prices.calc_price(counts, model, provider_api_url=endpoint.base_url)
    except (LookupError, ValueError):
        return None
    return float(found.total_price)
