"""Launchers: commands that run a project's tests but have no report of their own, such as `make test`.

Their results come from the runners that they start, from JUnit XML or TAP, or else from their exit status.
"""
