"""A skill: instructions that a model loads when it needs them."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Skill:
    """One skill. If it isn't `listed`, the model isn't told of it, and only the user can start it."""

    name: str
    description: str
    body: str
    folder: Path
    listed: bool = True
