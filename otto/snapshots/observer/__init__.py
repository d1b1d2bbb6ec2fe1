"""The process that sees each write in the Linux sandbox before it happens, and keeps the file first.

It is a process of its own so that commands never wait for Otto's interpreter, and so that what it has
seen outlasts a killed Otto.
"""
