"""Running commands, and reading and writing files, in a Docker or Podman container that is already running.

Nothing is installed in the container. `executor.py` sends requests to the shells in `shell_pool.py`, which
run the shell functions in `scripts.py`.
"""
