"""Screens that ask for a secret, and text that is one."""

import re
from collections.abc import Iterator

from otto.phone.keywords import fold, has_keyword, is_money_app, without_keywords
from otto.phone.layout import ScreenItem, ScreenLayout

# A longer text is a sentence, which must ask for a secret to count.
_MAX_LABEL_WORDS = 4
_DIGITS = re.compile(r"\d+(?:[ .\-/_]{1,3}\d+)*")
_CODE = re.compile(r"(?<!\d)(?!(?:19|20)\d\d(?!\d))(?:\d{3}[ -]\d{3}|\d{4,8})(?!\d)")
_IBAN = re.compile(r"\b[a-z]{2}\d\d(?: ?[a-z\d]{4}){2,7}(?: ?[a-z\d]{1,3})?\b")
_SOCIAL_SECURITY_NUMBER = re.compile(r"(?<![\d-])\d{3}-\d\d-\d{4}(?![\d-])")


def sensitive_reason(layout: ScreenLayout) -> str:
    """Empty on an ordinary screen."""
    if is_money_app(layout.screen.app):
        return "this is a banking or payment app"
    screen_asks = any(map(_asks_for_secret, layout.folded_labels))
    if any(_wants_secret(field, layout, screen_asks) for field in layout.fields) or (
        screen_asks and _has_keypad(layout)
    ):
        return "this screen asks for a password, a code or card details"
    return ""


def field_has_keyword(name: str, field: ScreenItem) -> bool:
    return has_keyword(name, _field_words(field))


def is_secret(text: str) -> bool:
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
    return {re.sub(r"\D", "", code) for code in _CODE.findall(text)}


def codes_shown(layout: ScreenLayout) -> set[str]:
    return {
        code for label in layout.folded_labels if has_keyword("one_time", label) for code in codes_in(label)
    }


def _field_words(field: ScreenItem) -> str:
    # An empty field may give its hint as its text.
    text = "" if field.element.hint else fold(field.element.text)
    return " | ".join(
        [*field.folded_labels, field.id_text, text if len(text.split()) <= 2 * _MAX_LABEL_WORDS else ""]
    )


def _wants_secret(field: ScreenItem, layout: ScreenLayout, screen_asks: bool) -> bool:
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
    if is_vague or not any(re.search(r"[^\W\dx_]", label) for label in field.folded_labels):
        return True
    caption = _caption(field, layout)
    return bool(caption and any(map(_asks_for_secret, caption.folded_labels)))


def _caption(field: ScreenItem, layout: ScreenLayout) -> ScreenItem | None:
    """The nearest text above it or on its row."""
    _, top, _, bottom = field.box
    near = (
        item
        for item in layout.items
        if not item.is_interactive and item.box[1] < bottom and top - item.box[3] < bottom - top
    )
    return max(near, key=lambda item: item.box[3], default=None)


def _names_secret(folded: str) -> bool:
    folded = without_keywords("harmless", folded)
    return has_keyword("secret", folded) or has_keyword("one_time", folded)


def _asks_for_secret(folded: str) -> bool:
    if not _names_secret(folded):
        return False
    return has_keyword("ask", folded) or (
        len(folded.split()) <= _MAX_LABEL_WORDS and not _CODE.search(folded)
    )


def _has_keypad(layout: ScreenLayout) -> bool:
    return {label.split()[0].rstrip(",") for label in layout.folded_labels} >= set("0123456789")


def _digit_sequences(run: str) -> Iterator[str]:
    """Each stretch of neighbouring groups, as an expiry date may follow the number."""
    groups = re.findall(r"\d+", run)
    for start in range(len(groups)):
        digits = ""
        for group in groups[start : start + 19]:
            if len(digits := digits + group) > 19:
                break
            yield digits


def _is_card(digits: str) -> bool:
    # Thirteen digits are far more often a barcode or a phone number.
    if len(digits) < 14 or not 2 <= int(digits[0]) <= 6:
        return False
    return sum(sum(divmod(int(d) * (1 + n % 2), 10)) for n, d in enumerate(reversed(digits))) % 10 == 0


def _is_iban(text: str) -> bool:
    groups = text.split()
    # The words after it may have been taken for more groups.
    candidates = ("".join(groups[:end]) for end in range(1, len(groups) + 1))
    return any(
        len(iban) >= 15 and int("".join(str(int(c, 36)) for c in iban[4:] + iban[:4])) % 97 == 1
        for iban in candidates
    )
