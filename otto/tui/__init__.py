"""The full-screen chat, built on Textual.

`app.py` draws `chat/screen.py` first, and only then imports the core, which runs on another thread behind
`core_client.py`. Slash commands reach the screen through `frontend.py`.
"""
