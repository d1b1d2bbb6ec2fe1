"""Scripted replies for the criteria call, the judge and the lessons call, which run beside the worker."""

import re
from collections import deque

from tests.support.vendor import Call, Say


def criteria(*items, kind="task", **more):
    """A reply that sets these criteria. Each is a bare string or a `criterion`. `more` has `edits_tests`."""
    return Say(calls=[Call("set_criteria", {"kind": kind, "criteria": list(items), **more})])


def criterion(proof, text):
    """A criterion with a type of proof, such as "fixed". The proof "bare" gives a bare string."""
    return text if proof == "bare" else {"text": text, "proof": proof}


def mark(met, *steps, why="as the record shows", **more):
    """One item of a verdict, citing these step numbers. `more` has `tests`."""
    return {"met": met, "steps": list(steps), "why": why, **more}


def verdict(*marks):
    """A reply in which the judge gives these marks."""
    return Say(calls=[Call("give_verdict", {"criteria": list(marks)})])


def believing_judge(*steps, **more):
    """A judge that marks every criterion met. It cites `steps`, or else the likeliest step.

    The likeliest step is the last command, or the last call if there was no command.
    """

    def judge(request):
        listed = data_in(request, "the criteria")
        count = len(re.findall(r"^\d+\. ", listed, re.MULTILINE))
        calls = re.findall(r"^Step (\d+): (\w+)(.*)", data_in(request, "the steps"), re.MULTILINE)
        calls = [(int(number), tool) for number, tool, rest in calls if "by Otto" not in rest]
        commands = [call for call in calls if call[1] == "execute_bash"]
        likeliest = [number for number, _ in (commands or calls)[-1:]]
        return verdict(*(mark("yes", *(steps or likeliest), **more) for _ in range(count)))

    return judge


def data_in(request, name):
    """The text of the request's data block with this name, such as "the diff". It is "" if there is none."""
    return request.all_text.partition(f'<data of="{name}">')[2].partition("</data>")[0]


def bash(command, **more):
    return Say(calls=[Call("execute_bash", {"command": command, **more})])


def write(path, content):
    return Say(calls=[Call("write_file", {"path": path, "content": content})])


def edit(path, old, new):
    return Say(calls=[Call("edit_file", {"path": path, "old": old, "new": new})])


def read(path):
    return Say(calls=[Call("read_file", {"path": path})])


class Proof:
    """Turns verification on, and scripts its calls.

    The last step of each list repeats. A step may be a function of the request. The properties list the
    requests that each role received: `asked` for criteria, `judged`, `distilled` for lessons, and `worked`.
    """

    def __init__(self, world, criteria, verdicts=(), lessons=()):
        self._vendor = world.vendor
        self._steps = {
            "set_criteria": deque(criteria if isinstance(criteria, list) else [criteria]),
            "give_verdict": deque(verdicts if isinstance(verdicts, list | tuple) else [verdicts]),
            "save_lessons": deque(lessons or [Say(calls=[Call("save_lessons", {"lessons": []})])]),
        }
        world.verify = True
        world.vendor.background = lambda request: None
        world.vendor.intercept(self._answer)

    asked = property(lambda self: self._requests("set_criteria"))
    judged = property(lambda self: self._requests("give_verdict"))
    distilled = property(lambda self: self._requests("save_lessons"))
    worked = property(lambda self: self._requests(None))

    def _role(self, request):
        return next((name for name in self._steps if name in request.tool_names), None)

    def _requests(self, role):
        return [seen for seen in self._vendor.requests if self._role(seen) == role]

    def _answer(self, request):
        if not (role := self._role(request)):
            return None
        steps = self._steps[role]
        assert steps, f"no {role} was scripted"
        step = steps.popleft() if len(steps) > 1 else steps[0]
        return step(request) if callable(step) else step
