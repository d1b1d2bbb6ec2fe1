"""Compares Otto's speed with pi, Codex and Mistral Vibe: `python -m benchmarks.peers`. Linux only."""
