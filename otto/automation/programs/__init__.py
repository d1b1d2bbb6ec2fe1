"""Drivers: each operates one kind of built thing."""
