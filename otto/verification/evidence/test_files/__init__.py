"""Telling the tests from the code that they test, so that either can be run with the other's old form.

Start at `crossing.py`, which divides a change into the two.

- A whole file belongs to the tests by its path (`paths.py`), and by what uses it (`ownership.py`).
- A file that holds both is split (`mixed_files.py`). `parts.py` has the types, and `python_parts.py`,
  `rust_parts.py`, `makefiles.py` and `settings_parts.py` each read one kind of file.
- `edits.py` tells whether existing tests were changed, or new ones only added.

`touched.py` finds the tests that concern a change. `literals.py` and `run_detection.py` find new code that
may be written only to pass the tests, for the judge to look at.
"""
