"""Keeping the libraries' complaints off the terminal, while a host program still gets its own."""

import logging

THREAD_NAME = "otto-tracing"

_LIBRARIES = ("langfuse", "opentelemetry", "urllib3", "httpx", "httpcore")


def silence_library_logs() -> None:
    """Drop what the libraries loaded so far log on our threads. Calling it again adds nothing."""
    for name, logger in logging.root.manager.loggerDict.copy().items():
        if name.startswith(_LIBRARIES) and isinstance(logger, logging.Logger):
            logger.addFilter(_is_from_elsewhere)


def _is_from_elsewhere(record: logging.LogRecord) -> bool:
    return record.threadName != THREAD_NAME
