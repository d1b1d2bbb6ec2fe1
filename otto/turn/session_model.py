"""Choosing the model that a session keeps for a seat.

A session stays with its first model, so that the vendor's cache stays useful. Now and then a new session
starts with another model, to learn how well that one does.
"""

from collections.abc import Sequence

from otto.agent.journal import Journal
from otto.core.entries import Entry, latest, newest_first
from otto.core.messages import ModelRef
from otto.routing.ranking import model_to_explore
from otto.routing.router import Router


def restore_session_models(entries: Sequence[Entry], router: Router) -> None:
    """Tell the router which models this session chose in earlier turns.

    The "accepted" endpoints are those that the user lets Otto choose from. A choice stops applying when they
    change, because a user who accepts another endpoint wants it to be used.
    """
    last_route = latest(entries, "route")
    if last_route and router.config.implicit:
        # An API key that has newly appeared in the environment must not move this session to another
        # endpoint.
        endpoint_in_use = ModelRef.parse(last_route.body["model"]).endpoint
        if endpoint_in_use in router.endpoints and endpoint_in_use not in router.accepted:
            router.accepted = frozenset({endpoint_in_use, *router.config.routes.pinned_endpoints})
    accepted = sorted(router.accepted)
    for entry in entries:
        if entry.kind == "route" and entry.body["accepted"] == accepted:
            router.session_models[entry.body["seat"]] = ModelRef.parse(entry.body["model"])
    # A model that its endpoint no longer lists is forgotten, unless it gave the last reply.
    replies = (entry.message for entry in newest_first(entries) if entry.kind == "reply")
    last_model = next((message.model for message in replies if message), None)
    for seat, model in list(router.session_models.items()):
        if _is_missing_from_listing(router, model) and model != last_model:
            del router.session_models[seat]


async def choose_session_model(journal: Journal, router: Router, seat: str, roll: float) -> None:
    """Choose and log the model for `seat`, unless it is pinned or already chosen.

    `roll` is a random number from 0 to 1, which decides whether a new session tries another model.
    """
    restore_session_models(journal.entries, router)
    resolution = await router.fill_seat(seat)
    first_choice = resolution.models[0]
    if resolution.source == "pin":
        for skipped, reason in resolution.skipped.items():
            journal.notice_once(f"Skipping {skipped}, which is pinned: {reason}.")
    if resolution.source != "auto" or first_choice == router.session_models.get(seat):
        return
    settings = router.config.settings
    pass_rates = router.pass_rates.get(seat, {})
    may_explore = journal.entries[-1].turn == 1 and settings.explore and settings.outcomes == "on"
    explored = model_to_explore(resolution.models, pass_rates, roll) if may_explore else None
    model = explored or first_choice
    router.session_models[seat] = model
    journal.record("route", {"seat": seat, "model": str(model), "accepted": sorted(router.accepted)})
    if explored:
        journal.notice(
            f"Exploring: this session uses {explored} instead of {first_choice}, as it has had the fewest "
            f"runs ({pass_rates[explored].runs}). One new session in ten tries another model. "
            "Set explore = false to stop that."
        )


def _is_missing_from_listing(router: Router, model: ModelRef) -> bool:
    """Whether the model's endpoint has a list of models, and this one is not on it."""
    if model.endpoint not in router.endpoints:
        return False
    listing = router.gateway.catalogue.listing(router.endpoints[model.endpoint])
    if not listing:
        return False
    return model.name not in listing
