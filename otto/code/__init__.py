"""The workspace's text files, and what its code defines, uses and imports."""
