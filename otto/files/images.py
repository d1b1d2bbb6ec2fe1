"""Converting an image file to one that every model vendor accepts. It is slow, so run it on a thread."""

import base64
import io
import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING

from otto.core.errors import ToolError
from otto.core.messages import Image

if TYPE_CHECKING:
    from PIL.Image import Image as PillowImage

MAX_FILE_BYTES = 50 * 2**20
# This is below the size at which Pillow itself begins to warn.
MAX_PIXELS = 80_000_000
# This is Anthropic's limit in a request with many images, and the lowest of any vendor.
MAX_SIDE_PIXELS = 2000
# Gemini takes 20 MB in a request. With images of this size, even a request with the maximum number of images
# fits.
MAX_SENT_BYTES = 700_000

# Other formats are left out on purpose. Opening an EPS file, for example, would run Ghostscript.
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "ICO", "TIFF", "AVIF", "PPM", "QOI")
# The EXIF orientations that rotate an image by 90 degrees, and so swap its width and height.
_SIDEWAYS_ORIENTATIONS = (5, 6, 7, 8)
# Formats and qualities to try, in order. PNG keeps small text sharp, but is too large for a photo.
_PHOTO_ENCODINGS = (("jpeg", 88), ("jpeg", 70))
_OTHER_ENCODINGS = (("png", 0), *_PHOTO_ENCODINGS)
_CONVERT_ADVICE = "Convert it to PNG or JPEG."


@dataclass(frozen=True)
class PreparedImage:
    """An image that is ready to send. `size` is the width and height of the original, turned upright."""

    image: Image
    size: tuple[int, int]
    sent_size: tuple[int, int]
    animated: bool

    @property
    def description(self) -> str:
        """The image's size in words, such as "4000x3000, scaled to 2000x1500"."""
        text = "{}x{}".format(*self.size)
        if self.sent_size != self.size:
            text += ", scaled to {}x{}".format(*self.sent_size)
        if self.animated:
            text += ", first frame only"
        return text


def prepare_image(data: bytes, name: str) -> PreparedImage:
    """Make an image upright, opaque and small enough, and remove metadata such as a photo's location.

    Raises `ToolError`, in which the image is called `name`.
    """
    from PIL import ExifTags, ImageOps, UnidentifiedImageError
    from PIL import Image as Pillow

    # Pillow's warnings about odd files would be printed over the screen. `catch_warnings` isn't thread-safe.
    warnings.filterwarnings("ignore", module=r"PIL\.")
    too_large = ToolError(f"{name} has over {MAX_PIXELS // 10**6} million pixels. Scale it down, or crop it.")
    max_size = (MAX_SIDE_PIXELS, MAX_SIDE_PIXELS)
    try:
        with Pillow.open(io.BytesIO(data), formats=_FORMATS) as original:
            width, height = original.size
            if width * height > MAX_PIXELS:
                raise too_large
            is_photo = original.format in ("JPEG", "MPO")
            animated = not is_photo and getattr(original, "is_animated", False)
            original.draft(None, max_size)
            is_sideways = original.getexif().get(ExifTags.Base.Orientation) in _SIDEWAYS_ORIENTATIONS
            # Pillow turns a TIFF upright by itself, and reports the upright size from the start.
            size = (height, width) if is_sideways and original.format != "TIFF" else (width, height)
            original.load()
            if original.mode in ("RGB", "RGBA", "L"):
                # Shrinking it before any copy is made saves memory.
                original.thumbnail(max_size, Pillow.Resampling.LANCZOS)
            pixels = _to_opaque_rgb(ImageOps.exif_transpose(original))
    except Pillow.DecompressionBombError:
        raise too_large from None
    except UnidentifiedImageError:
        raise ToolError(f"{name} {_why_unreadable(data)}") from None
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError, TypeError, LookupError) as error:
        raise ToolError(f"{name} is a damaged image ({error}). Save it again.") from None
    pixels.thumbnail(max_size, Pillow.Resampling.LANCZOS)
    image = _encode(pixels, is_photo)
    return PreparedImage(image, size=size, sent_size=pixels.size, animated=animated)


def _why_unreadable(data: bytes) -> str:
    """Why the data is not a usable image, worded to follow the file's name in a sentence."""
    if not data:
        return "is empty, not an image."
    if b"<svg" in data[:2000]:
        return f"is an SVG, which is text. Read it as a file, or render it first. {_CONVERT_ADVICE}"
    if data[4:10] == b"ftyphe":
        return f"is a HEIC image, which Otto can't decode. {_CONVERT_ADVICE}"
    return f"is not an image in a format that Otto reads: {', '.join(_FORMATS)}. Check what it holds."


def _to_opaque_rgb(pixels: "PillowImage") -> "PillowImage":
    from PIL import Image as Pillow
    from PIL import ImageStat

    if pixels.mode.startswith(("I", "F")):
        # These modes have more than 8 bits, and a plain conversion would turn every value above 255 white.
        levels = pixels.convert("F")
        brightest = levels.getextrema()[1]
        scale = 255 / brightest if isinstance(brightest, float) and brightest > 0 else 1
        pixels = levels.point(lambda level: level * scale).convert("L")
    if not pixels.has_transparency_data:
        return pixels.convert("RGB")
    pixels = pixels.convert("RGBA")
    alpha = pixels.getchannel("A")
    # A white logo would vanish on a white background.
    is_light = alpha.getbbox() and ImageStat.Stat(pixels.convert("L"), alpha).mean[0] > 200
    background = Pillow.new("RGB", pixels.size, "#303030" if is_light else "white")
    background.paste(pixels, mask=alpha)
    return background


def _encode(pixels: "PillowImage", is_photo: bool) -> Image:
    """Encode the image in at most `MAX_SENT_BYTES`. If no format fits, `pixels` is shrunk in place."""
    pixels.info.clear()
    encodings: tuple[tuple[str, int], ...] = _PHOTO_ENCODINGS if is_photo else _OTHER_ENCODINGS
    while True:
        for format_name, quality in encodings:
            output = io.BytesIO()
            pixels.save(output, format_name, quality=quality)
            if output.tell() <= MAX_SENT_BYTES:
                return Image(f"image/{format_name}", base64.b64encode(output.getvalue()).decode())
        side = max(pixels.size) * 3 // 4
        pixels.thumbnail((side, side))
        encodings = encodings[-1:]
