"""Running commands: directly on this machine, in a sandbox, or in a container.

Start with `environment.py`, which tools use to get an executor: an object that runs commands, and reads and
writes files. `host.py` is the simplest executor.
"""
