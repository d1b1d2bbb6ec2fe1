"""Images go only to a model that can see them."""

from dataclasses import replace

from otto.core.entries import from_otto
from otto.core.messages import Block, Image, Text
from otto.core.models import Request

# Past this many, Anthropic takes only smaller ones, and a request could outgrow Gemini's 20 MB.
MAX_IMAGES = 20


def has_images(request: Request) -> bool:
    said = (message for message in request.messages if message.role == "user")
    return any(isinstance(block, Image) for message in said for block in message.blocks)


def limit_images(request: Request, most: int) -> Request:
    """All but the newest `most` give way to a line that says how to learn what they show."""
    can_ask = any(tool.name == "view_image" for tool in request.tools)
    extra = sum(isinstance(b, Image) for message in request.messages for b in message.blocks) - most
    messages = list(request.messages)
    for at, message in enumerate(messages):
        blocks: list[Block] = list(message.blocks)
        for place, block in enumerate(blocks):
            if extra > 0 and isinstance(block, Image):
                extra -= 1
                advice = f'Ask view_image about it, with the path "{block.reference}".'
                advice = advice if can_ask and block.reference else "Don't guess what it shows."
                blocks[place] = Text(from_otto(f"You are not shown this image. {advice}"))
                messages[at] = replace(message, blocks=tuple(blocks))
    return replace(request, messages=tuple(messages))
