"""Low-level storage that the other packages share: SQLite files, locks and atomic writes."""
