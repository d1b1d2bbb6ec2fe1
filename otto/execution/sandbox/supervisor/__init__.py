"""The process that holds a session's sandbox and starts its commands.

It runs without the rest of Otto, so this package imports only itself and the standard library.
"""
