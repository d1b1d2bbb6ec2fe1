"""Estimates token counts without a tokenizer. `RequestBuilder` corrects them with the vendor's own counts."""

from otto.core.messages import Message, Text, Thinking, ToolCall, ToolResult

BYTES_PER_TOKEN = 3.5

# The tokens of markup that a vendor adds around each tool call and each result.
_TOKENS_PER_CALL = 12
_TOKENS_PER_IMAGE = 1600


def text_tokens(text: str) -> int:
    size = len(text) if text.isascii() else len(text.encode(errors="replace"))
    return round(size / BYTES_PER_TOKEN) + 1


def message_tokens(message: Message) -> int:
    total = 0
    for block in message.blocks:
        match block:
            case Text(text) | Thinking(text):
                total += text_tokens(text)
            case ToolResult(_, text):
                total += _TOKENS_PER_CALL + text_tokens(text)
            case ToolCall(_, name, arguments):
                total += _TOKENS_PER_CALL + text_tokens(f"{name}{arguments}")
            case _:
                total += _TOKENS_PER_IMAGE
    return total
