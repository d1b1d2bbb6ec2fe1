"""Folding text, and finding the guard's words in it."""

import re
import tomllib
import unicodedata
from functools import cache
from importlib.resources import files

# Greek capitals go first, as some look like one letter and their small forms like another.
_CAPITAL_LOOKALIKES = str.maketrans("ΑΒΕΖΗΙΚΜΝΟΡΤΥΧϹ", "ABEZHIKMNOPTYXC")
_SMALL_LOOKALIKES = str.maketrans(
    "авсԁеһніјкӏморԛѕтуүԝхпгь" "αβϲεηικνορτυμχγω" "ıɑɡᴀʙᴄᴅᴇʜɪᴋʟᴍɴᴏᴘʀꜱᴛᴜʏ",
    "abcdehhijklmopqstyywxnrb" "abcenikvoptuuxyw" "iagabcdehiklmnoprstuy",
)  # fmt: skip
_INVISIBLE_CATEGORIES = ("Mn", "Me", "Cf", "Cc")
# Letters and symbols that draw nothing.
_BLANK_CHARACTERS = "\u115f\u1160\u2800"
_LETTER = r"[^\W\d_]"
# Chinese, Japanese and Korean set no space around a word.
_FIRST_UNSPACED = "\u2e80"
_CURRENCY_SIGN = "[$£¥¢\u20a0-\u20bf฿]"
_SPACED_OUT = re.compile(r"(?<!\S)(?:[a-z] ){2,}[a-z](?!\S)")


def fold(text: str) -> str:
    if not (text.isascii() and text.isprintable()):
        # The lunate sigma would decompose to one that looks like no C.
        parts = unicodedata.normalize("NFKD", text.replace("ϲ", "c").replace("Ϲ", "C"))
        visible = (
            c
            for c in parts
            if c.isspace() or not (c in _BLANK_CHARACTERS or unicodedata.category(c) in _INVISIBLE_CATEGORIES)
        )
        text = (
            unicodedata.normalize("NFC", "".join(visible))
            .translate(_CAPITAL_LOOKALIKES)
            .casefold()
            .translate(_SMALL_LOOKALIKES)
        )
    return " ".join(text.lower().split())


def possible_readings(text: str) -> set[str]:
    """Each way that it may read on screen, folded."""
    variants = {text, text.replace("\u200b", " "), text[::-1] if "\u202e" in text else text}
    folded = set(map(fold, variants))
    return (
        folded | {_SPACED_OUT.sub(lambda run: run[0].replace(" ", ""), variant) for variant in folded}
    ) - {""}


def id_words(resource: str) -> str:
    """ "com.shop:id/payNowButton" as "pay now button"."""
    return fold(re.sub(r"(?<=[a-z])(?=[A-Z])|[_.-]", " ", resource.rpartition("/")[2]))


def has_keyword(list_name: str, folded: str) -> bool:
    return bool(keyword_pattern(list_name).search(folded))


def is_only_keywords(list_name: str, folded: str) -> bool:
    return has_keyword(list_name, folded) and not re.search(r"\w", without_keywords(list_name, folded))


def without_keywords(list_name: str, folded: str) -> str:
    return keyword_pattern(list_name).sub(" ", folded)


@cache
def keyword_pattern(list_name: str) -> re.Pattern[str]:
    words = sorted(set(map(fold, _keyword_lists()[list_name])), key=lambda word: (-len(word), word))
    spaced = "|".join(_word_pattern(word) for word in words if word[0] < _FIRST_UNSPACED)
    unspaced = (_word_pattern(word) for word in words if word[0] >= _FIRST_UNSPACED)
    return re.compile("|".join([f"(?<!{_LETTER})(?:{spaced})(?!{_LETTER})", *unspaced]))


@cache
def amount_pattern() -> re.Pattern[str]:
    unit, number = f"(?:{_CURRENCY_SIGN}|{keyword_pattern('currency').pattern})", r"\d[\d.,]{0,15}"
    return re.compile(rf"(?:\b[a-z]{{1,2}}(?=\$))?{unit}\.? ?{number}|(?<![\d.,]){number} ?{unit}")


def is_price(folded: str) -> bool:
    """An amount and no more, but for a period such as "/month"."""
    found = amount_pattern().match(folded)
    return bool(found and re.fullmatch(r" ?(?:(?:/|per |a ) ?\w+\.?)?", folded[found.end() :]))


def is_money_app(package: str, name: str = "") -> bool:
    return bool(re.search("|".join(_keyword_lists()["money_package"]), package.lower())) or has_keyword(
        "money_app", fold(name)
    )


def _word_pattern(word: str) -> str:
    # A capital I passes for an l.
    return r"[\W_]{0,3}".join(map(re.escape, word.split())).replace("l", "[li]")


@cache
def _keyword_lists() -> dict[str, list[str]]:
    return tomllib.loads(files("otto.phone").joinpath("keywords.toml").read_text(encoding="utf-8"))
