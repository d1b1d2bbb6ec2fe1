"""Routing: choosing a model for each kind of work, and the one way to call it.

A seat is a kind of work, such as "reason" or "summarize". Its chain is the list of models to try, in order.
`router.py` fills seats, `caller.py` makes a turn's calls, and `gateway.py` sends each request.
"""
