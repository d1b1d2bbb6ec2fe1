"""Types, Protocols and small pure helpers that every package shares. It uses only the standard library."""
