"""The logic behind `otto setup` and `otto doctor`: connecting endpoints, testing them, and local models.

It has no user interface. The screens are in `otto.tui.setup`, `otto.repl.setup` and `otto.cli.doctor`.
"""
