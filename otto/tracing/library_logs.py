"""Hiding the log messages of the libraries that Otto traces with, which would be printed over the screen.

Only messages from Otto's tracing thread are hidden, so a host program that uses the same libraries still gets
its own messages.
"""

import logging

THREAD_NAME = "otto-tracing"

_LIBRARIES = ("langfuse", "opentelemetry", "urllib3", "httpx", "httpcore")


def silence_library_logs() -> None:
    """Filter the libraries' loggers that exist so far. Call it again after importing more of them."""
    for name, logger in logging.root.manager.loggerDict.copy().items():
        if name.startswith(_LIBRARIES) and isinstance(logger, logging.Logger):
            logger.addFilter(_is_from_another_thread)


def _is_from_another_thread(record: logging.LogRecord) -> bool:
    return record.threadName != THREAD_NAME
