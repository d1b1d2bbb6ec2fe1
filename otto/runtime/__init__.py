"""The wiring that joins Otto's parts.

A front end opens an `AgentRuntime` (`runtime.py`), and runs turns in an `AgentSession` (`session.py`).
"""
