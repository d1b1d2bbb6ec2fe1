"""The supervisor: a process that holds a session's sandbox and starts each command inside it.

It runs with `python -I -S` and without the rest of Otto, so this package imports only itself and the
standard library. Otto talks to it through `supervisor_client.py`.
"""
