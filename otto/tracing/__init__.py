"""Sending a trace of each turn to Langfuse. Nothing here is imported unless the Langfuse keys are set.

`tracer` queues events. On its thread, `spans` turns them into `records`, and `sender` sends those.
"""
