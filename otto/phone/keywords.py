"""Folding text, and finding the guard's words in it."""

import re
import tomllib
import unicodedata
from functools import cache
from importlib.resources import files

# Greek capitals go first, as some look like one letter and their small forms like another.
_CAPITALS = str.maketrans("ΑΒΕΖΗΙΚΜΝΟΡΤΥΧϹ", "ABEZHIKMNOPTYXC")
_SMALL = str.maketrans(
    "авсԁеһніјкӏморԛѕтуүԝхпгь" "αβϲεηικνορτυμχγω" "ıɑɡᴀʙᴄᴅᴇʜɪᴋʟᴍɴᴏᴘʀꜱᴛᴜʏ",
    "abcdehhijklmopqstyywxnrb" "abcenikvoptuuxyw" "iagabcdehiklmnoprstuy",
)  # fmt: skip
_UNSEEN = ("Mn", "Me", "Cf", "Cc")
# Letters and symbols that draw nothing.
_FILLERS = "\u115f\u1160\u2800"
_LETTER = r"[^\W\d_]"
# Chinese, Japanese and Korean set no space around a word.
_FIRST_UNSPACED = "\u2e80"
_SIGN = "[$£¥¢\u20a0-\u20bf฿]"
_SPACED_OUT = re.compile(r"(?<!\S)(?:[a-z] ){2,}[a-z](?!\S)")


def fold(text: str) -> str:
    if not (text.isascii() and text.isprintable()):
        # The lunate sigma would decompose to one that looks like no C.
        parts = unicodedata.normalize("NFKD", text.replace("ϲ", "c").replace("Ϲ", "C"))
        seen = (c for c in parts if c.isspace() or not (c in _FILLERS or unicodedata.category(c) in _UNSEEN))
        text = unicodedata.normalize("NFC", "".join(seen)).translate(_CAPITALS).casefold().translate(_SMALL)
    return " ".join(text.lower().split())


def readings(text: str) -> set[str]:
    """Each way that it may read on screen, folded."""
    ways = {text, text.replace("\u200b", " "), text[::-1] if "\u202e" in text else text}
    folded = set(map(fold, ways))
    return (folded | {_SPACED_OUT.sub(lambda run: run[0].replace(" ", ""), way) for way in folded}) - {""}


def id_words(resource: str) -> str:
    """ "com.shop:id/payNowButton" as "pay now button"."""
    return fold(re.sub(r"(?<=[a-z])(?=[A-Z])|[_.-]", " ", resource.rpartition("/")[2]))


def has(name: str, folded: str) -> bool:
    return bool(pattern(name).search(folded))


def is_only(name: str, folded: str) -> bool:
    return has(name, folded) and not re.search(r"\w", without(name, folded))


def without(name: str, folded: str) -> str:
    return pattern(name).sub(" ", folded)


@cache
def pattern(name: str) -> re.Pattern[str]:
    words = sorted(set(map(fold, _lists()[name])), key=lambda word: (-len(word), word))
    spaced = "|".join(_spelled(word) for word in words if word[0] < _FIRST_UNSPACED)
    unspaced = (_spelled(word) for word in words if word[0] >= _FIRST_UNSPACED)
    return re.compile("|".join([f"(?<!{_LETTER})(?:{spaced})(?!{_LETTER})", *unspaced]))


@cache
def amount() -> re.Pattern[str]:
    unit, number = f"(?:{_SIGN}|{pattern('currency').pattern})", r"\d[\d.,]{0,15}"
    return re.compile(rf"(?:\b[a-z]{{1,2}}(?=\$))?{unit}\.? ?{number}|(?<![\d.,]){number} ?{unit}")


def is_price(folded: str) -> bool:
    """An amount and no more, but for a period such as "/month"."""
    found = amount().match(folded)
    return bool(found and re.fullmatch(r" ?(?:(?:/|per |a ) ?\w+\.?)?", folded[found.end() :]))


def is_money_app(package: str, name: str = "") -> bool:
    return bool(re.search("|".join(_lists()["money_package"]), package.lower())) or has(
        "money_app", fold(name)
    )


def _spelled(word: str) -> str:
    # A capital I passes for an l.
    return r"[\W_]{0,3}".join(map(re.escape, word.split())).replace("l", "[li]")


@cache
def _lists() -> dict[str, list[str]]:
    return tomllib.loads(files("otto.phone").joinpath("keywords.toml").read_text(encoding="utf-8"))
