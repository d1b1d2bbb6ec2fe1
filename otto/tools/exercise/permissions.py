"""What a walk runs, put to permissions as `execute_bash` would put it."""

import re
from dataclasses import dataclass

from otto.automation.drivers.command import command_line
from otto.core.tools import Effect, PermissionNeeds
from otto.tools.exercise.plan import WalkPlan
from otto.tools.shell.classify import CommandClassification, judge, scope

DEVICES = ("android", "ios", "macos", "windows")

_SHELL = re.compile(r"(?:^|[\s/;&|(])(?:ba|z|da|k|fi|c|tc)?sh(?:\s+-\S+)*\s*\)?$")
_OUTWARD = "This reaches other people or machines, and can't be taken back."
_ON_DEVICE = "This operates an app on a device or on your desktop, outside any sandbox."


@dataclass(frozen=True)
class WalkPermissions:
    """`runs` is false if its commands only look at files or print."""

    commands: tuple[str, ...]
    effect: Effect
    reach: PermissionNeeds
    scopes: tuple[str, ...]
    runs: bool


def rights_of(plan: WalkPlan, shell: str) -> WalkPermissions:
    commands = tuple(_commands(plan, shell))
    verdicts = [judge(command, posix=shell != "PowerShell") for command in dict.fromkeys(commands)]
    outward = any(verdict.effect is Effect.IRREVERSIBLE for verdict in verdicts)
    leaves = _ON_DEVICE if plan.kind in DEVICES else _OUTWARD if outward else ""
    whole = CommandClassification(
        Effect.IRREVERSIBLE if outward else Effect.WORKSPACE,
        tuple(dict.fromkeys(part for verdict in verdicts for part in verdict.changing)),
        tuple(dict.fromkeys(part for verdict in verdicts for part in verdict.each)),
    )
    # What runs no command of its own still makes a program act.
    name = f"{plan.kind} {plan.target}"
    parts = (name,) if plan.kind in DEVICES else whole.each or (name,)
    reach = PermissionNeeds(
        True,
        leaves,
        all(verdict.parsed for verdict in verdicts),
        all(verdict.known for verdict in verdicts),
        (name, plan.target, *(program for verdict in verdicts for program in verdict.programs)),
        parts,
        whole.changing or parts,
    )
    scopes = () if plan.kind in DEVICES else whole.scopes(outside=outward)
    scopes = scopes or (scope(name).replace("run", "exercise", 1),)
    return WalkPermissions(
        commands, whole.effect, reach, scopes, not verdicts or any(v.ran for v in verdicts)
    )


def _commands(plan: WalkPlan, shell: str) -> list[str]:
    moves = [stride.move for stride in plan.strides if stride.move]
    if plan.kind == "cli":
        return [command_line(plan.target, move, shell) for move in moves]
    if plan.kind in ("page", "android", "ios") or plan.is_url:
        return []
    if plan.kind == "terminal" and _SHELL.search(plan.target):
        # What is typed at a shell is a command too.
        typed = "".join(move.text if move.do == "type" else _keyed(move.text or move.on) for move in moves)
        return [plan.target, *[typed.replace("\r", "\n")] * bool(typed.strip())]
    return [plan.target]


def _keyed(names: str) -> str:
    """A key that edits the line makes it unknowable, as a variable in a command's place does."""
    plain = {"enter": "\n", "return": "\n", "space": " ", "ctrl+c": "\n", "ctrl+d": "\n"}
    return "".join(name if len(name) == 1 else plain.get(name.lower(), "\n$KEY\n") for name in names.split())
