"""Short labels that the chat, the dialogs and setup all show."""

from contextlib import suppress
from pathlib import Path

from otto.core.text import byte_size, one_line


def short_path(path: Path, width: int) -> str:
    """Return the path with `~` for the home folder, shortened from the left to fit `width`."""
    with suppress(ValueError, RuntimeError):
        path = "~" / path.relative_to(Path.home())
    text = one_line(str(path), 5000)
    return text if len(text) <= width else "…" + text[-max(1, width - 1) :]


def progress_text(stage: str, done: int, total: int | None) -> str:
    """Describe how far a local model's download or loading has come. `done` and `total` are bytes."""
    if stage == "loading":
        return "Loading the model"
    if total:
        return f"Downloading {byte_size(done)} of {byte_size(total)}"
    return f"Downloading {byte_size(done)}"
