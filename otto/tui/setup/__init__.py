"""The setup screen, with its panes for keys, seats and models. Start at screen.py."""
