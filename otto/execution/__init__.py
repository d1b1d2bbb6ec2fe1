"""Running commands: directly on this machine, in a sandbox, or in a container.

Start with `environment.py`, which tools use to get an executor. `host.py` is the simplest executor.
"""
