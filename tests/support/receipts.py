"""Hand-made events of a turn that Otto measured, for testing how front ends word them."""

ADD_TEST = "tests/test_calc.py::test_add"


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
        "text": text,
        **more,
    }
