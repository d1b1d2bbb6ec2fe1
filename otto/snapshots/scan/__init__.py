"""Finding changes by scanning the workspace before and after a call, where no observer sees the writes."""
