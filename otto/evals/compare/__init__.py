"""`otto eval-compare`, which runs two agents on the same tasks and compares them task by task.

Each agent is an external command, and is called an arm. The two arms are named "before" and "after", and
those names are called sides. A row is the result of one arm on one task. Start reading at `comparison.py`.
"""
