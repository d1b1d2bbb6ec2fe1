"""The session browser: a screen for finding, previewing and managing sessions. Start at screen.py."""
