"""Each seat's chain, and the reasons for it."""

from collections.abc import Iterator
from typing import Any

from rich.text import Text
from rich.tree import Tree

from otto.core.text import duration, one_line
from otto.routing.ranking import MIN_RUNS
from otto.routing.resolve import explain_empty_seat
from otto.routing.router import Router
from otto.routing.seats import ModelRoute, seat_table

SeatRow = dict[str, Any]


def seat_row(router: Router, seat: str, accepted: frozenset[str] | None = None) -> SeatRow:
    """`model` is what a call would try first now: the first that isn't cooling, if there is one."""
    resolution = router.resolve(seat, accepted)
    chain = [_link(router, seat, route) for route in resolution.chain]
    choice = next((link for link in chain if not link["cooldown"]), chain[0] if chain else None)
    empty = explain_empty_seat(resolution, seat_table())
    if resolution.unlisted and seat_table().seats[seat].is_chat_seat:
        empty = f"The models of {', '.join(resolution.unlisted)} couldn't be listed; `otto doctor` says why."
    return {
        "seat": seat,
        "source": resolution.source,
        "model": choice and choice["model"],
        "why": choice["why"] if choice else empty,
        "chain": chain,
        "passed_over": [{"model": model, "why": why} for model, why in resolution.skipped.items()],
    }


def _link(router: Router, seat: str, route: ModelRoute) -> SeatRow:
    cooldown, record = router.cooldown(route.model), router.pass_rates.get(seat, {}).get(route.model)
    return {
        "model": str(route.model),
        "why": route.why,
        "effort": route.effort,
        "cooldown": cooldown and {"seconds": round(cooldown.seconds, 1), "why": cooldown.cause},
        "evidence": record and {**vars(record), "counts": record.has_enough_runs},
    }


def draw_seat(row: SeatRow, *, brief: bool) -> Tree:
    """`brief` gathers the endpoints that have no key into one line."""
    tree = Tree(Text(row["seat"], "bold"), guide_style="dim")
    if not row["chain"]:
        tree.add(Text(f"empty: {row['why']}", "yellow"))
    for link in row["chain"]:
        chosen = link["model"] == row["model"]
        mark, style = ("●", "bold green") if chosen else ("◌", "yellow") if link["cooldown"] else ("○", "")
        why = link["why"] if chosen else "passed over for now" if link["cooldown"] else "next, if that fails"
        branch = tree.add(
            Text.assemble((f"{mark} {one_line(link['model'])}", style), (f"  {one_line(why)}", "dim"))
        )
        for line in _details(link):
            branch.add(line)
    keyless = [item for item in row["passed_over"] if brief and item["why"] == "no key"]
    for item in row["passed_over"]:
        if item not in keyless:
            tree.add(Text(f"× {one_line(item['model'])}  {one_line(item['why'])}", "dim"))
    if keyless:
        tree.add(Text(f"× no key: {', '.join(item['model'].partition(':')[0] for item in keyless)}", "dim"))
    return tree


def _details(link: SeatRow) -> Iterator[Text]:
    if cooldown := link["cooldown"]:
        yield Text(f"cooling for {duration(cooldown['seconds'])}: {one_line(cooldown['why'], 400)}", "yellow")
    if evidence := link["evidence"]:
        caveat = "" if evidence["counts"] else f"; counts from {MIN_RUNS}"
        yield Text(
            f"passed {evidence['passed']} of its last {evidence['recent']} judged turns{caveat}", "cyan"
        )
