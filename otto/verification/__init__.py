"""Checking a turn's work: the criteria, the judge and the receipt."""
