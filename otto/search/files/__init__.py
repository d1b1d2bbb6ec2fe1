"""Recall over the workspace's files."""
