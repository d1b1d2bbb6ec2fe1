"""What a walk runs, put to permissions as `execute_bash` would put it."""

import re
from dataclasses import dataclass

from otto.automation.programs.command import command_line
from otto.core.tools import Effect, PermissionNeeds
from otto.tools.exercise.plan import WalkPlan
from otto.tools.shell.classify import CommandClassification, classify_command, command_scope

DEVICE_KINDS = ("android", "ios", "macos", "windows")

_INTERACTIVE_SHELL = re.compile(r"(?:^|[\s/;&|(])(?:ba|z|da|k|fi|c|tc)?sh(?:\s+-\S+)*\s*\)?$")
_IRREVERSIBLE_WARNING = "This reaches other people or machines, and can't be taken back."
_DEVICE_WARNING = "This operates an app on a device or on your desktop, outside any sandbox."


@dataclass(frozen=True)
class WalkPermissions:
    """`runs` is false if its commands only look at files or print."""

    commands: tuple[str, ...]
    effect: Effect
    reach: PermissionNeeds
    scopes: tuple[str, ...]
    runs_program: bool


def walk_permissions(plan: WalkPlan, shell: str) -> WalkPermissions:
    commands = tuple(_commands_run_by(plan, shell))
    classifications = [
        classify_command(command, posix=shell != "PowerShell") for command in dict.fromkeys(commands)
    ]
    irreversible = any(classification.effect is Effect.IRREVERSIBLE for classification in classifications)
    leaves = _DEVICE_WARNING if plan.kind in DEVICE_KINDS else _IRREVERSIBLE_WARNING if irreversible else ""
    combined = CommandClassification(
        Effect.IRREVERSIBLE if irreversible else Effect.WORKSPACE,
        tuple(
            dict.fromkeys(
                part for classification in classifications for part in classification.changing_parts
            )
        ),
        tuple(dict.fromkeys(part for classification in classifications for part in classification.all_parts)),
    )
    # What runs no command of its own still makes a program act.
    name = f"{plan.kind} {plan.target}"
    parts = (name,) if plan.kind in DEVICE_KINDS else combined.all_parts or (name,)
    reach = PermissionNeeds(
        True,
        leaves,
        all(classification.parsed for classification in classifications),
        all(classification.known for classification in classifications),
        (
            name,
            plan.target,
            *(program for classification in classifications for program in classification.deny_spellings),
        ),
        parts,
        combined.changing_parts or parts,
    )
    scopes = () if plan.kind in DEVICE_KINDS else combined.scopes(outside=irreversible)
    scopes = scopes or (command_scope(name).replace("run", "exercise", 1),)
    return WalkPermissions(
        commands, combined.effect, reach, scopes, not classifications or any(v.ran for v in classifications)
    )


def _commands_run_by(plan: WalkPlan, shell: str) -> list[str]:
    actions = [step.action for step in plan.steps if step.action]
    if plan.kind == "cli":
        return [command_line(plan.target, action, shell) for action in actions]
    if plan.kind in ("page", "android", "ios") or plan.is_url:
        return []
    if plan.kind == "terminal" and _INTERACTIVE_SHELL.search(plan.target):
        # What is typed at a shell is a command too.
        typed = "".join(
            action.text if action.do == "type" else _keys_as_text(action.text or action.on)
            for action in actions
        )
        return [plan.target, *[typed.replace("\r", "\n")] * bool(typed.strip())]
    return [plan.target]


def _keys_as_text(names: str) -> str:
    """A key that edits the line makes it unknowable, as a variable in a command's place does."""
    plain = {"enter": "\n", "return": "\n", "space": " ", "ctrl+c": "\n", "ctrl+d": "\n"}
    return "".join(name if len(name) == 1 else plain.get(name.lower(), "\n$KEY\n") for name in names.split())
