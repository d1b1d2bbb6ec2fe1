"""Finding checks: in a command line that someone ran, and in a project's own files.

For a command line, start at `command_line.py`. It uses these in turn:

1. `shell_line.py` parses the line into pipelines of commands.
2. `roles.py` says what each command is for, such as asserting or editing. `wrappers.py` finds its program.
3. `pipelines.py` drops the filters that hide an exit status.
4. `pieces.py` joins what is kept into a command that Otto can run again.

For a project's tests, start at `project_tests.py`. It chooses among the commands that the user saved, those
that the worker ran, and those that the project's files give (`project_folders.py`).

A *word* is one argument as shell text, so it keeps its quotes. A *launcher* is a command such as `make test`,
which starts a test runner. `launched_checks.py` finds which.

`otto/tools/shell` reads commands to decide what is allowed. This package shares its parser and word lists,
but also keeps each command's text and operators, because it must write the commands out again.
"""
