"""Making a new id for a tool call that has no id, or has an id that a vendor would refuse."""

import hashlib
import itertools
from collections.abc import Container


def new_call_id(seed: str, used: Container[str]) -> str:
    """An id that is not in `used`. It has nine letters and digits, the only form that Mistral accepts."""
    ids = (hashlib.sha256(ascii((seed, n)).encode()).hexdigest()[:9] for n in itertools.count())
    return next(call_id for call_id in ids if call_id not in used)
