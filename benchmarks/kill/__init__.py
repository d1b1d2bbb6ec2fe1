"""Sends Otto `kill -9` at random moments, and checks that nothing is lost: `python -m benchmarks.kill`."""
