"""Works out the permissions that a walk needs. A command in it needs the same as in `execute_bash`."""

import re
from dataclasses import dataclass

from otto.automation.programs.command import command_line
from otto.core.tools import Effect, PermissionNeeds
from otto.tools.execute_bash import IRREVERSIBLE_WARNING
from otto.tools.exercise.plan import WalkPlan
from otto.tools.shell.classify import CommandClassification, classify_command, command_scope

DEVICE_KINDS = ("android", "ios", "macos", "windows")

_INTERACTIVE_SHELL = re.compile(r"(?:^|[\s/;&|(])(?:ba|z|da|k|fi|c|tc)?sh(?:\s+-\S+)*\s*\)?$")
_DEVICE_WARNING = "This operates an app on a device or on your desktop, outside any sandbox."


@dataclass(frozen=True)
class WalkPermissions:
    """The commands that a walk runs, and what the permission gate must know about them."""

    commands: tuple[str, ...]
    effect: Effect
    needs: PermissionNeeds
    scopes: tuple[str, ...]
    # False if the commands only look at files or print text.
    runs_program: bool


def walk_permissions(plan: WalkPlan, shell: str) -> WalkPermissions:
    commands = tuple(_commands_run_by(plan, shell))
    classifications = [
        classify_command(command, posix=shell != "PowerShell") for command in dict.fromkeys(commands)
    ]
    combined = _combine(classifications)
    is_irreversible = combined.effect is Effect.IRREVERSIBLE
    # A walk with no command of its own still makes a program act, so it needs approval under this name.
    name = f"{plan.kind} {plan.target}"
    if plan.kind in DEVICE_KINDS:
        outside_reason = _DEVICE_WARNING
        parts: tuple[str, ...] = (name,)
        scopes: tuple[str, ...] = ()
    else:
        outside_reason = IRREVERSIBLE_WARNING if is_irreversible else ""
        parts = combined.all_parts or (name,)
        scopes = combined.scopes(outside=is_irreversible)
    needs = PermissionNeeds(
        runs_code=True,
        outside_reason=outside_reason,
        is_parsed=combined.is_parsed,
        has_all_spellings=combined.has_all_spellings,
        spellings=(name, plan.target, *combined.deny_spellings),
        outside_parts=parts,
        inside_parts=combined.changing_parts or parts,
    )
    return WalkPermissions(
        commands=commands,
        effect=combined.effect,
        needs=needs,
        scopes=scopes or (command_scope(name).replace("run", "exercise", 1),),
        runs_program=not classifications or any(command.ran for command in classifications),
    )


def _combine(commands: list[CommandClassification]) -> CommandClassification:
    """One classification for all of a walk's commands. A walk never counts as only reading."""
    is_irreversible = any(command.effect is Effect.IRREVERSIBLE for command in commands)
    return CommandClassification(
        effect=Effect.IRREVERSIBLE if is_irreversible else Effect.WORKSPACE,
        changing_parts=tuple(dict.fromkeys(part for command in commands for part in command.changing_parts)),
        all_parts=tuple(dict.fromkeys(part for command in commands for part in command.all_parts)),
        deny_spellings=tuple(spelling for command in commands for spelling in command.deny_spellings),
        is_parsed=all(command.is_parsed for command in commands),
        has_all_spellings=all(command.has_all_spellings for command in commands),
    )


def _commands_run_by(plan: WalkPlan, shell: str) -> list[str]:
    actions = [step.action for step in plan.steps if step.action]
    if plan.kind == "cli":
        return [command_line(plan.target, action, shell) for action in actions]
    if plan.kind in ("page", "android", "ios") or plan.is_url:
        return []
    if plan.kind == "terminal" and _INTERACTIVE_SHELL.search(plan.target):
        # Whatever is typed into a shell is a command too.
        typed = "".join(
            action.text if action.do == "type" else _keys_as_text(action.text or action.on)
            for action in actions
        )
        if typed.strip():
            return [plan.target, typed.replace("\r", "\n")]
    return [plan.target]


def _keys_as_text(names: str) -> str:
    """The text that pressing these keys would enter at a shell.

    A key such as Up or Tab changes the line in a way that can't be known. It becomes the command `$KEY`,
    which is classified as unknown too.
    """
    text_by_key = {"enter": "\n", "return": "\n", "space": " ", "ctrl+c": "\n", "ctrl+d": "\n"}
    return "".join(
        name if len(name) == 1 else text_by_key.get(name.lower(), "\n$KEY\n") for name in names.split()
    )
