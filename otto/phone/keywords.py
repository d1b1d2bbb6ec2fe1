"""Finds keywords such as "pay" and "password" in the text on a phone's screen. `keywords.toml` lists them.

Text is first folded into a plain form, so that look-alike or invisible characters can't disguise a word such
as "Pay". An argument named `folded` must be the result of `fold`.
"""

import re
import tomllib
import unicodedata
from functools import cache
from importlib.resources import files

# Greek capitals are replaced before the text is put in lower case, because a capital and its small form can
# look like different Latin letters.
_CAPITAL_LOOKALIKES = str.maketrans("ΑΒΕΖΗΙΚΜΝΟΡΤΥΧϹ", "ABEZHIKMNOPTYXC")
_SMALL_LOOKALIKES = str.maketrans(
    "авсԁеһніјкӏморԛѕтуүԝхпгь" "αβϲεηικνορτυμχγω" "ıɑɡᴀʙᴄᴅᴇʜɪᴋʟᴍɴᴏᴘʀꜱᴛᴜʏ",
    "abcdehhijklmopqstyywxnrb" "abcenikvoptuuxyw" "iagabcdehiklmnoprstuy",
)  # fmt: skip
_INVISIBLE_CATEGORIES = ("Mn", "Me", "Cf", "Cc")
# Letters and symbols that draw nothing.
_BLANK_CHARACTERS = "\u115f\u1160\u2800"
_LETTER = r"[^\W\d_]"
# Chinese, Japanese and Korean characters start at this code point. Keywords in those languages match without
# a space around them.
_FIRST_UNSPACED = "\u2e80"
_CURRENCY_SIGN = "[$£¥¢\u20a0-\u20bf฿]"
# A word that is written with spaces between its letters, such as "p a y".
_SPACED_OUT = re.compile(r"(?<!\S)(?:[a-z] ){2,}[a-z](?!\S)")


def fold(text: str) -> str:
    """Text in lower case with single spaces, and without accents, invisible characters or look-alikes."""
    if not (text.isascii() and text.isprintable()):
        # The lunate sigma looks like a C, but would decompose to an ordinary sigma, which doesn't.
        decomposed = unicodedata.normalize("NFKD", text.replace("ϲ", "c").replace("Ϲ", "C"))
        text = unicodedata.normalize("NFC", "".join(filter(_is_kept, decomposed)))
        text = text.translate(_CAPITAL_LOOKALIKES).casefold().translate(_SMALL_LOOKALIKES)
    return " ".join(text.lower().split())


def _is_kept(character: str) -> bool:
    if character.isspace():
        return True
    return character not in _BLANK_CHARACTERS and unicodedata.category(character) not in _INVISIBLE_CATEGORIES


def possible_readings(text: str) -> set[str]:
    """Every way in which a user might read this text on screen, each folded."""
    # A zero-width space may or may not separate words, and a right-to-left override reverses the text.
    variants = {text, text.replace("\u200b", " ")}
    if "\u202e" in text:
        variants.add(text[::-1])
    folded = set(map(fold, variants))
    closed_up = {_SPACED_OUT.sub(lambda run: run[0].replace(" ", ""), variant) for variant in folded}
    return (folded | closed_up) - {""}


def id_words(resource: str) -> str:
    """The words in a resource id. For example, "com.shop:id/payNowButton" gives "pay now button"."""
    return fold(re.sub(r"(?<=[a-z])(?=[A-Z])|[_.-]", " ", resource.rpartition("/")[2]))


def has_keyword(list_name: str, folded: str) -> bool:
    return bool(keyword_pattern(list_name).search(folded))


def is_only_keywords(list_name: str, folded: str) -> bool:
    """Whether the text has a keyword from this list, and no other word."""
    return has_keyword(list_name, folded) and not re.search(r"\w", without_keywords(list_name, folded))


def without_keywords(list_name: str, folded: str) -> str:
    return keyword_pattern(list_name).sub(" ", folded)


@cache
def keyword_pattern(list_name: str) -> re.Pattern[str]:
    """A pattern that matches any keyword in one list as a whole word, trying the longest first."""
    words = sorted(set(map(fold, _keyword_lists()[list_name])), key=lambda word: (-len(word), word))
    spaced = "|".join(_word_pattern(word) for word in words if word[0] < _FIRST_UNSPACED)
    unspaced = (_word_pattern(word) for word in words if word[0] >= _FIRST_UNSPACED)
    return re.compile("|".join([f"(?<!{_LETTER})(?:{spaced})(?!{_LETTER})", *unspaced]))


@cache
def amount_pattern() -> re.Pattern[str]:
    """A pattern that matches an amount of money, such as "$4.99", "us$5" or "12 eur"."""
    unit = f"(?:{_CURRENCY_SIGN}|{keyword_pattern('currency').pattern})"
    number = r"\d[\d.,]{0,15}"
    return re.compile(rf"(?:\b[a-z]{{1,2}}(?=\$))?{unit}\.? ?{number}|(?<![\d.,]){number} ?{unit}")


def is_price(folded: str) -> bool:
    """Whether the text is only an amount of money, perhaps followed by a period such as "/month"."""
    found = amount_pattern().match(folded)
    return bool(found and re.fullmatch(r" ?(?:(?:/|per |a ) ?\w+\.?)?", folded[found.end() :]))


def is_money_app(package: str, name: str = "") -> bool:
    """Whether this is a banking or payment app, judging by its package and its name."""
    package_pattern = "|".join(_keyword_lists()["money_package"])
    return bool(re.search(package_pattern, package.lower())) or has_keyword("money_app", fold(name))


def _word_pattern(word: str) -> str:
    # A capital I looks like a small l, and folding has turned it into an i.
    return r"[\W_]{0,3}".join(map(re.escape, word.split())).replace("l", "[li]")


@cache
def _keyword_lists() -> dict[str, list[str]]:
    return tomllib.loads(files("otto.phone").joinpath("keywords.toml").read_text(encoding="utf-8"))
