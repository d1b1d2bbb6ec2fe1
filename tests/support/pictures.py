"""Helpers that make image files, and find the images in a request to a model."""

import base64
import io
import json
import re

from PIL import Image


def picture(size=(40, 30), colour="red", kind="PNG", mode="RGB", **options):
    return encode_image(Image.new(mode, size, colour), kind, **options)


def encode_image(image, kind="PNG", **options):
    out = io.BytesIO()
    image.save(out, kind, **options)
    return out.getvalue()


def decode_image(encoded):
    return Image.open(io.BytesIO(base64.b64decode(encoded)))


def pictures_in(request):
    """The images in a request, in any vendor's format."""
    return list(
        map(decode_image, re.findall(r'(?:"data": "|;base64,)([\w+/=]{40,})"', json.dumps(request.json)))
    )
