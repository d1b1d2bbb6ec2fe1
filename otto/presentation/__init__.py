"""What Otto knows, as JSON data and as Rich drawings of that data, for the command line and the TUI."""
