"""Views for machines that can't mount files at the workspace's own path. Start at `views.py`.

A test runner's command on the files that are on disk runs in the workspace (`in_place.py`), and what it
changed is then put back (`run_record.py`). Every other command runs in a *copy* (`copy_view.py`).

A copy is made in three steps:

1. `layout.py` says where the workspace goes in the copy's folder.
2. `plan.py`, with `dependencies.py` and `repositories.py`, makes a *plan* of what belongs at each path.
   `entries.py` has its types.
3. `copy_folder.py` makes the folder match the plan.

`paths.py` and `variables.py` lead commands to the copy. The *probe* is a hook in each Python and Node
process, which records the files that it uses (`probe.py`). From that record, `leaks.py` tells whether a
command in a copy read the workspace after all.
"""
