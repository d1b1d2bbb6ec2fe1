"""The catalogue."""

from collections.abc import Sequence
from typing import Any

from rich.table import Table
from rich.text import Text

from otto.core.text import one_line, tokens
from otto.routing.router import Router

ModelRow = dict[str, Any]

COLUMNS = ("model", "context", "tools", "vision", "reasoning", "$/M in", "$/M out")
_MARKS = {True: "yes", False: "no", None: "?"}


def model_rows(router: Router) -> list[ModelRow]:
    """The chat models that endpoints last listed. None is what a vendor doesn't say."""
    gateway, rows = router.gateway, []
    for endpoint in router.endpoints.values():
        retired = gateway.catalogue.retired_models(endpoint)
        for name in gateway.catalogue.listing(endpoint) or ():
            if name in retired:
                continue
            info = gateway.describe(endpoint, name)
            reading, writing = gateway.prices.rates_per_million(endpoint, name) or (None, None)
            abilities = {
                field: getattr(info, field) for field in ("context_window", "tools", "vision", "reasoning")
            }
            rows.append(
                {
                    "model": f"{endpoint.name}:{name}",
                    **abilities,
                    "input_price": reading,
                    "output_price": writing,
                }
            )
    return rows


def filter_models(rows: Sequence[ModelRow], search: str) -> list[ModelRow]:
    """Each word is part of the name, or is an ability that the model has."""
    words = search.lower().split()
    return [
        row for row in rows if all(word in row["model"].lower() or row.get(word) is True for word in words)
    ]


def model_cells(row: ModelRow, width: int = 200) -> list[Text]:
    window = (
        tokens(row["context_window"]).replace(".00", "").replace(".0k", "k") if row["context_window"] else "?"
    )
    prices = ("–" if row[rate] is None else f"{row[rate]:.3g}" for rate in ("input_price", "output_price"))
    figures = (window, *(_MARKS[row[ability]] for ability in ("tools", "vision", "reasoning")), *prices)
    return [Text(one_line(row["model"], width)), *(Text(figure, justify="right") for figure in figures)]


def draw_models(rows: Sequence[ModelRow]) -> Table:
    table = Table(box=None, pad_edge=False)
    table.add_column(COLUMNS[0], overflow="fold")
    for column in COLUMNS[1:]:
        table.add_column(column, justify="right", no_wrap=True)
    for row in rows:
        table.add_row(*model_cells(row))
    return table
