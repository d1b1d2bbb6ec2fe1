"""The full-screen chat, built on the Textual library.

The "core" is Otto's runtime and the open session. It runs on a thread of its own, and the screen calls it
through `core_client.py`. `app.py` draws `chat/screen.py` first, and only then imports the core. Slash
commands reach the screen through `frontend.py`.
"""
