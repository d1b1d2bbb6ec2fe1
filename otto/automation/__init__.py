"""Drivers that operate a program as a user would. `driver` defines what they have in common.

`web` drives pages, `programs` drives command lines, terminals and HTTP APIs, `desktop` drives Linux apps, and
`devices` drives apps on Android, iOS, macOS and Windows.
"""
