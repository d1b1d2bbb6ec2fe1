"""Confining commands, with bubblewrap or Landlock on Linux and with Seatbelt on macOS.

Each of those three is called a back end. A policy (`policy.py`) says what commands may read, write and reach.

A command passes through these modules in order:

1. `session.py` holds the session's sandbox, and gives out an executor for each policy.
2. `executor.py` builds the command line and the variables.
3. `resolved_policy.py` applies the policy to the files that exist now.
4. `launcher.py` converts the result for the back end, with `bubblewrap.py`, `landlock.py` or `seatbelt.py`.
5. `supervisor_client.py` sends it to the `supervisor` process, which starts the command.
"""
