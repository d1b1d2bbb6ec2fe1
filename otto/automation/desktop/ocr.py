"""Reads the text in a screenshot with tesseract, and finds labels and input fields in it.

tesseract is made for printed pages, so the screenshot is first turned into large dark text on white.
"""

import asyncio
import io
import re
from collections.abc import Callable, Sequence
from difflib import get_close_matches
from typing import NamedTuple

from PIL import Image, ImageChops, ImageOps

from otto.automation.actions import ScreenLabel, normalize_label, pick_label
from otto.automation.launcher import ProgramLauncher

# How many times the screenshot is enlarged for tesseract.
_ZOOM = 3
# The white space that is added around the text, in pixels.
_MARGIN = 10
# A thin stroke of 20 pixels or more is a border, not part of a letter.
_BORDER_RUN = re.compile(rb"\xff{20,}")
_NON_BACKGROUND_RUN = re.compile(rb"\x00+")
# These two are differences between grey levels, which run from 0 to 255.
_MAX_BACKGROUND_VARIATION = 12
_MIN_CONTRAST = 45
# A word of one or two characters is dropped if tesseract's confidence, from 0 to 100, is lower than this.
_MIN_CONFIDENCE = 30
# The narrowest box that counts as an input field, in pixels.
_MIN_FIELD_WIDTH = 30

# tesseract's threads wait by spinning, which is slow on a busy machine, so it gets only one. `--psm 6` reads
# row by row, which keeps a label beside its value.
_TESSERACT_SCRIPT = 'head -c "$1" | OMP_THREAD_LIMIT=1 tesseract stdin stdout --dpi 288 --psm 6 tsv'


class _PreparedPage(NamedTuple):
    """An image for tesseract, and where its top left corner is in the screenshot."""

    ppm: bytes
    left: int
    top: int


