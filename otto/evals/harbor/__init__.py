"""Terminal-Bench, and other tasks in the format of the Harbor framework. There are two ways to run them.

With `otto eval-terminal-bench`, Otto's runner is in charge: `benchmark` starts `host` in Harbor's Python.
With `harbor run`, Harbor is in charge, and it loads the class in `agent`.

Otto's own Python may not have Harbor, so only `agent`, `host` and `task_info` import it.
"""
