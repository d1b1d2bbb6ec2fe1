"""Reads prices.json, in which the user can override the bundled prices of models."""

from dataclasses import dataclass, fields

from otto.config.files import read_text
from otto.config.home import Home
from otto.config.json_file import JsonFile
from otto.core.text import one_line

VERSION = 1


@dataclass(frozen=True)
class Price:
    """Dollars for a million tokens. A cache rate that is None is the same as `input`."""

    input: float
    output: float
    cache_read: float | None = None
    cache_write: float | None = None


def load_prices(home: Home) -> dict[str, Price]:
    """The user's prices, by lower-case `ENDPOINT:MODEL`. A name may have `*` as a wildcard."""
    text = read_text(home.prices_file)
    if not text.strip():
        return {}
    file = JsonFile(home.prices_file, text, version=VERSION, top_level_keys=("prices",))
    return {
        name: _parse_price(file, name, value)
        for name, value in file.require_object(("prices",), file.top.get("prices", {})).items()
    }


def _parse_price(file: JsonFile, name: str, value: object) -> Price:
    keys = ("prices", name)
    if ":" not in name:
        raise file.error_at(
            keys, f"`{one_line(name, 60)}` is not ENDPOINT:MODEL. For all of an endpoint, write NAME:*"
        )
    rates = file.require_object(keys, value, '"input": 2, "output": 10')
    file.reject_unknown_keys(keys, rates, "rate", [rate.name for rate in fields(Price)])
    for rate in ("input", "output", *rates):
        number = rates.get(rate)
        if not isinstance(number, int | float) or isinstance(number, bool) or not 0 <= number < 1e9:
            error_keys = (*keys, rate) if rate in rates else keys
            raise file.error_at(
                error_keys, f"`{rate}` must be dollars for a million tokens, unquoted, such as 2.5."
            )
    return Price(**rates)
