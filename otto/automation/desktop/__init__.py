"""A temporary X11 desktop, and a driver that operates a Linux app on it by reading the screen."""
