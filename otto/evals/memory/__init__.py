"""`otto eval-memory`, which measures how well recall finds messages that compaction took out of a request."""
