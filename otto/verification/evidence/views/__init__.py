"""Views: places where a command sees one tree of files, and whose changes are thrown away.

Start at `base.py`, which says what every view provides. `choose.py` picks one of three kinds:

- `mounted.py` shows the tree at the workspace's own path, on Linux. `layers.py` writes the files that it
  mounts, and `covered_folders.py` lists the other folders that it protects.
- `without_mounts/` uses the workspace itself or a copy of it.
- `in_container.py` runs the command where the worker's run.

A view must not use what was built from other content. `file_times.py`, `compiled_python.py` and
`cargo_folders.py` see to that. A *restored* file is one whose version in the view differs from the disk's.
"""
