"""A scripted turn that a test can hold before its answer and before its verdict, to send a second message."""

import threading

from tests.support.proof import Proof, criteria, criterion, mark, verdict
from tests.support.vendor import Say
from tests.support.waiting import TIMEOUT_SECONDS


class HeldTurn:
    """Scripts "make it so", whose first answer is rejected, and any later message that says "thanks".

    The first answer waits for `answer`, and the first verdict for `verdict`. Leaving the block frees both.
    """

    def __init__(self, world):
        self.answer = threading.Event()
        self.verdict = threading.Event()
        world.connect().vendor.respond = self._work
        self.proof = Proof(world, self._set_criteria, [self._reject, verdict(mark("yes"))])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.answer.set()
        self.verdict.set()

    def _work(self, request):
        if "thanks" in request.all_text:
            return Say("Welcome.")
        self.answer.wait(10 * TIMEOUT_SECONDS)
        return Say("Reworked." if self.proof.judged else "First answer.")

    def _set_criteria(self, request):
        return criteria(kind="chat") if "thanks" in request.all_text else criteria(criterion("answer", "So"))

    def _reject(self, request):
        self.verdict.wait(10 * TIMEOUT_SECONDS)
        return verdict(mark("no", why="It is not so."))
