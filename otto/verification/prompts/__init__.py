"""The system prompts of the criteria call and the judge."""

from pathlib import Path


def load_prompt(name: str) -> str:
    """The text of `NAME.md` in this folder."""
    return (Path(__file__).parent / f"{name}.md").read_text("utf-8").strip()
