"""A session keeps the model that it began with. Now and then, a new one begins with another."""

from collections.abc import Sequence

from otto.agent.journal import Journal
from otto.core.entries import Entry, latest
from otto.core.messages import ModelRef
from otto.routing.ranking import model_to_explore
from otto.routing.router import Router


def restore_session_models(entries: Sequence[Entry], router: Router) -> None:
    """Accepting another endpoint is a wish for it to be used, so a choice made before that lapses."""
    last = latest(entries, "route")
    if last and router.config.implicit:
        # A key that has since turned up in the environment doesn't take the session over.
        in_use = ModelRef.parse(last.body["model"]).endpoint
        if in_use in router.endpoints and in_use not in router.accepted:
            router.accepted = frozenset({in_use, *router.config.routes.pinned_endpoints})
    accepted = sorted(router.accepted)
    for entry in entries:
        if entry.kind == "route" and entry.body["accepted"] == accepted:
            router.session_models[entry.body["seat"]] = ModelRef.parse(entry.body["model"])
    # A model that answered last time is kept even if its endpoint doesn't list it.
    answered = next((e.message.model for e in reversed(entries) if e.kind == "reply" and e.message), None)
    for seat, model in list(router.session_models.items()):
        listing = model.endpoint in router.endpoints and router.gateway.catalogue.listing(
            router.endpoints[model.endpoint]
        )
        if listing and model.name not in listing and model != answered:
            del router.session_models[seat]


async def choose_session_model(journal: Journal, router: Router, seat: str, roll: float) -> None:
    restore_session_models(journal.entries, router)
    resolution = await router.fill_seat(seat)
    model = resolution.models[0]
    for skipped, why in resolution.skipped.items() if resolution.source == "pin" else ():
        journal.notice_once(f"Passing over {skipped}, which is pinned: {why}.")
    if resolution.source != "auto" or model == router.session_models.get(seat):
        return
    settings, records = router.config.settings, router.pass_rates.get(seat, {})
    may_explore = journal.entries[-1].turn == 1 and settings.explore and settings.outcomes == "on"
    explored = model_to_explore(resolution.models, records, roll) if may_explore else None
    router.session_models[seat] = explored or model
    accepted = sorted(router.accepted)
    journal.record("route", {"seat": seat, "model": str(router.session_models[seat]), "accepted": accepted})
    if explored:
        journal.notice(
            f"Exploring: this session uses {explored} instead of {model}, as it has had the fewest runs "
            f"({records[explored].runs}). One new session in ten does; set explore = false to stop that."
        )
