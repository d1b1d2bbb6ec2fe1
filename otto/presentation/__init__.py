"""Code that the front ends share to show Otto's work: reply assembly, wording, reports and exports.

A front end is one way of using Otto, such as the full-screen chat, `otto run` or an editor.
"""
