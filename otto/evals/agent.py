"""The real agent, through the runtime, as one trial uses it."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from otto.core.events import Event
from otto.core.messages import Json, ModelRef
from otto.core.models import Reply, Request
from otto.core.options import Options
from otto.evals.benchmark import Attempt, Task, TrialEnvironment
from otto.evals.plan import RunOptions
from otto.presentation.session_markdown import to_markdown
from otto.routing.budget import Budget
from otto.routing.caller import BudgetedModelClient
from otto.runtime.runtime import AgentRuntime
from otto.runtime.session import AgentSession
from otto.sessions.session_rows import new_session_id

_ASK_CALLS, _ASK_SECONDS = 8, 3600.0


class ProviderFailure(Exception):
    """No model could answer, which says nothing of the agent."""


class TrialAgent:
    """Requests made before `grading` is set are the trial's cost, and those after it the grader's."""

    def __init__(self, runtime: AgentRuntime, choices: RunOptions, hidden: Sequence[Path]) -> None:
        self.runtime, self.options = runtime, choices
        self.is_grading = False
        self.transcript = ""
        self.last_attempt = Attempt()
        self._hidden = tuple(hidden)
        self._accounts = {False: new_session_id(), True: new_session_id()}

    async def run(self, task: Task, stage: TrialEnvironment) -> Attempt:
        """One turn, with nobody there to ask. Whatever it started has ended when this returns."""
        choices = self.options
        options = Options(
            stage.workspace,
            model=_model(choices.model),
            permissions=choices.permissions,
            max_calls=choices.max_calls,
            verify=choices.verify,
            container=stage.container,
            profile=stage.profile,
            tools=stage.tools,
            hidden=self._hidden,
            personal=False,
            without=stage.excluded_tools,
        )
        self._limit_time(task, stage)
        session = self.runtime.open_session(options)
        self._accounts[False] = session.log.id
        calls: list[Event] = []
        try:
            end = await self._turn(session, task.prompt, stage, calls)
            self.last_attempt = Attempt(end["text"], end["status"], session.replay())
        except asyncio.CancelledError:
            self.last_attempt = Attempt("", "cancelled", session.replay())
            raise
        finally:
            if session.log.entries:
                self.transcript = "".join(to_markdown(self.runtime.store.archive(session.log.id)))
            await self.runtime.close_session(session)
        if end["status"] == "failed" and calls and calls[-1]["error"]:
            raise ProviderFailure(end["error"])
        # Retries are charged, so an outage can use up a small budget before the turn fails.
        # A call that the clock stopped is no outage.
        if end["status"] == "over_budget" and calls and calls[-1]["error"] not in (None, "Stopped."):
            raise ProviderFailure(calls[-1]["error"])
        if "internal error" in end.get("error", ""):
            raise RuntimeError(end["error"])
        return self.last_attempt

    async def ask(self, seat: str, request: Request, model: str | None = None) -> Reply:
        """One request to the bare model, or to `model`. Raises `OttoError`."""
        router = self.runtime.new_router(Options(model=_model(model or self.options.model)))
        budget = Budget(_ASK_CALLS, (not self.is_grading and self.options.max_seconds) or _ASK_SECONDS)
        caller = BudgetedModelClient(
            router, budget, self._accounts[self.is_grading], lambda event: None, lambda text: None
        )
        return await caller.call(seat, request, lambda delta: None)

    def usage(self) -> Json:
        ledger, account = self.runtime.gateway.ledger, self._accounts[False]
        groups = {
            f"by_{group}": {
                total.name: _figures(total.to_json()) for total in ledger.totals_by(group, account)
            }
            for group in ("seat", "tool", "model")
        }
        grading = _figures(ledger.total(self._accounts[True]).to_json())
        return {**_figures(ledger.total(account).to_json()), **groups, "grading": grading}

    def _limit_time(self, task: Task, stage: TrialEnvironment) -> None:
        settings = self.runtime.reload_config().settings
        limits = [limit for limit in (task.seconds, self.options.max_seconds) if limit]
        seconds = min(limits, default=settings.max_turn_seconds) * stage.time_scale
        self.runtime.environ["OTTO_MAX_TURN_SECONDS"] = str(seconds)
        self.runtime.environ["OTTO_COMMAND_TIMEOUT"] = str(settings.command_timeout * stage.time_scale)

    async def _turn(
        self, session: AgentSession, prompt: str, stage: TrialEnvironment, calls: list[Event]
    ) -> Event:
        def watch(event: Event) -> None:
            if event["type"] == "call_ended" and event.get("job") in ("work", "compaction", "document"):
                calls.append(event)

        async def whole() -> Event:
            end = await session.run(prompt, watch, attachments=stage.attachments)
            await session.finish_background()
            return end

        # A turn takes a cancellation as its own ending, and this one must reach the runner.
        turn = asyncio.create_task(whole())
        try:
            return await asyncio.shield(turn)
        except asyncio.CancelledError:
            session.cancel()
            await asyncio.gather(turn, return_exceptions=True)
            raise


def _model(name: str | None) -> ModelRef | None:
    return ModelRef.parse(name) if name else None


def _figures(total: Json) -> Json:
    """Fresh tokens are all that were not read from a cache, output included."""
    fresh = total["fresh_tokens"] + total["output_tokens"]
    return {
        "calls": total["requests"],
        "tokens": fresh + total["cached_tokens"],
        "fresh_tokens": fresh,
        "cost": total["cost"],
        "cost_partial": total["cost_partial"],
    }
