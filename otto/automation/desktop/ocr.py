"""Reading a screen's text with tesseract, which is made for pages and must be shown something like one."""

import asyncio
import io
import re
from collections.abc import Callable, Sequence
from difflib import get_close_matches

from PIL import Image, ImageChops, ImageOps

from otto.automation.actions import ScreenLabel, normalize_label, pick_label
from otto.automation.launcher import ProgramLauncher

_ZOOM = 3
_MARGIN = 10
# A thin stroke this long is a border, not part of a letter.
_BORDER_RUN = re.compile(rb"\xff{20,}")
_NON_BACKGROUND_RUN = re.compile(rb"\x00+")
_MAX_BACKGROUND_VARIATION = 12
_MIN_CONTRAST = 45
_MIN_CONFIDENCE = 30
_MIN_FIELD_WIDTH = 30

# Its threads spin, which is slow on a busy machine. Mode 6 reads by rows, so a label stays beside its value.
_TESSERACT_SCRIPT = 'head -c "$1" | OMP_THREAD_LIMIT=1 tesseract stdin stdout --dpi 288 --psm 6 tsv'


async def read_lines(launcher: ProgramLauncher, picture: Image.Image) -> list[list[ScreenLabel]]:
    """Lines of words, with their boxes in the picture."""
    page, left, top = await asyncio.to_thread(_prepare_for_tesseract, picture)
    if not page:
        return []
    table = await launcher.run(
        ["sh", "-c", _TESSERACT_SCRIPT, "sh", str(len(page))], name="tesseract", stdin_data=page
    )
    lines: dict[tuple[str, ...], list[ScreenLabel]] = {}
    for row in table.decode(errors="replace").splitlines():
        cells = row.split("\t")
        # A text cursor reads as a bar.
        if len(cells) == 12 and cells[0] == "5" and (word := cells[11].strip(" |")):
            x, y, width, height = (int(cell) // _ZOOM for cell in cells[6:10])
            if float(cells[10]) >= _MIN_CONFIDENCE or len(word) > 2:
                text_box = ScreenLabel(word, left + x, top + y, left + x + width, top + y + height)
                lines.setdefault(tuple(cells[2:5]), []).append(text_box)
    return list(lines.values())


def split_into_phrases(line: Sequence[ScreenLabel]) -> list[ScreenLabel]:
    """A gap wider than a space parts one label from the next."""
    runs: list[list[ScreenLabel]] = []
    height = max(word.bottom - word.top for word in line)
    for word in line:
        if runs and word.left - runs[-1][-1].right <= height:
            runs[-1].append(word)
        else:
            runs.append([word])
    return [_join_words(run) for run in runs]


def find_label(label: str, lines: Sequence[Sequence[ScreenLabel]]) -> ScreenLabel | None:
    """A whole label, or else those words within a line, or else a label that was misread by a letter."""
    whole = [phrase for line in lines for phrase in split_into_phrases(line)]
    count, wanted = max(1, len(label.split())), normalize_label(label)
    parts = [
        _join_words(line[index : index + count]) for line in lines for index in range(len(line) - count + 1)
    ]
    if found := pick_label(
        label, [candidate for candidate in whole if normalize_label(candidate.label) == wanted]
    ) or pick_label(label, parts):
        return found
    # "Item 12" is no misreading of "Item 13".
    similar = [
        candidate for candidate in whole if re.findall(r"\d", candidate.label) == re.findall(r"\d", label)
    ]
    similar = [candidate for candidate in similar if len(normalize_label(candidate.label)) == len(wanted)]
    close = get_close_matches(wanted, [normalize_label(candidate.label) for candidate in similar], 1, 0.85)
    return pick_label(close[0], similar) if close else None


def find_input_field(label: ScreenLabel, picture: Image.Image) -> tuple[int, int]:
    """The lighter box beside or below a label, or else the label, which may be a placeholder."""
    grey = picture.convert("L")
    around = grey.crop((label.left - 2, label.top - 2, label.right + 2, label.bottom + 2)).histogram()
    background = around.index(max(around))
    lighter = grey.point(lambda value: 255 * (value > background + 8))
    beside = [(label.right, label.centre[1], 300)]
    below = [
        (label.left - 20, label.bottom + down, label.right - label.left + 50) for down in range(12, 36, 4)
    ]
    for x, y, width in beside + below:
        # Two rows, as a raised border is light too.
        rows = [lighter.crop((x, row, x + width, row + 1)) for row in (y, y + 3)]
        if found := re.search(rb"\xff{%d,}" % _MIN_FIELD_WIDTH, ImageChops.darker(*rows).tobytes()):
            return x + found.start() + _MIN_FIELD_WIDTH // 2, y
    return label.centre


def _join_words(words: Sequence[ScreenLabel]) -> ScreenLabel:
    top, bottom = min(word.top for word in words), max(word.bottom for word in words)
    return ScreenLabel(" ".join(word.label for word in words), words[0].left, top, words[-1].right, bottom)


def _prepare_for_tesseract(picture: Image.Image) -> tuple[bytes, int, int]:
    """Large dark text on white whatever its colours were, with no borders; and where its corner was."""
    if not (box := picture.getbbox()):
        return b"", 0, 0
    grey = picture.crop(box).convert("L")
    ink = _contrast_with_background(grey)
    marks = ink.point(lambda value: 255 * (value > _MIN_CONTRAST))
    transpose = Image.Transpose.TRANSPOSE
    lines = ImageChops.lighter(
        _horizontal_borders(marks), _horizontal_borders(marks.transpose(transpose)).transpose(transpose)
    )
    thick = _extreme_of_neighbours(
        _extreme_of_neighbours(marks, ImageChops.darker, (1,)), ImageChops.lighter, (1,)
    )
    ink = ImageChops.subtract(ink, ImageChops.subtract(lines, thick))
    ink = ink.point(lambda value: min(255, max(0, value - _MIN_CONTRAST) * 3 // 2))
    if not (inked := ink.getbbox()):
        return b"", 0, 0
    page = ImageOps.invert(ImageOps.expand(ink.crop(inked), _MARGIN))
    file = io.BytesIO()
    page.resize((page.width * _ZOOM, page.height * _ZOOM), Image.Resampling.BICUBIC).save(file, "PPM")
    return file.getvalue(), box[0] + inked[0] - _MARGIN, box[1] + inked[1] - _MARGIN


def _contrast_with_background(grey: Image.Image) -> Image.Image:
    """How far each pixel is from the surface that it lies on. A surface is plain for nine pixels each way."""
    steps = (1, 3)
    span = ImageChops.subtract(
        _extreme_of_neighbours(grey, ImageChops.lighter, steps),
        _extreme_of_neighbours(grey, ImageChops.darker, steps),
    )
    plain = _extreme_of_neighbours(
        span.point(lambda value: 255 * (value <= _MAX_BACKGROUND_VARIATION)), ImageChops.lighter, steps
    ).tobytes()
    pixels, width = grey.tobytes(), grey.width
    distances = [bytes(abs(value - surface) for value in range(256)) for surface in range(256)]
    ink = bytearray(len(pixels))
    for row in range(0, len(pixels), width):
        for gap in _NON_BACKGROUND_RUN.finditer(plain, row, row + width):
            start, end = gap.span()
            between = pixels[start:end]
            sides = [pixels[index] for index in (start - 1, end) if row <= index < row + width]
            # Text often begins too near the edge of its field for any plain surface to come first.
            surface = max(sides or set(between), key=between.count)
            ink[start:end] = between.translate(distances[surface])
    return Image.frombytes("L", grey.size, bytes(ink))


def _extreme_of_neighbours(
    image: Image.Image, combine: Callable[[Image.Image, Image.Image], Image.Image], steps: Sequence[int]
) -> Image.Image:
    """The darkest or lightest pixel within the sum of `steps`. Pillow's filters for this are slow."""
    for step in steps:
        for x, y in ((step, 0), (0, step)):
            image = combine(image, combine(ImageChops.offset(image, x, y), ImageChops.offset(image, -x, -y)))
    return image


def _horizontal_borders(marks: Image.Image) -> Image.Image:
    # The margin keeps a run from going on in the next row.
    padded = ImageOps.expand(marks, 1)
    runs = bytearray(padded.width * padded.height)
    for found in _BORDER_RUN.finditer(padded.tobytes()):
        runs[found.start() : found.end()] = found[0]
    return ImageOps.crop(Image.frombytes("L", padded.size, bytes(runs)), 1)
