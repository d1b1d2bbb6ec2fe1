"""Long documents: planned, written a section at a time, and measured by code."""

from otto.documents.checking import excerpts, recheck
from otto.documents.workflow import say, write_document

__all__ = ["excerpts", "recheck", "say", "write_document"]
