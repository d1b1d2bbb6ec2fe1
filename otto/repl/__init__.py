"""`otto chat`: a chat that prints to the terminal's own scrollback, and doesn't take over the screen.

`launch.py` starts it, `chat.py` runs what is typed, and slash commands reach the chat through `frontend.py`.
"""
