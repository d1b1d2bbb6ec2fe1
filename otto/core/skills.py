"""A skill: instructions that a model loads when it needs them."""

from pathlib import Path
from typing import NamedTuple


class Skill(NamedTuple):
    """One skill. If it isn't `listed`, the model isn't told of it, and only the user can start it."""

    name: str
    description: str
    body: str
    folder: Path
    listed: bool = True
