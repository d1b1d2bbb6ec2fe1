"""The report of which models fill a seat and why, for `otto route`, `/route` and the setup screen."""

from collections.abc import Iterator
from typing import TypedDict

from rich.text import Text
from rich.tree import Tree

from otto.core.text import duration, one_line
from otto.routing.ranking import MIN_RUNS
from otto.routing.resolve import explain_empty_seat
from otto.routing.router import Router
from otto.routing.seats import ModelRoute, seat_table


class CooldownJson(TypedDict):
    """For how much longer a model that failed is being avoided, and why."""

    seconds: float
    why: str


class ChainModelRow(TypedDict):
    """One model in a seat's chain, which is the list of models to try, in order."""

    model: str
    why: str
    effort: str | None
    cooldown: CooldownJson | None
    # How often the model's turns passed the judge, as the fields of `PassRate` in otto/routing/ranking.py.
    # The extra field `counts` says whether the model has enough runs to affect the order.
    evidence: dict[str, float] | None


class SkippedModelRow(TypedDict):
    """A model that was considered for a seat and left out."""

    model: str
    why: str


class SeatRow(TypedDict):
    """One seat, as `otto route --json` prints it."""

    seat: str
    source: str
    # The model that a call would try first now. It is None if the seat is empty, and `why` then says why.
    model: str | None
    why: str
    chain: list[ChainModelRow]
    passed_over: list[SkippedModelRow]


def seat_row(router: Router, seat: str, accepted: frozenset[str] | None = None) -> SeatRow:
    """Report on a seat.

    With `accepted`, report as if the user had allowed exactly those endpoints to see conversations.
    """
    resolution = router.resolve(seat, accepted)
    chain = [_chain_model_row(router, seat, route) for route in resolution.chain]
    # If every model is being avoided after a failure, a call tries the first one anyway.
    candidates = [row for row in chain if not row["cooldown"]] or chain
    if candidates:
        why = candidates[0]["why"]
    elif resolution.unlisted and seat_table().seats[seat].is_chat_seat:
        endpoints = ", ".join(resolution.unlisted)
        why = f"The models of {endpoints} couldn't be listed. Run `otto doctor` in a terminal to see why."
    else:
        why = explain_empty_seat(resolution, seat_table())
    return SeatRow(
        seat=seat,
        source=resolution.source,
        model=candidates[0]["model"] if candidates else None,
        why=why,
        chain=chain,
        passed_over=[
            SkippedModelRow(model=model, why=reason) for model, reason in resolution.skipped.items()
        ],
    )


def _chain_model_row(router: Router, seat: str, route: ModelRoute) -> ChainModelRow:
    cooldown = router.cooldown(route.model)
    pass_rate = router.pass_rates.get(seat, {}).get(route.model)
    return ChainModelRow(
        model=str(route.model),
        why=route.why,
        effort=route.effort,
        cooldown=CooldownJson(seconds=round(cooldown.seconds, 1), why=cooldown.cause) if cooldown else None,
        evidence={**vars(pass_rate), "counts": pass_rate.has_enough_runs} if pass_rate else None,
    )


def draw_seat(row: SeatRow, *, brief: bool) -> Tree:
    """Draw a seat as a tree of its models. With `brief`, the endpoints that have no key share one line."""
    tree = Tree(Text(row["seat"], "bold"), guide_style="dim")
    if not row["chain"]:
        tree.add(Text(f"empty: {row['why']}", "yellow"))
    for model in row["chain"]:
        branch = tree.add(_model_heading(model, is_chosen=model["model"] == row["model"]))
        for line in _model_details(model):
            branch.add(line)
    keyless_endpoints = []
    for skipped in row["passed_over"]:
        if brief and skipped["why"] == "no key":
            keyless_endpoints.append(skipped["model"].partition(":")[0])
        else:
            tree.add(Text(f"× {one_line(skipped['model'])}  {one_line(skipped['why'])}", "dim"))
    if keyless_endpoints:
        tree.add(Text(f"× no key: {', '.join(keyless_endpoints)}", "dim"))
    return tree


def _model_heading(model: ChainModelRow, *, is_chosen: bool) -> Text:
    name = one_line(model["model"])
    if is_chosen:
        return Text.assemble((f"● {name}", "bold green"), (f"  {one_line(model['why'])}", "dim"))
    if model["cooldown"]:
        return Text.assemble((f"◌ {name}", "yellow"), ("  skipped for now", "dim"))
    return Text.assemble(f"○ {name}", ("  next, if that fails", "dim"))


def _model_details(model: ChainModelRow) -> Iterator[Text]:
    if cooldown := model["cooldown"]:
        yield Text(f"avoided for {duration(cooldown['seconds'])}: {one_line(cooldown['why'], 400)}", "yellow")
    if evidence := model["evidence"]:
        record = f"passed {evidence['passed']} of its last {evidence['recent']} judged turns"
        if not evidence["counts"]:
            record += f"; it needs {MIN_RUNS} to affect the order"
        yield Text(record, "cyan")
