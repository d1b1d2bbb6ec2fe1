"""Long pastes in `otto chat`. Each is shown in the prompt as a short label, a chip, and is sent whole."""

import re

from otto.core.text import plural

# A paste that is over either of these limits becomes a chip.
MAX_INLINE_LINES = 10
MAX_INLINE_CHARS = 1500

_CHIP = re.compile(r"\[Paste \d+: [\d,]+ \w+\]")


class PasteChips:
    """Replaces long pastes with chips, and remembers the text that each chip stands for."""

    def __init__(self) -> None:
        self._chip_by_text: dict[str, str] = {}
        self._text_by_chip: dict[str, str] = {}

    def collapse(self, text: str) -> str:
        """A chip for the text if it is long, and otherwise the text itself."""
        if text in self._chip_by_text:
            return self._chip_by_text[text]
        lines = text.rstrip("\n").count("\n") + 1
        if lines <= MAX_INLINE_LINES and len(text) <= MAX_INLINE_CHARS:
            return text
        size = plural(lines, "line") if lines > 1 else plural(len(text), "character")
        chip = f"[Paste {len(self._chip_by_text) + 1}: {size}]"
        self._chip_by_text[text] = chip
        self._text_by_chip[chip] = self.expand(text)
        return chip

    def expand(self, text: str) -> str:
        """The text with each chip replaced by what it stands for."""
        return _CHIP.sub(lambda chip: self._text_by_chip.get(chip[0], chip[0]), text)
