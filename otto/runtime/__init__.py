"""The runtime: it creates Otto's parts and connects them to each other.

A front end opens an `AgentRuntime` (`runtime.py`), and runs turns in an `AgentSession` (`session.py`).
"""
