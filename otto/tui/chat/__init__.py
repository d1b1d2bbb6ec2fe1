"""The chat screen and its parts.

`screen.py` binds the keys and holds the rest: `layout.py` (the widgets), `turn_controller.py` (sending
messages and following their turns), `command_runner.py` (slash commands) and `completion.py` (the menu).
"""
