"""Drivers for programs without windows: command lines, terminal programs and HTTP APIs."""
