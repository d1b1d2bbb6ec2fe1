"""What requests cost. The user's own prices come first, and then those of the genai-prices library."""

from __future__ import annotations

import sys
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

from otto.config.prices import Price
from otto.core.models import Endpoint, Usage
from otto.routing.endpoint_id import is_on_this_machine

if TYPE_CHECKING:
    from otto.core.json_types import CostJson

# The library's name for each of Otto's built-in endpoints.
_PROVIDERS = {"gemini": "google"} | {
    name: name for name in ("anthropic", "openai", "openrouter", "deepseek", "groq", "mistral")
}
# `rates_per_million` prices a request of this many tokens, and scales the result up.
_SAMPLE_TOKENS = 1000


@dataclass(frozen=True)
class Cost:
    """A cost in dollars, or None if nothing could be priced. With `partial`, the true cost may be higher."""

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


class Prices(NamedTuple):
    """Calculates what requests cost. `overrides` are the user's prices, by model name or pattern."""

    overrides: Mapping[str, Price]

    def warm_up(self, endpoint: Endpoint, model: str) -> None:
        """Start to import genai-prices in a thread, if it will be needed.

        The import takes 0.3 s, so it is done while Otto waits for the model.
        """
        if (
            "genai_prices" not in sys.modules
            and _may_be_listed(endpoint)
            and not self._user_price(endpoint, model)
        ):
            threading.Thread(target=import_module, args=("genai_prices",)).start()

    def cost_of(self, endpoint: Endpoint, model: str, usage: Usage) -> float | None:
        """The cost of one request in dollars, or None if the model has no price."""
        price = self._user_price(endpoint, model)
        if not price:
            return _listed_cost(endpoint, model, usage) if _may_be_listed(endpoint) else None
        read_rate = price.input if price.cache_read is None else price.cache_read
        write_rate = price.input if price.cache_write is None else price.cache_write
        cached = usage.cache_read * read_rate + usage.cache_write * write_rate
        dollars = (usage.fresh * price.input + cached + usage.output * price.output) / 1e6
        # The user's prices cover only tokens, so web searches are priced by the library.
        if usage.searches:
            dollars += _listed_cost(endpoint, model, Usage(searches=usage.searches)) or 0
        return dollars

    def rates_per_million(self, endpoint: Endpoint, model: str) -> tuple[float, float] | None:
        """The dollars for a million input tokens and for a million output tokens, in short requests."""
        reading, writing = (
            self.cost_of(endpoint, model, usage)
            for usage in (Usage(_SAMPLE_TOKENS), Usage(output=_SAMPLE_TOKENS))
        )
        if reading is None or writing is None:
            return None
        return round(reading * 1e6 / _SAMPLE_TOKENS, 6), round(writing * 1e6 / _SAMPLE_TOKENS, 6)

    def _user_price(self, endpoint: Endpoint, model: str) -> Price | None:
        name = f"{endpoint.name}:{model}".lower()
        matches = (price for pattern, price in self.overrides.items() if fnmatchcase(name, pattern))
        return self.overrides.get(name) or next(matches, None)


def _may_be_listed(endpoint: Endpoint) -> bool:
    """Whether the library could have prices for this endpoint. It has none for a local server."""
    return endpoint.name in _PROVIDERS or not is_on_this_machine(endpoint)


def _listed_cost(endpoint: Endpoint, model: str, usage: Usage) -> float | None:
    """The cost according to the library, or None if it doesn't know the model."""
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
