"""Making up call ids."""

import hashlib
import itertools
from collections.abc import Container


def new_call_id(seed: str, used: Container[str]) -> str:
    """Nine letters and digits, the only form that Mistral takes."""
    ids = (hashlib.sha256(ascii((seed, n)).encode()).hexdigest()[:9] for n in itertools.count())
    return next(call_id for call_id in ids if call_id not in used)
