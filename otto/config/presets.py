"""The OpenAI-compatible services that `otto setup` knows by name, and the prefixes of vendors' keys."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType


@dataclass(frozen=True)
class Preset:
    """A known service's name and URL. A `local` one runs on the user's machine, and needs no key."""

    label: str
    base_url: str
    local: bool = False


PRESETS: Mapping[str, Preset] = MappingProxyType(
    {
        "openrouter": Preset("OpenRouter", "https://openrouter.ai/api/v1"),
        "deepseek": Preset("DeepSeek", "https://api.deepseek.com/v1"),
        "groq": Preset("Groq", "https://api.groq.com/openai/v1"),
        "mistral": Preset("Mistral", "https://api.mistral.ai/v1"),
        "ollama": Preset("Ollama", "http://127.0.0.1:11434/v1", local=True),
        "lmstudio": Preset("LM Studio", "http://127.0.0.1:1234/v1", local=True),
        "llamacpp": Preset("llama.cpp", "http://127.0.0.1:8080/v1", local=True),
    }
)

# Each prefix must belong to one vendor only, because Otto sends the key to the vendor that it guesses.
_KEY_PREFIXES = {
    "sk-ant-": "anthropic",
    "sk-proj-": "openai",
    "sk-svcacct-": "openai",
    "AIza": "gemini",
    "sk-or-": "openrouter",
    "gsk_": "groq",
}


def issuer_of(key: str) -> str | None:
    """The endpoint that a key is for, if its prefix shows that."""
    return next((name for prefix, name in _KEY_PREFIXES.items() if key.startswith(prefix)), None)


def find_pasted_key(text: str) -> str | None:
    """A vendor's key inside `text`, for when the user pastes one into a field that is for something else."""
    found = re.search(rf"(?:{'|'.join(_KEY_PREFIXES)}|sk-(?=[a-zA-Z0-9]{{20}}))[\w-]{{12,}}", text, re.ASCII)
    return found[0] if found else None
