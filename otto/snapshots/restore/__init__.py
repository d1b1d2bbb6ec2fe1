"""Putting files back as they were before some changes (undo) or after them (redo).

`plan` decides on a step for each path and finds the conflicts, without changing anything. `apply` carries
the steps out. Changes may come from an imported session, so `validation` checks them first, and `safe_path`
makes sure that no symlink leads a write elsewhere.
"""
