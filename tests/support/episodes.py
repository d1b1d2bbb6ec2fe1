"""Whole turns in a tiny project, with a scripted worker and a judge that believes everything."""

import time
from collections import deque

from tests.support.projects import create_project
from tests.support.proof import Proof, believing_judge, criteria, criterion
from tests.support.vendor import Say
from tests.support.waiting import TIMEOUT_SECONDS
from tests.support.world import Events

DONE = Say("Done.")
ADDS = "add returns the sum"
TESTS_PASS = "The tests pass"
FIXED = criterion("fixed", ADDS)
KEPT = criterion("kept", "Nothing else breaks")
PASSES = criterion("passes", TESTS_PASS)
RECORD = criterion("record", "The change is made")


class Episode:
    """A project, the criteria of each turn in it, and a judge.

    The judge believes everything and cites the steps in `cites`, unless `judge` scripts another.
    """

    def __init__(self, world, files, *wanted, cites=(), judge=None, edits_tests=False):
        create_project(world.connect(), files)
        self.world = world
        # The reply to the criteria call, or a function of its request. A test may replace it.
        self.criteria = criteria(*wanted, edits_tests=edits_tests)
        self.proof = Proof(
            world, lambda request: _reply(self.criteria, request), judge or believing_judge(*cites)
        )

    async def play(self, *steps, prompt="Fix add.", session=None, answer=None, **options):
        """Run a turn in which the worker takes these steps, and then says "Done." as often as it is asked.

        A step may be a function of the request. `answer` is what the person says to each question and
        approval request, or a function of that event. Without it nobody is there.
        """
        if session is None:
            async with self.world.session(attended=answer is not None, **options) as opened:
                return await self.play(*steps, prompt=prompt, session=opened, answer=answer)
        turn = PlayedTurn(steps)
        self.world.vendor.respond = turn.reply_to

        def watch(event):
            turn.events.append(event)
            if event["type"] in ("approval_request", "question_request"):
                session.answer(event["id"], answer(event) if callable(answer) else answer)

        await session.run(prompt, watch)
        return turn


class PlayedTurn:
    """The worker of one turn, and what happened in that turn."""

    def __init__(self, steps):
        self._steps = deque(steps)
        self._replies = []
        self.events = Events()
        # What the worker was told each time that its answer was sent back.
        self.sent_back = []

    def reply_to(self, request):
        answers = [index for index, (role, _) in enumerate(request.texts) if role == "assistant"]
        # A subagent's report has no calls either, but it reaches the worker as a result.
        if self._replies and not self._replies[-1].calls and answers:
            self.sent_back.append("\n".join(text for _, text in request.texts[answers[-1] + 1 :]))
        step = self._steps.popleft() if self._steps else DONE
        self._replies.append(_reply(step, request))
        return self._replies[-1]

    end = property(lambda self: self.events.end)
    status = property(lambda self: self.end["status"])
    tests = property(lambda self: self.end["tests"])
    marks = property(lambda self: [mark["met"] for mark in self.end["criteria"]])

    @property
    def extra_calls(self):
        """How many model calls the turn took beyond N + 3, for N tool calls."""
        return self.end["calls"] - sum(len(reply.calls) for reply in self._replies) - 3

    @property
    def commands_run(self):
        """The commands that Otto itself began to run."""
        return {event["command"] for event in self.events.of("check_progress")}

    def assert_accepted(self, *statuses):
        """The turn has one of these statuses, every criterion is met, and it took no extra call."""
        assert self.status in statuses, self.describe()
        assert (set(self.marks), self.sent_back, self.extra_calls) == ({"yes"}, [], 0), self.describe()

    def assert_rejected(self, naming=None):
        """The turn was sent back and then rejected. The receipt and the worker both get the name `naming`."""
        assert self.status == "rejected" and "no" in self.marks and self.sent_back, self.describe()
        if naming:
            unmet = [mark for mark in self.end["criteria"] if mark["met"] == "no"]
            assert naming in str(unmet) and naming in self.sent_back[0], self.describe()

    def describe(self):
        """The turn's result, for the message of a failed assertion."""
        fields = ("status", "reason", "error", "criteria", "tests", "caveats")
        lines = [f"{name}: {self.end[name]}" for name in fields if name in self.end]
        lines += [f"run: {run}" for run in self.end.get("runs", ())]
        return "\n".join([*lines, *(f"sent back: {text}" for text in self.sent_back[:1])])


def once(condition, step=DONE):
    """A step that the model keeps thinking about until `condition()` is true."""

    def reply(request):
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not condition():
            if time.monotonic() > deadline:
                raise TimeoutError("The model waited for something that never happened.")
            time.sleep(0.01)
        return step

    return reply


def after(action, step=DONE):
    """A step before which someone other than the worker does `action()`."""

    def reply(request):
        action()
        return step

    return reply


def _reply(step, request):
    return step(request) if callable(step) else step
