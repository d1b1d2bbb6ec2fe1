"""Taking the steps, and reporting each as the machine saw it."""

import asyncio
from dataclasses import dataclass, field, replace

from otto.automation.driver import Driver, Observation
from otto.core.errors import ToolError
from otto.core.text import printable
from otto.tools.exercise.assertions import bad_code, code_name, misses, operates, weigh
from otto.tools.exercise.plan import WalkPlan, WalkStep

MOST_SECONDS = 600

_POLL_SECONDS = 0.05
_QUIET_SECONDS = 0.15
_SETTLE_SECONDS = 1.5
_NOTHING = Observation("")


@dataclass
class StepResult:
    """`telling` and `idle` say what held. The step failed if there are `faults`."""

    label: str
    seen: str = ""
    faults: list[str] = field(default_factory=list)
    telling: list[str] = field(default_factory=list)
    idle: list[str] = field(default_factory=list)
    used: bool = False


class Walk:
    """`taken` is empty, and `trouble` says why, if the thing never started."""

    def __init__(self, plan: WalkPlan, driver: Driver) -> None:
        self.plan, self._driver = plan, driver
        self.taken: list[StepResult] = []
        self.trouble = ""
        self._sight = self._before = _NOTHING
        self._typed: list[str] = []
        self._operated = False

    async def run(self) -> None:
        limit = asyncio.timeout(MOST_SECONDS)
        try:
            self._check_verbs()
            async with limit:
                await self._go()
        except TimeoutError:
            if not limit.expired():
                raise
            self._fail(f"The walk was stopped after {MOST_SECONDS} s.")
        finally:
            await self._driver.close()

    def _check_verbs(self) -> None:
        for number, stride in enumerate(self.plan.strides, 1):
            if stride.move and stride.move.do not in self._driver.verbs:
                verbs = ", ".join(self._driver.verbs)
                raise ToolError(
                    f"Step {number}: kind `{self.plan.kind}` has no `{stride.move.do}`. Use {verbs}."
                )

    async def _go(self) -> None:
        try:
            await self._driver.start(self.plan.target)
            for stride in self.plan.strides:
                self.taken.append(taken := StepResult(stride.label))
                await self._take(stride, taken)
                if taken.faults:
                    return
            await self._last_look(self.plan.strides[-1], self.taken[-1])
        except ToolError as error:
            self._fail(str(error))

    def _fail(self, why: str) -> None:
        if self.taken:
            self.taken[-1].faults.append(why)
        else:
            self.trouble = why

    async def _take(self, stride: WalkStep, taken: StepResult) -> None:
        kind = self.plan.kind
        if stride.move:
            await self._prepare(taken)
            if taken.faults:
                return
            self._typed += [stride.move.text] * (stride.move.do != "key")
            self._typed += [stride.move.on] * (stride.move.do in ("run", "request", "open"))
            self._operated = operates(stride) or (self._operated and not self._sight.final)
            await self._driver.act(stride.move)
        telling, idle = await asyncio.to_thread(weigh, kind, stride, self._before, self._typed)
        clock = asyncio.get_running_loop().time
        deadline = clock() + stride.wait
        # What holds already must still hold once the move has had its effect.
        await (self._look(taken) if telling else self._settle(taken))
        while (missed := await asyncio.to_thread(misses, kind, stride, self._sight)) and not (
            taken.faults or self._sight.final or clock() >= deadline
        ):
            await asyncio.sleep(_POLL_SECONDS)
            await self._look(taken)
        taken.faults += missed
        if not taken.faults:
            taken.telling, taken.idle, taken.used = telling, idle, bool(telling) and self._operated
        if telling or self._sight.final:
            self._typed = []

    async def _prepare(self, taken: StepResult) -> None:
        """Note how things stand, so that only what the move changes counts for it."""
        if self.plan.kind in ("cli", "api"):
            self._before = Observation(f"{self._before.text[-200_000:]}\n{self._sight.text}")
            return
        await (self._settle(taken) if len(self.taken) == 1 else self._look(taken))
        self._before = self._sight

    async def _last_look(self, stride: WalkStep, taken: StepResult) -> None:
        """A program can show the right thing and then fall over."""
        if not self._sight.final:
            shown, before = taken.seen, self._sight.code
            await self._settle(taken)
            if self._sight.code not in (before, stride.code) and bad_code(self.plan.kind, self._sight.code):
                taken.faults.append(f"then the {code_name(self.plan.kind)} was {self._sight.code}")
            if not taken.faults:
                taken.seen = shown

    async def _look(self, taken: StepResult) -> None:
        sight = await self._driver.see()
        self._sight = replace(sight, text=printable(sight.text))
        taken.seen = self._sight.text
        taken.faults += sight.faults

    async def _settle(self, taken: StepResult) -> None:
        clock = asyncio.get_running_loop().time
        deadline, last = clock() + _SETTLE_SECONDS, None
        await self._look(taken)
        while not (self._sight.final or taken.faults or self._sight.text == last or clock() >= deadline):
            last = self._sight.text
            await asyncio.sleep(_QUIET_SECONDS)
            await self._look(taken)
