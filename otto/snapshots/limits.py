"""The size and time limits for recording file changes for undo.

`otto/snapshots/__init__.py` defines the terms used here, such as blob, scan and observer.
"""

MB = 1024**2

# A blob up to this size is a row in the blob store's database. A larger one is a file beside the database.
MAX_ROW_BYTES = 8 * MB
# A larger file is identified by its inode, size and time, so that moving or deleting it needs no reading.
MAX_HASHED_BYTES = 128 * MB

# Saving a file that is about to change leaves this much of the disk free, for the session log.
RESERVE_BYTES = 32 * MB
# A scan leaves this much of the disk free. This reserve is larger, because the files that a scan saves may
# never change.
SNAPSHOT_RESERVE_BYTES = 256 * MB

# A tracked folder that has more entries, or takes longer to list, isn't scanned again for `RETRY_SECONDS`.
MAX_ENTRIES = 100_000
MAX_LISTING_SECONDS = 15.0
RETRY_SECONDS = 300.0

# Of the files that a scan had no room to copy, this many of the largest get a hard link during a call.
MAX_TEMPORARY_LINKS = 2000

# How long a call waits for the snapshot that is taken before it.
WAIT_BEFORE_CALL_SECONDS = 30.0
# This long after a call, the scan stops reading files and records only the stamps (size, times and inode) of
# the rest.
STOP_READING_AFTER_SECONDS = 5.0
# A scan that has run out of time still reads files for this long, which is enough for a few edits.
MIN_READ_SECONDS = 0.03
# How long a call waits for its changes. Changes that are found later are logged later.
WAIT_AFTER_CALL_SECONDS = 15.0
# How long a cancelled call waits for its changes.
WAIT_AFTER_CANCEL_SECONDS = 0.5
# How long closing a session waits for the running scans to stop.
WAIT_AT_CLOSE_SECONDS = 5.0
# A process that still exists this long after its command counts as a background job.
LINGER_SECONDS = 0.05

# A scan can't see who wrote a file. What changes during a call this short is taken to be the call's work.
CERTAIN_SECONDS = 2.0

# A blob that nothing has needed for this long is deleted, even if the store has room.
MAX_AGE_DAYS = 30
# A hard link or a clone takes no new space at first, so for this long it doesn't count against the blob
# store's size limit.
SHARED_HOURS = 24
# When a call has run this long, the snapshot from before it is saved, in case Otto is killed.
SAVE_AFTER_SECONDS = 0.05
# Once a command has made no write for this long, the observer records the stamps of the files that it
# changed. If the user saves one of them before then, that counts as the command's change.
QUIET_MILLISECONDS = 20

# A summary or a diff compares the lines of at most this many files, and this many bytes in all.
MAX_REPORT_FILES = 500
MAX_REPORT_BYTES = 4 * MB
# These limits apply to a summary that is made on the event loop. The seconds are processor time.
MAX_QUICK_REPORT_BYTES = MB
MAX_QUICK_REPORT_SECONDS = 0.1
