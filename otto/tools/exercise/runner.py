"""Taking the steps, and reporting each as the machine saw it."""

import asyncio
from dataclasses import dataclass, field, replace

from otto.automation.driver import Driver, Observation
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

MAX_SECONDS = 600

_POLL_SECONDS = 0.05
_QUIET_SECONDS = 0.15
_SETTLE_SECONDS = 1.5
_NOTHING = Observation("")


@dataclass
class StepResult:
    """`telling` and `idle` say what held. The step failed if there are `faults`."""

    label: str
    screen_text: str = ""
    faults: list[str] = field(default_factory=list)
    evidence: list[str] = field(default_factory=list)
    inconclusive: list[str] = field(default_factory=list)
    proves_use: bool = False


class WalkRunner:
    """`taken` is empty, and `trouble` says why, if the thing never started."""

    def __init__(self, plan: WalkPlan, driver: Driver) -> None:
        self.plan, self._driver = plan, driver
        self.results: list[StepResult] = []
        self.start_error = ""
        self._observation = self._baseline = _NOTHING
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
                self.results.append(result := StepResult(step.label))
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
        kind = self.plan.kind
        if step.action:
            await self._record_baseline(result)
            if result.faults:
                return
            self._typed += [step.action.text] * (step.action.do != "key")
            self._typed += [step.action.on] * (step.action.do in ("run", "request", "open"))
            self._was_operated = operates_program(step) or (
                self._was_operated and not self._observation.is_final
            )
            await self._driver.act(step.action)
        evidence, inconclusive = await asyncio.to_thread(
            classify_expectations, kind, step, self._baseline, self._typed
        )
        clock = asyncio.get_running_loop().time
        deadline = clock() + step.wait
        # What holds already must still hold once the move has had its effect.
        await (self._observe(result) if evidence else self._observe_until_stable(result))
        while (unmet := await asyncio.to_thread(unmet_expectations, kind, step, self._observation)) and not (
            result.faults or self._observation.is_final or clock() >= deadline
        ):
            await asyncio.sleep(_POLL_SECONDS)
            await self._observe(result)
        result.faults += unmet
        if not result.faults:
            result.evidence, result.inconclusive, result.proves_use = (
                evidence,
                inconclusive,
                bool(evidence) and self._was_operated,
            )
        if evidence or self._observation.is_final:
            self._typed = []

    async def _record_baseline(self, result: StepResult) -> None:
        """Note how things stand, so that only what the move changes counts for it."""
        if self.plan.kind in ("cli", "api"):
            self._baseline = Observation(f"{self._baseline.text[-200_000:]}\n{self._observation.text}")
            return
        await (self._observe_until_stable(result) if len(self.results) == 1 else self._observe(result))
        self._baseline = self._observation

    async def _check_after_last_step(self, step: WalkStep, result: StepResult) -> None:
        """A program can show the right thing and then fall over."""
        if not self._observation.is_final:
            shown, before = result.screen_text, self._observation.code
            await self._observe_until_stable(result)
            if self._observation.code not in (before, step.code) and is_failure_code(
                self.plan.kind, self._observation.code
            ):
                result.faults.append(f"then the {code_name(self.plan.kind)} was {self._observation.code}")
            if not result.faults:
                result.screen_text = shown

    async def _observe(self, result: StepResult) -> None:
        observation = await self._driver.observe()
        self._observation = replace(observation, text=printable(observation.text))
        result.screen_text = self._observation.text
        result.faults += observation.faults

    async def _observe_until_stable(self, result: StepResult) -> None:
        clock = asyncio.get_running_loop().time
        deadline, last = clock() + _SETTLE_SECONDS, None
        await self._observe(result)
        while not (
            self._observation.is_final
            or result.faults
            or self._observation.text == last
            or clock() >= deadline
        ):
            last = self._observation.text
            await asyncio.sleep(_QUIET_SECONDS)
            await self._observe(result)
