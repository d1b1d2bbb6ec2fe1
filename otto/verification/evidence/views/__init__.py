"""Views: places where a command sees one tree of files, and whose changes are thrown away."""
