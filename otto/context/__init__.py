"""Builds the request that a model is sent from a session's log, and compacts it when it grows too large."""
