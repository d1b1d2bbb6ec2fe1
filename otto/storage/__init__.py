"""SQLite files, locks and atomic writes."""
