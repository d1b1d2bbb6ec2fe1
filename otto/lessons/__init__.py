"""Lessons: advice on how to work, which Otto learns from turns that went badly.

`triggers.py` decides whether a turn is worth learning from, `extract.py` asks a model for the lessons,
`store.py` keeps them, and `matching.py` picks the one that suits a new request.
"""
