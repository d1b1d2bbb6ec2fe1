"""The agent: the loop that calls a model, and the checking and running of the tools that the model calls.

Start with `loop.py`, then `conversation.py`, `model_step.py`, `dispatcher.py` and `tool_runner.py`.
"""
