"""A turn, from the prompt to its `turn_end`."""
