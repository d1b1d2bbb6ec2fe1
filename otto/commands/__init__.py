"""The slash commands. Each is written once, and works in the full-screen chat, `otto chat` and editors.

- `builtin/` has one file for each command. To add a command, add a file there.
- `command.py` says what a command is, and finds one in what the user typed.
- `frontend.py` is what a command may ask of the chat that it runs in.
- `registry.py` lists the built-in commands together with the user's own.
"""
