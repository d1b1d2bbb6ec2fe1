"""Confining commands: bubblewrap or Landlock on Linux, Seatbelt on macOS."""
