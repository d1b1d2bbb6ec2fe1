"""The record of the files that calls change."""
