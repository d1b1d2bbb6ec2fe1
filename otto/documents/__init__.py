"""Writing a document that is too long for one reply.

`workflow.py` runs the steps: `planning.py` gets an outline, `writing.py` writes a section at a time,
and `output_file.py` saves the result. `measurement.py` then checks its length and headings.
"""
