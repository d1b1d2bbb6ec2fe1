"""Confining commands, with bubblewrap or Landlock on Linux and with Seatbelt on macOS.

A command passes through these modules in order:

1. `session.py` holds the session's sandbox, and gives out an executor for each `policy.py`.
2. `executor.py` builds the command line and the variables.
3. `resolved_policy.py` applies the policy to the files that exist now.
4. `launcher.py` has `bubblewrap.py`, `landlock.py` or `seatbelt.py` turn that into the back end's form.
5. `supervisor_client.py` sends it to the `supervisor` process, which starts the command.
"""
