"""Screens that ask for a secret, and text that is one."""

import re
from collections.abc import Iterator

from otto.phone.keywords import fold, has, is_money_app, without
from otto.phone.layout import Layout, ScreenItem

# A longer text is a sentence, which must ask for a secret to count.
_LABEL_WORDS = 4
_DIGITS = re.compile(r"\d+(?:[ .\-/_]{1,3}\d+)*")
_CODE = re.compile(r"(?<!\d)(?!(?:19|20)\d\d(?!\d))(?:\d{3}[ -]\d{3}|\d{4,8})(?!\d)")
_IBAN = re.compile(r"\b[a-z]{2}\d\d(?: ?[a-z\d]{4}){2,7}(?: ?[a-z\d]{1,3})?\b")
_SOCIAL = re.compile(r"(?<![\d-])\d{3}-\d\d-\d{4}(?![\d-])")


def why_sensitive(layout: Layout) -> str:
    """Empty on an ordinary screen."""
    if is_money_app(layout.screen.app):
        return "this is a banking or payment app"
    asked = any(map(_asks, layout.said))
    if any(_wants_secret(field, layout, asked) for field in layout.fields) or (asked and _has_keypad(layout)):
        return "this screen asks for a password, a code or card details"
    return ""


def is_for(name: str, field: ScreenItem) -> bool:
    return has(name, _own_words(field))


def is_secret(text: str) -> bool:
    folded = fold(text)
    told = any(_CODE.search(part) and _names_secret(part) for part in re.split(r"[.!?] ", folded))
    return (
        told or has_card(folded) or bool(_SOCIAL.search(folded)) or any(map(_is_iban, _IBAN.findall(folded)))
    )


def has_card(text: str) -> bool:
    return any(any(map(_is_card, _joined(run))) for run in _DIGITS.findall(text))


def without_cards(text: str) -> str:
    return _DIGITS.sub(lambda run: "[card number]" if has_card(run[0]) else run[0], text)


def codes_in(text: str) -> set[str]:
    return {re.sub(r"\D", "", code) for code in _CODE.findall(text)}


def codes_shown(layout: Layout) -> set[str]:
    return {code for said in layout.said if has("one_time", said) for code in codes_in(said)}


def _own_words(field: ScreenItem) -> str:
    # An empty field may give its hint as its text.
    text = "" if field.element.hint else fold(field.element.text)
    return " | ".join([*field.said, field.ids, text if len(text.split()) <= 2 * _LABEL_WORDS else ""])


def _wants_secret(field: ScreenItem, layout: Layout, asked: bool) -> bool:
    if field.element.password:
        return True
    own = without("harmless", _own_words(field))
    if has("search_field", own):
        return False
    vague = has("vague_field", own)
    if has("message_field", own) and not vague:
        return any(map(_names_secret, field.said))
    if _names_secret(own):
        return True
    if not asked:
        return False
    if vague or not any(re.search(r"[^\W\dx_]", said) for said in field.said):
        return True
    caption = _caption(field, layout)
    return bool(caption and any(map(_asks, caption.said)))


def _caption(field: ScreenItem, layout: Layout) -> ScreenItem | None:
    """The nearest text above it or on its row."""
    _, top, _, bottom = field.box
    near = (t for t in layout.things if not t.acts and t.box[1] < bottom and top - t.box[3] < bottom - top)
    return max(near, key=lambda thing: thing.box[3], default=None)


def _names_secret(folded: str) -> bool:
    folded = without("harmless", folded)
    return has("secret", folded) or has("one_time", folded)


def _asks(folded: str) -> bool:
    if not _names_secret(folded):
        return False
    return has("ask", folded) or (len(folded.split()) <= _LABEL_WORDS and not _CODE.search(folded))


def _has_keypad(layout: Layout) -> bool:
    return {said.split()[0].rstrip(",") for said in layout.said} >= set("0123456789")


def _joined(run: str) -> Iterator[str]:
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
    plain = ("".join(groups[:end]) for end in range(1, len(groups) + 1))
    return any(
        len(iban) >= 15 and int("".join(str(int(c, 36)) for c in iban[4:] + iban[:4])) % 97 == 1
        for iban in plain
    )
