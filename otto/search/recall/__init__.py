"""Finding and opening what a session's log holds. Only `vectors` and `local` import numpy."""

TOOL = "recall_memory"
MAX_CHARS = 10_400
