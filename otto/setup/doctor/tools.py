"""The optional tools: which are on offer, and how to get the others."""

from collections.abc import Mapping
from itertools import groupby

from otto.execution.shells import find_program
from otto.routing.resolve import explain_empty_seat
from otto.routing.router import Router
from otto.routing.seats import seat_table
from otto.setup.doctor.finding import DoctorCheck, Finding
from otto.tools.registry import optional_tools_by_name


def check_tools(environ: Mapping[str, str], router: Router) -> list[Finding]:
    """One that is missing is no fault, so it doesn't warn."""
    wants = {}
    for name, sense in optional_tools_by_name().items():
        seat = sense.seat and router.resolve(sense.seat)
        advice = [sense.missing_requirement(lambda program: find_program(program, environ) is not None)]
        if seat and not seat.chain:
            pin = f"otto route {sense.seat} --pin ENDPOINT:MODEL"
            advice.append(f"{explain_empty_seat(seat, seat_table())} Add one in `otto setup`, or: {pin}")
        wants[name] = " ".join(filter(None, advice))
    findings = []
    for advice_given, names in groupby(sorted(wants, key=wants.__getitem__), wants.__getitem__):
        listed = ", ".join(names)
        findings.append(
            Finding("tools", "not offered", "ok", f"{listed}.", advice_given)
            if advice_given
            else DoctorCheck("tools", "offered").ok(f"{listed}.")
        )
    return findings
