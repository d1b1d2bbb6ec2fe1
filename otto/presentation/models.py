"""The table of available models, for `otto models` and the setup screen."""

from collections.abc import Sequence
from typing import TypedDict

from rich.table import Table
from rich.text import Text

from otto.core.text import one_line, tokens
from otto.routing.router import Router

COLUMNS = ("model", "context", "tools", "vision", "reasoning", "$/M in", "$/M out")
_ABILITY_WORDS = {True: "yes", False: "no", None: "?"}


class ModelRow(TypedDict):
    """One model, as `otto models --json` prints it. A value is None if the vendor doesn't publish it."""

    model: str
    context_window: int | None
    tools: bool | None
    vision: bool | None
    reasoning: bool | None
    # Prices are in dollars per million tokens.
    input_price: float | None
    output_price: float | None


def model_rows(router: Router) -> list[ModelRow]:
    """Return the chat models that each endpoint last listed, apart from retired ones."""
    gateway = router.gateway
    rows: list[ModelRow] = []
    for endpoint in router.endpoints.values():
        retired = gateway.catalogue.retired_models(endpoint)
        for name in gateway.catalogue.listing(endpoint) or ():
            if name in retired:
                continue
            info = gateway.describe(endpoint, name)
            input_price, output_price = gateway.prices.rates_per_million(endpoint, name) or (None, None)
            rows.append(
                ModelRow(
                    model=f"{endpoint.name}:{name}",
                    context_window=info.context_window,
                    tools=info.tools,
                    vision=info.vision,
                    reasoning=info.reasoning,
                    input_price=input_price,
                    output_price=output_price,
                )
            )
    return rows


def unlisted_model_row(model: str) -> ModelRow:
    """Return a row for a model of which only the name is known."""
    return ModelRow(
        model=model,
        context_window=None,
        tools=None,
        vision=None,
        reasoning=None,
        input_price=None,
        output_price=None,
    )


def filter_models(rows: Sequence[ModelRow], search: str) -> list[ModelRow]:
    """Keep the models where each search word is part of the name, or is an ability such as "vision"."""
    words = search.lower().split()
    return [
        row for row in rows if all(word in row["model"].lower() or row.get(word) is True for word in words)
    ]


def model_cells(row: ModelRow, name_width: int = 200) -> list[Text]:
    """Return the row's cells, in the order of `COLUMNS`."""
    figures = [
        _format_window(row["context_window"]),
        _ABILITY_WORDS[row["tools"]],
        _ABILITY_WORDS[row["vision"]],
        _ABILITY_WORDS[row["reasoning"]],
        _format_price(row["input_price"]),
        _format_price(row["output_price"]),
    ]
    return [Text(one_line(row["model"], name_width)), *(Text(figure, justify="right") for figure in figures)]


def draw_models(rows: Sequence[ModelRow]) -> Table:
    table = Table(box=None, pad_edge=False)
    table.add_column(COLUMNS[0], overflow="fold")
    for column in COLUMNS[1:]:
        table.add_column(column, justify="right", no_wrap=True)
    for row in rows:
        table.add_row(*model_cells(row))
    return table


def _format_window(size: int | None) -> str:
    if not size:
        return "?"
    return tokens(size).replace(".00", "").replace(".0k", "k")


def _format_price(price: float | None) -> str:
    return "–" if price is None else f"{price:.3g}"
