"""Telling the tests from the code that they test, so that either can be run with the other's old form."""
