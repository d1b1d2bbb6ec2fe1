"""`otto doctor`'s list of the optional tools: which are offered to the model, and how to get the others."""

from collections.abc import Mapping

from otto.execution.shells import find_program
from otto.routing.resolve import explain_empty_seat
from otto.routing.router import Router
from otto.routing.seats import seat_table
from otto.setup.doctor.finding import Finding
from otto.tools.optional import OptionalTool
from otto.tools.registry import optional_tools_by_name


def check_tools(environ: Mapping[str, str], router: Router) -> list[Finding]:
    """One finding for the offered tools, and one for each group of tools that lack the same thing.

    All are "ok", because a missing optional tool is not a fault.
    """
    names_by_fix: dict[str, list[str]] = {}
    for name, tool in optional_tools_by_name().items():
        names_by_fix.setdefault(_how_to_enable(tool, environ, router), []).append(name)
    return [
        Finding("tools", "not offered" if fix else "offered", "ok", f"{', '.join(names)}.", fix)
        for fix, names in sorted(names_by_fix.items())
    ]


def _how_to_enable(tool: type[OptionalTool], environ: Mapping[str, str], router: Router) -> str:
    """What the user must install or set up to get the tool. It is empty if the tool is already offered."""
    steps = []
    if requirement := tool.missing_requirement(lambda program: find_program(program, environ) is not None):
        steps.append(requirement)
    if tool.seat:
        seat = router.resolve(tool.seat)
        if not seat.chain:
            pin_command = f"otto route {tool.seat} --pin ENDPOINT:MODEL"
            steps.append(
                f"{explain_empty_seat(seat, seat_table())} Add one in `otto setup`, or: {pin_command}"
            )
    return " ".join(steps)
