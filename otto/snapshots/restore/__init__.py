"""Putting files back. `plan` works out the steps and the conflicts, and `apply` carries the steps out."""
