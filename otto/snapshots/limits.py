"""How much the record of changes takes on."""

MB = 1024**2

# Content up to this size is a row of the store's database. Larger content is a file beside it.
MAX_ROW_BYTES = 8 * MB
# A larger file is known by its inode, size and time, so that moving or deleting it needs no reading.
MAX_HASHED_BYTES = 128 * MB

# Free disk that is left for the log when a copy is needed for undo, and when it only may be.
RESERVE_BYTES = 32 * MB
SNAPSHOT_RESERVE_BYTES = 256 * MB

# A folder with more entries, or one that takes longer to list, is not scanned until the retry.
MAX_ENTRIES = 100_000
MAX_LISTING_SECONDS = 15.0
RETRY_SECONDS = 300.0

# Of the files that a snapshot has no room for, this many of the largest are held by a hard link in a call.
MAX_TEMPORARY_LINKS = 2000

# How long a call waits for its snapshot.
WAIT_BEFORE_CALL_SECONDS = 30.0
# After a call: when to stop keeping new content, and when to leave the rest to be logged later.
EXIT_SECONDS = (5.0, 15.0)
# How long a stopped call waits for its changes.
WAIT_AFTER_CANCEL_SECONDS = 0.5
MIN_READ_SECONDS = 0.03
WAIT_AT_CLOSE_SECONDS = 5.0
# How long after its command a process must be there to count as left running.
LINGER_SECONDS = 0.05

# Where writers can't be told apart, what changes during a call this short is taken to be the call's.
CERTAIN_SECONDS = 2.0

# Content that nothing has needed for this long is dropped, whatever the cap.
MAX_AGE_DAYS = 30
# A hard link or a clone takes no new room, so for this long it doesn't count against the cap.
SHARED_HOURS = 24
# A call that runs this long has its first snapshot saved, in case Otto is killed before the second.
SAVE_AFTER_SECONDS = 0.05
# The observer stamps files this soon after a burst of calls. Until then, a save counts as the command's.
QUIET_MILLISECONDS = 20

# A summary or a diff compares the lines of only so much.
MAX_REPORT_FILES = 500
MAX_REPORT_BYTES = 4 * MB
# A quick summary is made on the event loop. The seconds are the processor's, so load doesn't count.
MAX_QUICK_REPORT_BYTES = MB
MAX_QUICK_REPORT_SECONDS = 0.1
