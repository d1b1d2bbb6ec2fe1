"""Sending a trace of each turn to Langfuse, a service for inspecting what models and tools did.

Nothing here is imported unless the Langfuse keys are set.

`tracer.py` queues a turn's events. On a background thread, `spans.py` turns them into the records that
`records.py` defines, and `sender.py` sends those records.
"""
