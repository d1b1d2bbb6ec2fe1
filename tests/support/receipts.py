"""Turns that Otto measures, for testing how front ends show them: a scripted one, and hand-made events."""

from tests.support.projects import ADD_TEST, PYTHON_PROJECT, create_project, right_fix
from tests.support.proof import Proof, bash, believing_judge, criteria, criterion
from tests.support.vendor import Say

# What the receipt of `script_right_fix` leads with, and a line of the output on the starting files.
FIX_SUMMARY = "3 tests: 1 fixed, 0 broken; tests untouched"
FAILURE_BEFORE = "assert -1 == 5"


def script_right_fix(world, *, runs_tests=True):
    """Make a project with a failing test, and script a worker that fixes it."""
    create_project(world, PYTHON_PROJECT)
    steps = [right_fix(), bash("pytest -q | tail -1")] if runs_tests else [right_fix()]
    world.connect().vendor.script(*steps, Say("It subtracted."))
    return Proof(world, criteria(criterion("fixed", "add adds")), believing_judge())


def script_explanation(world):
    """Script a good answer that no run can prove."""
    world.connect().vendor.respond = lambda request: Say("It is 4.")
    return Proof(world, criteria(criterion("answer", "The sum is given")), believing_judge())


def measured_tests(**more):
    lists = {name: [] for name in ("broken", "still_failing", "removed", "skipped", "edited")}
    return {"ran": 214, "fixed": [ADD_TEST], **lists, "commands": ["pytest -q"], **more}


def check_run(files, summary, output, exit_code=0):
    facts = {"exit_code": exit_code, "summary": summary, "seconds": 0.4, "output": output}
    return {"command": "pytest -q", "files": files, **facts}


def measured_mark(met="yes", measured="failed before, passes now", **more):
    judged = {"text": "add adds", "met": met, "why": "", "steps": [], "basis": "runs", "evidence": []}
    return judged | {"proof": "fixed", "measured": measured, "tests": [ADD_TEST], "runs": [0, 1], **more}


def measured_end(status="verified", **more):
    runs = [
        check_run("before", "213 passed, 1 failed", "E assert -1 == 5", exit_code=1),
        check_run("after", "214 passed", "214 passed in 0.3s"),
    ]
    figures = {"calls": 4, "seconds": 3.0, "cost": 0.5, "cost_partial": False}
    measured = {"tree": "ab12", "tests": measured_tests(), "runs": runs, "criteria": [measured_mark()]}
    return {"type": "turn_end", "turn": 1, "status": status, "text": "", **figures, **measured, **more}


def check_progress(state, files="after", text="", **more):
    return {
        "type": "check_progress",
        "state": state,
        "command": "pytest -q",
        "files": files,
        "confirms": False,
        "text": text,
        **more,
    }
