"""Drivers that operate a web page, a terminal program, a desktop app or a device."""
