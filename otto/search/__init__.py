"""Chunking, embedding and ranking text."""
