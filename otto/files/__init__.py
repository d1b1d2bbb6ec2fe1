"""Reading, editing and finding files."""
