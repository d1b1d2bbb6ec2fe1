"""Finding changes by scanning the workspace before and after a call, where no observer sees the writes.

`recorder` runs one `scanner` for each tracked folder. A scanner gets a `tree` of stamps from `listing`, and
then reads and saves the files whose stamps are new. `compare` finds what differs between two trees, and
`attribution` decides which of those changes the call made.

`otto/snapshots/__init__.py` defines the terms used here, such as observer, stamp and tracked folder.
"""
