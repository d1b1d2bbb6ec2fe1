"""Turning any picture into one that every vendor takes. It is slow, so call it off the event loop."""

import base64
import io
import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING

from otto.core.errors import ToolError
from otto.core.messages import Image

if TYPE_CHECKING:
    from PIL.Image import Image as Pixels

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp", ".ico", ".tif", ".tiff", ".avif", ".heic")
MAX_FILE_BYTES = 50 * 2**20
# Below the size at which Pillow itself begins to warn.
MAX_PIXELS = 80_000_000
# Anthropic's limit in a request with many images, and the lowest of any vendor.
MAX_SIDE_PIXELS = 2000
# So that `MOST_IMAGES` of them, in base64, fit in Gemini's 20 MB.
MAX_SENT_BYTES = 700_000

# Others are left out on purpose: EPS, for one, would run Ghostscript.
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "ICO", "TIFF", "AVIF", "PPM", "QOI")
_CONVERT = "Convert it to PNG or JPEG."


@dataclass(frozen=True)
class PreparedImage:
    """`size` is the upright original's, and `sent` that of `image`."""

    image: Image
    size: tuple[int, int]
    sent_size: tuple[int, int]
    animated: bool

    @property
    def description(self) -> str:
        scaled = ", scaled to {}x{}".format(*self.sent_size) * (self.sent_size != self.size)
        return "{}x{}".format(*self.size) + scaled + ", first frame only" * self.animated


def prepare_image(data: bytes, name: str) -> PreparedImage:
    """Upright, opaque, small enough, and without metadata such as where a photo was taken."""
    from PIL import ExifTags, ImageOps, UnidentifiedImageError
    from PIL import Image as Pillow

    # Its warnings about odd files would be printed over the screen. `catch_warnings` isn't thread-safe.
    warnings.filterwarnings("ignore", module=r"PIL\.")
    too_many = ToolError(f"{name} has over {MAX_PIXELS // 10**6} million pixels. Scale it down, or crop it.")
    try:
        with Pillow.open(io.BytesIO(data), formats=_FORMATS) as opened:
            width, height = opened.size
            if width * height > MAX_PIXELS:
                raise too_many
            photo = opened.format in ("JPEG", "MPO")
            animated = not photo and getattr(opened, "is_animated", False)
            opened.draft(None, (MAX_SIDE_PIXELS, MAX_SIDE_PIXELS))
            sideways = opened.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
            # Pillow turns a TIFF by itself, and its size says so from the start.
            size = (height, width) if sideways and opened.format != "TIFF" else (width, height)
            opened.load()
            if opened.mode in ("RGB", "RGBA", "L"):
                # Before any copy is made of it.
                opened.thumbnail((MAX_SIDE_PIXELS, MAX_SIDE_PIXELS), Pillow.Resampling.LANCZOS)
            pixels = _opaque(ImageOps.exif_transpose(opened))
    except Pillow.DecompressionBombError:
        raise too_many from None
    except UnidentifiedImageError:
        raise ToolError(f"{name} {_what_instead(data)}") from None
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError, TypeError, LookupError) as error:
        raise ToolError(f"{name} is a damaged image ({error}). Save it again.") from None
    pixels.thumbnail((MAX_SIDE_PIXELS, MAX_SIDE_PIXELS), Pillow.Resampling.LANCZOS)
    kind, sent = _encoded(pixels, photo)
    return PreparedImage(Image(f"image/{kind}", base64.b64encode(sent).decode()), size, pixels.size, animated)


def _what_instead(data: bytes) -> str:
    if not data:
        return "is empty, not an image."
    if b"<svg" in data[:2000]:
        return f"is an SVG, which is text. Read it as a file, or render it first. {_CONVERT}"
    if data[4:10] == b"ftyphe":
        return f"is a HEIC image, which Otto can't decode. {_CONVERT}"
    return f"is not an image in a format that Otto reads: {', '.join(_FORMATS)}. Check what it holds."


def _opaque(pixels: "Pixels") -> "Pixels":
    from PIL import Image as Pillow
    from PIL import ImageStat

    if pixels.mode.startswith(("I", "F")):
        # Converting would clip every value above 255 to white.
        levels = pixels.convert("F")
        top = levels.getextrema()[1]
        scale = 255 / top if isinstance(top, float) and top > 0 else 1
        pixels = levels.point(lambda level: level * scale).convert("L")
    if not pixels.has_transparency_data:
        return pixels.convert("RGB")
    pixels = pixels.convert("RGBA")
    alpha = pixels.getchannel("A")
    # A white logo would vanish on white.
    light = alpha.getbbox() and ImageStat.Stat(pixels.convert("L"), alpha).mean[0] > 200
    environment = Pillow.new("RGB", pixels.size, "#303030" if light else "white")
    environment.paste(pixels, mask=alpha)
    return environment


def _encoded(pixels: "Pixels", photo: bool) -> tuple[str, bytes]:
    """PNG keeps small print sharp, so it is tried first. `pixels` shrinks if nothing else fits."""
    pixels.info.clear()
    ways = [("png", 0)] * (not photo) + [("jpeg", 88), ("jpeg", 70)]
    while True:
        for kind, quality in ways:
            out = io.BytesIO()
            pixels.save(out, kind, quality=quality)
            if out.tell() <= MAX_SENT_BYTES:
                return kind, out.getvalue()
        pixels.thumbnail((max(pixels.size) * 3 // 4,) * 2)
        ways = ways[-1:]
