"""Answers for Otto's checking calls, in tests that are about something else."""

from tests.support.vendor import Call, Say

ANSWERS = {
    # Otto judges a conversation only if it changes files, and then by one general criterion.
    "set_criteria": {"kind": "chat", "criteria": []},
    "give_verdict": {"criteria": [{"met": "yes", "steps": [], "why": "as the record shows"}]},
    "save_lessons": {"lessons": []},
}


def answer_checking_call(request):
    """The reply to a criteria call, a judge or a lesson call. None for any other request."""
    for name, arguments in ANSWERS.items():
        if name in request.tool_names:
            return Say(calls=[Call(name, arguments)])
    return None
