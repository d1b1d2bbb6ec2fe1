"""The full-screen chat's transcript. It draws only what is on screen, however long the session is.

`model` turns events into items, such as a prompt, an answer or a tool call. Each item is cut into parts,
which are small pieces such as a paragraph, and are defined in `parts`. `draw` turns a part into screen lines,
and `line_cursor` walks those lines. `view` is the widget.
"""