async def read_lines(launcher: ProgramLauncher, picture: Image.Image) -> list[list[ScreenLabel]]:
    """The lines of text in a picture. Each is a list of words with their boxes."""
    page = await asyncio.to_thread(_prepare_for_tesseract, picture)
    if not page:
        return []
    argv = ["sh", "-c", _TESSERACT_SCRIPT, "sh", str(len(page.ppm))]
    table = await launcher.run(argv, name="tesseract", stdin_data=page.ppm)
    lines: dict[tuple[str, ...], list[ScreenLabel]] = {}
    for row in table.decode(errors="replace").splitlines():
        # The columns are: level, page, block, paragraph, line, word, left, top, width, height, confidence
        # and text. Rows of level 5 are words.
        cells = row.split("\t")
        if len(cells) != 12 or cells[0] != "5":
            continue
        # tesseract reads a text cursor as "|".
        word = cells[11].strip(" |")
        if word and (float(cells[10]) >= _MIN_CONFIDENCE or len(word) > 2):
            x, y, width, height = (int(cell) // _ZOOM for cell in cells[6:10])
            left = page.left + x
            top = page.top + y
            line_id = tuple(cells[2:5])
            lines.setdefault(line_id, []).append(ScreenLabel(word, left, top, left + width, top + height))
    return list(lines.values())


def split_into_phrases(line: Sequence[ScreenLabel]) -> list[ScreenLabel]:
    """Group a line's words into labels. A gap wider than the text is tall starts a new label."""
    runs: list[list[ScreenLabel]] = []
    height = max(word.bottom - word.top for word in line)
    for word in line:
        if runs and word.left - runs[-1][-1].right <= height:
            runs[-1].append(word)
        else:
            runs.append([word])
    return [_join_words(run) for run in runs]


def find_label(label: str, lines: Sequence[Sequence[ScreenLabel]]) -> ScreenLabel | None:
    """Find a label: as a whole phrase, or else as words within a line, or else with a misread letter."""
    wanted = normalize_label(label)
    phrases = [phrase for line in lines for phrase in split_into_phrases(line)]
    exact = [phrase for phrase in phrases if normalize_label(phrase.label) == wanted]
    word_count = max(1, len(label.split()))
    word_runs = [
        _join_words(line[index : index + word_count])
        for line in lines
        for index in range(len(line) - word_count + 1)
    ]
    if found := pick_label(label, exact) or pick_label(label, word_runs):
        return found
    # The digits must be the same, because "Item 12" is not a misreading of "Item 13".
    digits = re.findall(r"\d", label)
    similar = [
        phrase
        for phrase in phrases
        if re.findall(r"\d", phrase.label) == digits and len(normalize_label(phrase.label)) == len(wanted)
    ]
    closest = get_close_matches(
        wanted, [normalize_label(phrase.label) for phrase in similar], n=1, cutoff=0.85
    )
    return pick_label(closest[0], similar) if closest else None


def find_input_field(label: ScreenLabel, picture: Image.Image) -> tuple[int, int]:
    """A point in the input field that belongs to a label: a lighter box beside it or below it.

    If there is no such box, it returns the label's own centre, as the label may be the field's placeholder.
    """
    grey = picture.convert("L")
    histogram = grey.crop((label.left - 2, label.top - 2, label.right + 2, label.bottom + 2)).histogram()
    background = histogram.index(max(histogram))
    lighter = _mask(grey, lambda value: value > background + 8)

    def find_in_row(x: int, y: int, width: int) -> tuple[int, int] | None:
        # Two rows must both be light, because the raised border of a button is one light row too.
        rows = [lighter.crop((x, row, x + width, row + 1)) for row in (y, y + 3)]
        run = re.search(rb"\xff{%d,}" % _MIN_FIELD_WIDTH, ImageChops.darker(*rows).tobytes())
        return (x + run.start() + _MIN_FIELD_WIDTH // 2, y) if run else None

    if beside := find_in_row(label.right, label.centre[1], width=300):
        return beside
    for distance in range(12, 36, 4):
        if below := find_in_row(
            label.left - 20, label.bottom + distance, width=label.right - label.left + 50
        ):
            return below
    return label.centre


def _mask(grey: Image.Image, condition: Callable[[int], bool]) -> Image.Image:
    """An image that is white where a pixel's value meets the condition, and black elsewhere."""
    return grey.point(lambda value: 255 if condition(value) else 0)


def _join_words(words: Sequence[ScreenLabel]) -> ScreenLabel:
    top = min(word.top for word in words)
    bottom = max(word.bottom for word in words)
    return ScreenLabel(" ".join(word.label for word in words), words[0].left, top, words[-1].right, bottom)


def _prepare_for_tesseract(picture: Image.Image) -> _PreparedPage | None:
    """Redraw a screenshot as large dark text on white, without borders. None if it shows nothing."""
    content_box = picture.getbbox()
    if not content_box:
        return None
    ink = _contrast_with_background(picture.crop(content_box).convert("L"))
    ink = ImageChops.subtract(ink, _thin_borders(_mask(ink, lambda value: value > _MIN_CONTRAST)))
    ink = ink.point(lambda value: min(255, max(0, value - _MIN_CONTRAST) * 3 // 2))
    ink_box = ink.getbbox()
    if not ink_box:
        return None
    page = ImageOps.invert(ImageOps.expand(ink.crop(ink_box), _MARGIN))
    file = io.BytesIO()
    page.resize((page.width * _ZOOM, page.height * _ZOOM), Image.Resampling.BICUBIC).save(file, "PPM")
    return _PreparedPage(
        file.getvalue(), left=content_box[0] + ink_box[0] - _MARGIN, top=content_box[1] + ink_box[1] - _MARGIN
    )


def _thin_borders(marks: Image.Image) -> Image.Image:
    """The long, thin lines in a mask, both horizontal and vertical."""
    transpose = Image.Transpose.TRANSPOSE
    vertical = _horizontal_borders(marks.transpose(transpose)).transpose(transpose)
    lines = ImageChops.lighter(_horizontal_borders(marks), vertical)
    # Shrinking the marks by a pixel and growing them again leaves only the thick ones.
    shrunk = _extreme_of_neighbours(marks, ImageChops.darker, (1,))
    thick = _extreme_of_neighbours(shrunk, ImageChops.lighter, (1,))
    return ImageChops.subtract(lines, thick)


def _contrast_with_background(grey: Image.Image) -> Image.Image:
    """An image of how much each pixel differs from the background behind it, whatever their colours.

    Background is any square of nine by nine pixels that has nearly one colour.
    """
    steps = (1, 3)
    lightest = _extreme_of_neighbours(grey, ImageChops.lighter, steps)
    darkest = _extreme_of_neighbours(grey, ImageChops.darker, steps)
    flat = _mask(ImageChops.subtract(lightest, darkest), lambda value: value <= _MAX_BACKGROUND_VARIATION)
    is_background = _extreme_of_neighbours(flat, ImageChops.lighter, steps).tobytes()
    pixels = grey.tobytes()
    # For each background value, a table for `bytes.translate` that gives the distance from it.
    distances = [bytes(abs(value - background) for value in range(256)) for background in range(256)]
    ink = bytearray(len(pixels))
    for row_start in range(0, len(pixels), grey.width):
        row_end = row_start + grey.width
        for run in _NON_BACKGROUND_RUN.finditer(is_background, row_start, row_end):
            start, end = run.span()
            run_pixels = pixels[start:end]
            neighbours = [pixels[index] for index in (start - 1, end) if row_start <= index < row_end]
            # Text often starts so near the edge of its field that the pixel on that side has the window's
            # colour, not the field's. So the background is taken to be whichever neighbour's colour is more
            # common within the run.
            background = max(neighbours or set(run_pixels), key=run_pixels.count)
            ink[start:end] = run_pixels.translate(distances[background])
    return Image.frombytes("L", grey.size, bytes(ink))


def _extreme_of_neighbours(
    image: Image.Image, combine: Callable[[Image.Image, Image.Image], Image.Image], steps: Sequence[int]
) -> Image.Image:
    """Replace each pixel with the darkest or lightest within the sum of `steps` pixels.

    Pillow's `MinFilter` and `MaxFilter` do the same, but slowly.
    """
    for step in steps:
        for x, y in ((step, 0), (0, step)):
            image = combine(image, combine(ImageChops.offset(image, x, y), ImageChops.offset(image, -x, -y)))
    return image


def _horizontal_borders(marks: Image.Image) -> Image.Image:
    # The black margin stops a run at the end of one row from continuing in the next.
    padded = ImageOps.expand(marks, 1)
    runs = bytearray(padded.width * padded.height)
    for found in _BORDER_RUN.finditer(padded.tobytes()):
        runs[found.start() : found.end()] = found[0]
    return ImageOps.crop(Image.frombytes("L", padded.size, bytes(runs)), 1)
