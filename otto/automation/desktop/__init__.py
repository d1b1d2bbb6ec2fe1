"""A throwaway X desktop, and what every driver of an app shares."""

# The programs that a desktop is made of. Reading its text takes `tesseract` too.
PROGRAMS = ("Xvfb", "openbox", "xdotool", "xwd")
