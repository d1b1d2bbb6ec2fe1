"""Carries out the steps of a walk, and records what each one showed. A `Driver` operates the program.

A step is an action, such as a click, and expectations of what the program then shows.
"""

import asyncio
from dataclasses import dataclass, field, replace

from otto.automation.driver import Driver, UiObservation
from otto.core.errors import ToolError
from otto.core.text import printable
from otto.tools.exercise.assertions import (
    classify_expectations,
    code_name,
    is_failure_code,
    operates_program,
    unmet_expectations,
)
from otto.tools.exercise.plan import WalkPlan, WalkStep

# The time limit for a whole walk.
MAX_SECONDS = 600

_POLL_SECONDS = 0.05
# The screen is stable if two observations this far apart are the same. The wait for that ends after
# `_SETTLE_SECONDS`.
_QUIET_SECONDS = 0.15
_SETTLE_SECONDS = 1.5

_MAX_BASELINE_CHARS = 200_000
_NOTHING = UiObservation("")


@dataclass
class StepResult:
    """The outcome of one step."""

    label: str
    # What the program showed at the end of the step.
    screen_text: str = ""
    # What went wrong. The step failed if there is anything here.
    faults: list[str] = field(default_factory=list)
    # The expectations that were met and could have failed.
    evidence: list[str] = field(default_factory=list)
    # The expectations that were met but prove nothing.
    inconclusive: list[str] = field(default_factory=list)
    # Whether there is evidence from operating the program, and not only from starting it.
    proves_use: bool = False


class WalkRunner:
    """Runs one walk, and stops at the first step that fails.

    Afterwards `results` has an item for each step that was tried. If the program never started, it is empty
    and `start_error` says why.
    """

    def __init__(self, plan: WalkPlan, driver: Driver) -> None:
        self.plan = plan
        self.results: list[StepResult] = []
        self.start_error = ""
        self._driver = driver
        self._observation = _NOTHING
        # What the program showed before the latest action.
        self._baseline = _NOTHING
        # What has been typed since an expectation last gave evidence. Seeing it echoed proves nothing.
        self._typed: list[str] = []
        self._was_operated = False

    async def run(self) -> None:
        limit = asyncio.timeout(MAX_SECONDS)
        try:
            self._check_verbs()
            async with limit:
                await self._run_steps()
        except TimeoutError:
            if not limit.expired():
                raise
            self._fail(f"The walk was stopped after {MAX_SECONDS} s.")
        finally:
            await self._driver.close()

    def _check_verbs(self) -> None:
        for number, step in enumerate(self.plan.steps, 1):
            if step.action and step.action.do not in self._driver.verbs:
                verbs = ", ".join(self._driver.verbs)
                raise ToolError(
                    f"Step {number}: kind `{self.plan.kind}` has no `{step.action.do}`. Use {verbs}."
                )

    async def _run_steps(self) -> None:
        try:
            await self._driver.start(self.plan.target)
            for step in self.plan.steps:
                result = StepResult(step.label)
                self.results.append(result)
                await self._run_step(step, result)
                if result.faults:
                    return
            await self._check_after_last_step(self.plan.steps[-1], self.results[-1])
        except ToolError as error:
            self._fail(str(error))

    def _fail(self, reason: str) -> None:
        if self.results:
            self.results[-1].faults.append(reason)
        else:
            self.start_error = reason

    async def _run_step(self, step: WalkStep, result: StepResult) -> None:
        if step.action:
            await self._record_baseline(result)
            if result.faults:
                return
            if step.action.do != "key":
                self._typed.append(step.action.text)
            if step.action.do in ("run", "request", "open"):
                self._typed.append(step.action.on)
            # If an earlier step operated the program, that still counts while the same program is running.
            still_operated = self._was_operated and not self._observation.is_final
            self._was_operated = operates_program(step) or still_operated
            await self._driver.act(step.action)
        evidence, inconclusive = await asyncio.to_thread(
            classify_expectations, self.plan.kind, step, self._baseline, self._typed
        )
        await self._wait_for_expectations(step, result, expects_change=bool(evidence))
        if not result.faults:
            result.evidence = evidence
            result.inconclusive = inconclusive
            result.proves_use = bool(evidence) and self._was_operated
        if evidence or self._observation.is_final:
            self._typed = []

    async def _wait_for_expectations(
        self, step: WalkStep, result: StepResult, *, expects_change: bool
    ) -> None:
        """Observe until the step's expectations are met. Any that never are become faults."""
        clock = asyncio.get_running_loop().time
        deadline = clock() + step.wait
        if expects_change:
            await self._observe(result)
        else:
            # The expectations were met already. They must still be met once the action has had its effect.
            await self._observe_until_stable(result)
        while True:
            unmet = await asyncio.to_thread(unmet_expectations, self.plan.kind, step, self._observation)
            if not unmet or result.faults or self._observation.is_final or clock() >= deadline:
                break
            await asyncio.sleep(_POLL_SECONDS)
            await self._observe(result)
        result.faults += unmet

    async def _record_baseline(self, result: StepResult) -> None:
        """Record what shows before an action, so that only what the action changes counts as evidence."""
        if self.plan.kind in ("cli", "api"):
            # A command and an API have no screen, so the baseline is all of the earlier output.
            earlier = self._baseline.text[-_MAX_BASELINE_CHARS:]
            self._baseline = UiObservation(f"{earlier}\n{self._observation.text}")
            return
        if len(self.results) == 1:
            # The program has only just started, and may still be drawing.
            await self._observe_until_stable(result)
        else:
            await self._observe(result)
        self._baseline = self._observation

    async def _check_after_last_step(self, step: WalkStep, result: StepResult) -> None:
        """Watch a little longer, because a program can show the right thing and then crash."""
        if self._observation.is_final:
            return
        text_at_step = result.screen_text
        code_at_step = self._observation.code
        await self._observe_until_stable(result)
        code = self._observation.code
        if code not in (code_at_step, step.code) and is_failure_code(self.plan.kind, code):
            result.faults.append(f"then the {code_name(self.plan.kind)} was {code}")
        if not result.faults:
            result.screen_text = text_at_step

    async def _observe(self, result: StepResult) -> None:
        observation = await self._driver.observe()
        self._observation = replace(observation, text=printable(observation.text))
        result.screen_text = self._observation.text
        result.faults += observation.faults

    async def _observe_until_stable(self, result: StepResult) -> None:
        clock = asyncio.get_running_loop().time
        deadline = clock() + _SETTLE_SECONDS
        previous_text = None
        await self._observe(result)
        while not (
            self._observation.is_final
            or result.faults
            or self._observation.text == previous_text
            or clock() >= deadline
        ):
            previous_text = self._observation.text
            await asyncio.sleep(_QUIET_SECONDS)
            await self._observe(result)
