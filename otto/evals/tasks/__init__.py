"""The `otto eval` benchmark, in which each task is a folder with a prompt and shell scripts.

Otto's own tasks are in `suite`. Users can write their own in the same form.
"""
