"""Finding checks: in a command line that someone ran, and in a project's own files."""
