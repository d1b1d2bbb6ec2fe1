"""The agent that a benchmark measures: Otto's real runtime, wrapped for use in one trial.

A trial's result is a JSON object called a row.
"""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from otto.core.events import Emit, Event
from otto.core.messages import Json, ModelRef
from otto.core.models import Reply, Request
from otto.core.options import Options
from otto.evals.options import RunOptions
from otto.evals.task import Attempt, Task, TrialEnvironment
from otto.presentation.session_markdown import to_markdown
from otto.routing.budget import Budget
from otto.routing.caller import BudgetedModelClient
from otto.routing.usage_ledger import UsageTotal
from otto.runtime.runtime import AgentRuntime
from otto.runtime.session import AgentSession
from otto.sessions.session_rows import new_session_id

if TYPE_CHECKING:
    from otto.core.event_types import TurnEndEvent

# The limits for one call of `TrialAgent.ask`, including its retries.
_MAX_ASK_CALLS = 8
_MAX_ASK_SECONDS = 3600.0
# A model call's `job` says what the call is for. A turn needs the calls for these jobs, but it continues if a
# call for any other job fails.
_ESSENTIAL_JOBS = ("work", "compaction", "document")
# The error text of a model call that Otto itself stopped.
_STOPPED = "Stopped."


class ProviderFailure(Exception):
    """No model could answer, so the trial says nothing about the agent."""


class TrialAgent:
    """Runs Otto on one task, and keeps its transcript and what it spent."""

    def __init__(self, runtime: AgentRuntime, options: RunOptions, hidden_paths: Sequence[Path]) -> None:
        self.runtime = runtime
        self.options = options
        # Once this is set, requests count as the grader's cost, and not as the agent's.
        self.is_grading = False
        self.transcript = ""
        # This is set even if `run` is cancelled, or raises because the turn failed.
        self.last_attempt = Attempt()
        self._hidden_paths = tuple(hidden_paths)
        # The usage ledger, which records the cost of each model call, adds up the calls by session id.
        self._agent_session_id = new_session_id()
        self._grader_session_id = new_session_id()

    async def run(self, task: Task, environment: TrialEnvironment) -> Attempt:
        """Run one turn, with no user to answer questions. Every process that it starts is ended."""
        self._set_time_limits(task, environment)
        session = self.runtime.open_session(self._session_options(environment))
        self._agent_session_id = session.log.id
        last_call_error: str | None = None

        def note_call_error(event: Event) -> None:
            nonlocal last_call_error
            if event["type"] == "call_ended" and event.get("job") in _ESSENTIAL_JOBS:
                last_call_error = event["error"]

        try:
            end = await _run_turn(session, task.prompt, environment, note_call_error)
            self.last_attempt = Attempt(end["text"], end["status"], session.replay())
        except asyncio.CancelledError:
            self.last_attempt = Attempt("", "cancelled", session.replay())
            raise
        finally:
            if session.log.entries:
                self.transcript = "".join(to_markdown(self.runtime.store.archive(session.log.id)))
            await self.runtime.close_session(session)
        _raise_unless_gradable(end, last_call_error)
        return self.last_attempt

    async def ask(self, seat: str, request: Request, model: str | None = None) -> Reply:
        """Send one request outside any turn, to `model` or else to the run's model. Raises `OttoError`."""
        model_ref = ModelRef.parse(model) if model else self.options.model_ref
        router = self.runtime.new_router(Options(model=model_ref))
        if self.is_grading:
            session_id = self._grader_session_id
            seconds = _MAX_ASK_SECONDS
        else:
            session_id = self._agent_session_id
            seconds = self.options.max_seconds or _MAX_ASK_SECONDS
        budget = Budget(_MAX_ASK_CALLS, seconds)
        client = BudgetedModelClient(router, budget, session_id, _ignore, _ignore)
        return await client.call(seat, request, _ignore)

    def usage(self) -> Json:
        """The calls, tokens and cost of the trial, as fields of its row.

        The grader's usage is not included in those totals. It is in the field `grading`.
        """
        ledger = self.runtime.gateway.ledger
        fields = dict(_usage_fields(ledger.total(self._agent_session_id)))
        for group in ("seat", "tool", "model"):
            totals = ledger.totals_by(group, self._agent_session_id)
            fields[f"by_{group}"] = {total.name: _usage_fields(total) for total in totals}
        fields["grading"] = _usage_fields(ledger.total(self._grader_session_id))
        return fields

    def _session_options(self, environment: TrialEnvironment) -> Options:
        return Options(
            environment.workspace,
            model=self.options.model_ref,
            permissions=self.options.permissions,
            max_calls=self.options.max_calls,
            verify=self.options.verify,
            container=environment.container,
            profile=environment.profile,
            tools=environment.tools,
            hidden=self._hidden_paths,
            personal=False,
            without=environment.excluded_tools,
        )

    def _set_time_limits(self, task: Task, environment: TrialEnvironment) -> None:
        """Set the time limits of the turn and of each command, both multiplied by `time_scale`.

        The turn gets the task's time limit or the run's, whichever is shorter.
        """
        settings = self.runtime.reload_config().settings
        limits = [limit for limit in (task.seconds, self.options.max_seconds) if limit]
        turn_seconds = min(limits, default=settings.max_turn_seconds)
        self.runtime.environ["OTTO_MAX_TURN_SECONDS"] = str(turn_seconds * environment.time_scale)
        self.runtime.environ["OTTO_COMMAND_TIMEOUT"] = str(settings.command_timeout * environment.time_scale)


async def _run_turn(
    session: AgentSession, prompt: str, environment: TrialEnvironment, emit: Emit
) -> TurnEndEvent:
    async def run_to_end() -> TurnEndEvent:
        end = await session.run(prompt, emit, attachments=environment.attachments)
        await session.finish_background()
        return end

    # A turn catches a cancellation and ends normally. With `shield`, the cancellation is raised here instead,
    # so the caller sees it.
    turn = asyncio.create_task(run_to_end())
    try:
        return await asyncio.shield(turn)
    except asyncio.CancelledError:
        session.cancel()
        await asyncio.gather(turn, return_exceptions=True)
        raise


def _raise_unless_gradable(end: TurnEndEvent, last_call_error: str | None) -> None:
    """Raise if the turn was ended by a provider's outage, or by a bug in Otto."""
    if end["status"] == "failed" and last_call_error:
        raise ProviderFailure(end["error"])
    # Retries count towards the budget, so an outage can use up a small budget before the turn fails.
    # A call that the time limit stopped is not an outage.
    if end["status"] == "over_budget" and last_call_error not in (None, _STOPPED):
        raise ProviderFailure(last_call_error)
    if "internal error" in end.get("error", ""):
        raise RuntimeError(end["error"])


def _usage_fields(total: UsageTotal) -> Json:
    """Convert a usage total to the fields of a report.

    In a report, `fresh_tokens` counts all tokens that were not read from a cache, including the output.
    """
    counts = total.to_json()
    fresh_tokens = counts["fresh_tokens"] + counts["output_tokens"]
    return {
        "calls": counts["requests"],
        "tokens": fresh_tokens + counts["cached_tokens"],
        "fresh_tokens": fresh_tokens,
        "cost": counts["cost"],
        "cost_partial": counts["cost_partial"],
    }


def _ignore(progress: object) -> None:
    """Discard a progress update, because nothing displays the progress of a request that `ask` makes."""
