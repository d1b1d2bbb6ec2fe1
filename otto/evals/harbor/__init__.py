"""Running Otto on Terminal-Bench, and on other tasks written for Harbor.

Harbor is a framework that starts a container for each task, and grades what an agent did in it.

There are two ways to run the tasks. With `otto eval-terminal-bench`, Otto's runner is in charge:
`benchmark.py` starts `host.py` in the Python that has Harbor. With `harbor run`, Harbor is in charge, and it
loads the class in `agent.py`.

Otto's own Python may not have Harbor, so only `agent`, `host` and `task_info` import it.
"""
