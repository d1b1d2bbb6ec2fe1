"""Long documents: planned, written a section at a time, and measured by code."""

from otto.documents.measurement import excerpts, recheck
from otto.documents.workflow import record_reply, write_document

__all__ = ["excerpts", "recheck", "record_reply", "write_document"]
