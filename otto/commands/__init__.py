"""The slash commands, shared by every chat."""
