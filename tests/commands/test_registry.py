"""The list of commands, and finding one in what the user typed."""

import pytest

from otto.commands.command import command_argument, find_command, search_commands, shell_command
from otto.commands.registry import available_commands, builtin_commands, shadowed_command_warnings


def write(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(text.encode())


def test_every_command_has_exactly_one_action_and_names_of_its_own():
    for command in builtin_commands():
        assert sum(map(bool, (command.run, command.run_in_terminal, command.prompt))) == 1, command.name
    names = [name for command in builtin_commands() for name in command.names]
    assert len(names) == len(set(names))


async def test_the_users_commands_and_skills_join_the_built_in_ones(world):
    write(
        world.home / "commands/Fix It.md",
        "---\r\ndescription: Fix one\r\n---\r\nFix $ARGUMENTS, then $ARGUMENTS.",
    )
    write(world.workspace / ".claude/commands/git/tidy.md", "# Tidy up\nIt costs $1.")
    write(world.workspace / ".claude/commands/undo.md", "Not the real one.")
    write(world.home / "skills/ship/SKILL.md", "---\ndescription: d\ndisable-model-invocation: true\n---\nGo")
    async with world.session() as session:
        commands = available_commands(session)
        warnings = shadowed_command_warnings(session)
        skills = session.extensions.skills()

    def sent(message):
        return find_command(message, commands).expand_prompt(command_argument(message))

    assert sent("/fix-it  a\\1 $ARGUMENTS") == "Fix a\\1 $ARGUMENTS, then a\\1 $ARGUMENTS."
    assert sent("/git:tidy\nnow") == "# Tidy up\nIt costs $1.\n\nnow"
    assert sent("/ship") == "Load the skill ship and follow it." and not skills.listing
    assert not find_command("/undo", commands).prompt and "has a /undo of its own" in warnings[0]


@pytest.mark.parametrize(
    "message", ["/usr/bin", "/usr/bin is full", "/new feature please", "/", "help", "/help/x"]
)
def test_a_path_is_just_a_message(message):
    assert find_command(message, builtin_commands()) is None


@pytest.mark.parametrize(
    ("typed", "first"),
    [("mode", "mode"), ("cl", "new"), ("prms", "permissions"), ("hlep", "help"), ("token", "usage")],
)
def test_the_menu_finds_what_was_meant(typed, first):
    assert search_commands(typed, builtin_commands())[0].name == first


def test_only_an_exclamation_mark_with_a_command_after_it_runs_in_the_shell():
    messages = ("! ls -l ", "!", "![alt](a.png)", "!!!", "a!")
    assert [shell_command(text) for text in messages] == ["ls -l", "", "", "", ""]
