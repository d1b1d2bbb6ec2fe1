"""Removing images from a request if the model can't see them, or if there are too many."""

from dataclasses import replace

from otto.core.entries import from_otto
from otto.core.messages import Block, Image, Text
from otto.core.models import Request

# With more images than this in a request, Anthropic accepts only smaller images, and the request could exceed
# Gemini's limit of 20 MB.
MAX_IMAGES = 20


def has_images(request: Request) -> bool:
    user_messages = (message for message in request.messages if message.role == "user")
    return any(isinstance(block, Image) for message in user_messages for block in message.blocks)


def limit_images(request: Request, max_images: int) -> Request:
    """Keep the newest `max_images`, and replace each older image with a line of text."""
    has_view_image = any(tool.name == "view_image" for tool in request.tools)
    image_count = sum(isinstance(block, Image) for message in request.messages for block in message.blocks)
    to_replace = image_count - max_images
    messages = list(request.messages)
    for message_index, message in enumerate(messages):
        blocks: list[Block] = list(message.blocks)
        for block_index, block in enumerate(blocks):
            if to_replace > 0 and isinstance(block, Image):
                to_replace -= 1
                blocks[block_index] = _placeholder(block, has_view_image=has_view_image)
                messages[message_index] = replace(message, blocks=tuple(blocks))
    return replace(request, messages=tuple(messages))


def _placeholder(image: Image, *, has_view_image: bool) -> Text:
    if has_view_image and image.reference:
        advice = f'Ask view_image about it, with the path "{image.reference}".'
    else:
        advice = "Don't guess what it shows."
    return Text(from_otto(f"You are not shown this image. {advice}"))
