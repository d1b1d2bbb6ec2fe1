"""Recognises phone screens that ask for a secret, and text that holds one, such as a card number or a PIN."""

import re
from collections.abc import Iterator

from otto.phone.keywords import fold, has_keyword, is_money_app, without_keywords
from otto.phone.layout import ScreenItem, ScreenLayout

# A text with more words is a sentence. It counts only if it asks for a secret, not if it just mentions one.
_MAX_LABEL_WORDS = 4

# Some cards have 13 digits, but far more often that is a barcode or a phone number.
_MIN_CARD_DIGITS = 14
_MAX_CARD_DIGITS = 19
# Groups of digits with short separators between them.
_DIGITS = re.compile(r"\d+(?:[ .\-/_]{1,3}\d+)*")
# A one-time code of four to eight digits. A year doesn't count.
_CODE = re.compile(r"(?<!\d)(?!(?:19|20)\d\d(?!\d))(?:\d{3}[ -]\d{3}|\d{4,8})(?!\d)")
_IBAN = re.compile(r"\b[a-z]{2}\d\d(?: ?[a-z\d]{4}){2,7}(?: ?[a-z\d]{1,3})?\b")
_SOCIAL_SECURITY_NUMBER = re.compile(r"(?<![\d-])\d{3}-\d\d-\d{4}(?![\d-])")


def sensitive_reason(layout: ScreenLayout) -> str:
    """Why Otto must neither read nor touch this screen, or "" if it is an ordinary one."""
    if is_money_app(layout.screen.app):
        return "this is a banking or payment app"
    screen_asks = any(map(_asks_for_secret, layout.folded_labels))
    has_secret_field = any(_wants_secret(field, layout, screen_asks) for field in layout.fields)
    if has_secret_field or (screen_asks and _has_keypad(layout)):
        return "this screen asks for a password, a code or card details"
    return ""


def field_has_keyword(list_name: str, field: ScreenItem) -> bool:
    return has_keyword(list_name, _field_words(field))


def is_secret(text: str) -> bool:
    """Whether the text holds a card number, an IBAN, a social security number or a secret code.

    Digits count as a code only if their sentence also has a word such as "PIN".
    """
    folded = fold(text)
    names_code = any(_CODE.search(part) and _names_secret(part) for part in re.split(r"[.!?] ", folded))
    return (
        names_code
        or has_card(folded)
        or bool(_SOCIAL_SECURITY_NUMBER.search(folded))
        or any(map(_is_iban, _IBAN.findall(folded)))
    )


def has_card(text: str) -> bool:
    return any(any(map(_is_card, _digit_sequences(run))) for run in _DIGITS.findall(text))


def without_cards(text: str) -> str:
    return _DIGITS.sub(lambda run: "[card number]" if has_card(run[0]) else run[0], text)


def codes_in(text: str) -> set[str]:
    """The digits of everything in the text that could be a one-time code."""
    return {re.sub(r"\D", "", code) for code in _CODE.findall(text)}


def codes_shown(layout: ScreenLayout) -> set[str]:
    """The one-time codes on a screen, such as in a text message."""
    return {
        code for label in layout.folded_labels if has_keyword("one_time", label) for code in codes_in(label)
    }


def _field_words(field: ScreenItem) -> str:
    """All the words that may say what a field is for."""
    # An empty field may report its hint as its text, so a short text counts if there is no hint.
    text = "" if field.element.hint else fold(field.element.text)
    if len(text.split()) > 2 * _MAX_LABEL_WORDS:
        text = ""
    return " | ".join([*field.folded_labels, field.id_text, text])


def _wants_secret(field: ScreenItem, layout: ScreenLayout, screen_asks: bool) -> bool:
    """Whether a field is for a secret. `screen_asks` says that some text on the screen asks for one."""
    if field.element.password:
        return True
    words = without_keywords("harmless", _field_words(field))
    if has_keyword("search_field", words):
        return False
    is_vague = has_keyword("vague_field", words)
    if has_keyword("message_field", words) and not is_vague:
        return any(map(_names_secret, field.folded_labels))
    if _names_secret(words):
        return True
    if not screen_asks:
        return False
    # A hint such as "0000" or "XXXX" says nothing about what the field is for.
    has_descriptive_label = any(re.search(r"[^\W\dx_]", label) for label in field.folded_labels)
    if is_vague or not has_descriptive_label:
        return True
    caption = _caption(field, layout)
    return bool(caption and any(map(_asks_for_secret, caption.folded_labels)))


def _caption(field: ScreenItem, layout: ScreenLayout) -> ScreenItem | None:
    """The nearest text that is just above a field, or beside it."""
    near = (
        item
        for item in layout.items
        if not item.is_interactive
        and item.box.top < field.box.bottom
        and field.box.top - item.box.bottom < field.box.height
    )
    return max(near, key=lambda item: item.box.bottom, default=None)


def _names_secret(folded: str) -> bool:
    folded = without_keywords("harmless", folded)
    return has_keyword("secret", folded) or has_keyword("one_time", folded)


def _asks_for_secret(folded: str) -> bool:
    """Whether the text asks for a secret, as "Enter your PIN" or just "PIN" does, but "PIN 1234" doesn't."""
    if not _names_secret(folded):
        return False
    return has_keyword("ask", folded) or (
        len(folded.split()) <= _MAX_LABEL_WORDS and not _CODE.search(folded)
    )


def _has_keypad(layout: ScreenLayout) -> bool:
    return {label.split()[0].rstrip(",") for label in layout.folded_labels} >= set("0123456789")


def _digit_sequences(run: str) -> Iterator[str]:
    """Every way to join neighbouring groups of digits, because an expiry date may follow a card's number."""
    groups = re.findall(r"\d+", run)
    for start in range(len(groups)):
        digits = ""
        for group in groups[start : start + _MAX_CARD_DIGITS]:
            digits += group
            if len(digits) > _MAX_CARD_DIGITS:
                break
            yield digits


def _is_card(digits: str) -> bool:
    """Whether the digits have the length, the first digit and the Luhn checksum of a payment card."""
    if len(digits) < _MIN_CARD_DIGITS or not 2 <= int(digits[0]) <= 6:
        return False
    checksum = 0
    for index, digit in enumerate(map(int, reversed(digits))):
        value = digit * 2 if index % 2 else digit
        checksum += value // 10 + value % 10
    return checksum % 10 == 0


def _is_iban(text: str) -> bool:
    groups = text.split()
    # The pattern may have matched words after the IBAN as more groups, so each shorter form is tried.
    candidates = ("".join(groups[:end]) for end in range(1, len(groups) + 1))
    return any(len(iban) >= 15 and _has_iban_checksum(iban) for iban in candidates)


def _has_iban_checksum(iban: str) -> bool:
    """The check of ISO 13616: move the first four characters to the end, and read letters as 10 to 35."""
    number = "".join(str(int(character, 36)) for character in iban[4:] + iban[:4])
    return int(number) % 97 == 1
