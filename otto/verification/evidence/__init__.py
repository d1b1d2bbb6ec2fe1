"""Running checks and reading their results. Nothing here calls a model.

Terms used throughout:

- A *check* is a command whose result can show something about the work (`check`).
- A *runner* is a program that runs tests, such as pytest. Its *report* has each test's result (`runners`).
- A *tree* is the content of all the workspace's files at one moment (`file_tree`). The *final* tree is the
  one after the work, and the *starting* tree is the same without the work's changes.
- A *view* is a place where a command sees one tree, and whose changes are thrown away (`views`).
- A *run* is one check on one tree.
- *Crossing* is running the old tests on the new code, and the new tests on the old code (`test_files`).

`finding` chooses the checks.
"""
