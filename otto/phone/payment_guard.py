"""The payment guard, which assesses whether an action on a phone's screen could pay or be irreversible.

It works from the keywords on screen. When it can't tell, it assumes the higher risk. Names such as "pay" and
"forward" in the code refer to the lists in `keywords.toml`.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum

from otto.core.text import one_line
from otto.phone import secret_detection
from otto.phone.geometry import Point
from otto.phone.keywords import (
    amount_pattern,
    has_keyword,
    is_only_keywords,
    is_price,
    keyword_pattern,
    without_keywords,
)
from otto.phone.layout import ScreenItem, ScreenLayout, smallest

# A text with more words is a sentence, such as a message in a list, and doesn't name what a tap does.
_MAX_LABEL_WORDS = 8
# A text with this many words at most may be a command, such as "Delete this photo".
_MAX_COMMAND_WORDS = 4
# The last four digits of a card, after its brand. A year such as 2027 doesn't count.
_LAST_FOUR = re.compile(r"\D{0,16}(?!20\d\d)\d{4}(?!\d)|\D{0,16}[•*·x] ?\d{4}(?!\d)")
_MASKED_CARD = re.compile(r"[•*●]{4} ?\d{4}(?!\d)")

# A number such as 12.99, but not a version or a size such as 1.25 MB.
_FIGURE_WITH_CENTS = re.compile(r"\d[.,]\d\d(?![\d.]| ?[kmgt]b)")


class Risk(IntEnum):
    """What an action could do, from the least serious to the most."""

    NONE = 0
    # It can't be undone, so only phone_commit may do it.
    COMMIT = 1
    # Nothing on screen shows what it would do.
    UNKNOWN = 2
    # It could pay, so the user must do it.
    PAY = 3
    # The screen is a banking app or asks for a secret, so the user must take over.
    SECRET = 4


@dataclass(frozen=True)
class RiskAssessment:
    """An action's risk, with a reason that is worded to fit into a sentence for the model."""

    risk: Risk = Risk.NONE
    reason: str = ""


class PaymentGuard:
    """Assesses actions on one reading of the screen.

    - `sensitive_reason` says why Otto must not touch or read this screen at all, or is "".
    - `is_checkout` says that the screen shows some sign of a purchase, so that even "Continue" could pay.
    - `is_payment_page` says that it shows a total and a way to pay it, so that any control could pay.
    """

    def __init__(self, layout: ScreenLayout) -> None:
        self.layout = layout
        self.sensitive_reason = secret_detection.sensitive_reason(layout)
        labels = layout.folded_labels
        shows_price = any(amount_pattern().search(text) for text in labels)
        shows_figure = shows_price or any(_FIGURE_WITH_CENTS.search(text) for text in labels)
        shows_total = shows_figure and any(has_keyword("total", text) for text in labels)
        self._shows_saved_card = any(map(_is_saved_card, labels))
        offers_to_pay_total = shows_total and any(has_keyword("method", text) for text in labels)
        self.is_payment_page = offers_to_pay_total or (self._shows_saved_card and shows_price)
        self.is_checkout = (
            shows_total
            or self._shows_saved_card
            or any(has_keyword("payment", text) and (shows_price or _is_label(text)) for text in labels)
            or any(secret_detection.field_has_keyword("amount_field", field) for field in layout.fields)
        )

    def assess_tap(self, point: Point, intended: ScreenItem | None = None) -> RiskAssessment:
        """The risk of a tap: the highest of any item that it may reach, and of `intended`.

        `intended` is the item that the model named, if any.
        """
        if self.sensitive_reason:
            return RiskAssessment(Risk.SECRET, self.sensitive_reason)
        x, y = point
        touched = self.layout.items_touched(point)
        if not touched and self.layout.items:
            return RiskAssessment(Risk.UNKNOWN, f"there is no element at {x},{y}")
        control = smallest(item for item in touched if item.is_interactive) or smallest(touched)
        assessments = [self._assess_touch(intended)] if intended else []
        for item in touched:
            if control and _is_decoration(item, control):
                # A decoration has no label and is not the control being tapped, so only its id can add a
                # risk.
                assessments.append(self._assess_words(item))
            else:
                assessments.append(self._assess_touch(item))
        # The on-screen keyboard isn't in the tree, and its Enter key is in the bottom right corner.
        screen = self.layout.screen
        focus = self.layout.focus
        if focus and focus.is_field and x > screen.width * 0.8 and y > screen.height * 0.85:
            assessments.append(self.assess_enter())
        return _highest_risk(assessments)

    def assess_enter(self) -> RiskAssessment:
        """The risk of pressing Enter.

        On a focused control, Enter acts as a tap. In a field, it may activate any control below that field.
        """
        if self.sensitive_reason:
            return RiskAssessment(Risk.SECRET, self.sensitive_reason)
        if not self.layout.items:
            return RiskAssessment(Risk.UNKNOWN, "nothing shows what Enter would do")
        focus = self.layout.focus
        if focus and focus.is_interactive and not focus.is_field:
            return self._assess_touch(focus)
        field = focus if focus and focus.is_field else None
        if field and _is_search_field(field) and not self.is_payment_page:
            return RiskAssessment()
        if self.is_checkout:
            return RiskAssessment(Risk.PAY, "Enter could pay, as this screen shows a total or a payment")
        assessments = [(item, self._assess_touch(item)) for item in self.layout.items if item.is_interactive]
        top = field.box.top if field else 0
        # A control that pays counts anywhere on the screen. Other controls count unless they are above the
        # focused field.
        worst = _highest_risk(
            assessment
            for item, assessment in assessments
            if assessment.risk is Risk.PAY or item.box.bottom > top
        )
        if worst.risk:
            return RiskAssessment(worst.risk, f"Enter could act as a tap, and {worst.reason}")
        if field and secret_detection.field_has_keyword("message_field", field):
            return RiskAssessment(Risk.COMMIT, "Enter could send this message")
        return RiskAssessment()

    def assess_swipe(self, start: Point, end: Point) -> RiskAssessment:
        """The risk of a swipe, which can move a "slide to pay" control or delete a row."""
        if self.sensitive_reason:
            return RiskAssessment(Risk.SECRET, self.sensitive_reason)
        items = self.layout.items
        # A slider counts wherever it is, because its handle may be far from its label.
        assessments = [self._assess_words(item) for item in items if _is_slider(item)]
        y = start[1]
        is_sideways = end[1] == y
        if is_sideways and self.is_checkout:
            assessments.append(RiskAssessment(Risk.PAY, "a sideways swipe could pay on this screen"))
        elif is_sideways:
            on_row = [item for item in items if item.box.top <= y < item.box.bottom]
            assessments += [self._assess_words(item) for item in on_row if not item.is_field]
        for item in self.layout.items_at(start):
            # A swipe that starts and ends on one control is a tap on it.
            is_tapped = item.is_interactive and item.box.contains_point(end) and not item.element.scrollable
            if is_tapped and item.folded_labels:
                assessments.append(self._assess_touch(item))
        return _highest_risk(assessments)

    def assess_typing(self) -> RiskAssessment:
        if self.sensitive_reason:
            return RiskAssessment(Risk.SECRET, self.sensitive_reason)
        if self.is_payment_page:
            return RiskAssessment(Risk.PAY, "this is the payment page")
        # Outside a field, a space would act as a tap on whatever has the focus.
        focus = self.layout.focus
        if not focus or not focus.is_field:
            return RiskAssessment(Risk.UNKNOWN, "no field has the focus")
        return RiskAssessment()

    def _assess_touch(self, item: ScreenItem) -> RiskAssessment:
        """The risk of activating one item, from its own words and from the kind of screen that it is on."""
        assessment = RiskAssessment() if item.is_field else self._assess_words(item)
        if assessment.risk is Risk.PAY or _only_leaves_screen(item):
            return assessment
        if self.is_payment_page:
            return RiskAssessment(Risk.PAY, "this is the payment page")
        is_input = item.is_field or item.element.checked is not None
        if self.is_checkout and not (is_input or assessment.risk or _has_meaningful_label(item)):
            return RiskAssessment(Risk.PAY, "a control with no words could pay on this screen")
        return assessment

    def _assess_words(self, item: ScreenItem) -> RiskAssessment:
        """The risk that an item's labels and id suggest."""
        name = f'"{one_line(secret_detection.without_cards(item.name[:400]), 60)}"'
        is_button = item.element.kind.endswith("Button")
        # The labels are also read together, because "Place" and "order" may be two elements.
        joined = " ".join(item.folded_labels)
        has_price = bool(amount_pattern().search(joined))
        readings = [*item.folded_labels, joined] if _is_label(joined) else item.folded_labels
        labels = [without_keywords("harmless", reading) for reading in readings]
        id_text = without_keywords("harmless", item.id_text)

        # A keyword such as "pay" inside a long sentence counts only if something else suggests a purchase.
        suggests_purchase = is_button or has_price or self.is_checkout
        for text in (*labels, id_text):
            if has_keyword("pay", text) and (
                suggests_purchase or _is_label(text) or _starts_with_keyword("pay", text)
            ):
                return RiskAssessment(Risk.PAY, f"{name} pays")
        if item.is_interactive and item.folded_labels and all(map(is_price, item.folded_labels)):
            return RiskAssessment(Risk.PAY, f"{name} is a price, and tapping it may pay")

        # From here on, the id counts only for a control that has no words of its own.
        texts = labels if _has_meaningful_label(item) else [*labels, id_text]
        texts = [text for text in texts if is_button or _is_label(text)]
        for text in (without_keywords("checkout", text) for text in texts):
            is_priced = amount_pattern().search(text) or (has_price and _is_short(joined))
            costs_money = is_priced and _starts_with_keyword("forward", text)
            if costs_money or (self.is_checkout and has_keyword("forward", text)):
                return RiskAssessment(
                    Risk.PAY, f"{name} could pay, as this screen shows a price or a payment"
                )
        if any(has_keyword("checkout", text) for text in texts):
            if self._shows_saved_card:
                return RiskAssessment(Risk.PAY, f"{name} could pay with the saved card")
            return RiskAssessment(Risk.COMMIT, f"{name} starts a checkout")

        # A switch is never irreversible, because it can be switched back.
        if item.element.checked is None:
            for text in texts:
                is_command = is_button or _is_short(text) or _starts_with_keyword("commit", text)
                if is_command and has_keyword("commit", text):
                    return RiskAssessment(Risk.COMMIT, f"{name} may not be undone")
        return RiskAssessment()


def _highest_risk(assessments: Iterable[RiskAssessment]) -> RiskAssessment:
    return max(assessments, key=lambda assessment: assessment.risk, default=RiskAssessment())


def _is_decoration(item: ScreenItem, control: ScreenItem) -> bool:
    """Whether an item without a label is only an icon on the control, or a frame around it."""
    if item is control or item.folded_labels:
        return False
    surrounds_control = item.box != control.box and item.box.contains_box(control.box)
    return not item.is_interactive or surrounds_control


def _is_search_field(field: ScreenItem) -> bool:
    # The field's text doesn't count, because the model could have typed "search" into it.
    return has_keyword("search_field", " ".join([*field.folded_labels, field.id_text]))


def _is_slider(item: ScreenItem) -> bool:
    return any(has_keyword("slide", text) and _is_label(text) for text in (*item.folded_labels, item.id_text))


def _only_leaves_screen(item: ScreenItem) -> bool:
    """Whether the item is a control such as Back or Cancel."""
    if item.folded_labels:
        return all(is_only_keywords("leave", text) for text in item.folded_labels)
    return has_keyword("leave", item.id_text)


def _is_label(folded: str) -> bool:
    return len(folded.split()) <= _MAX_LABEL_WORDS


def _is_short(folded: str) -> bool:
    return len(folded.split()) <= _MAX_COMMAND_WORDS


def _has_meaningful_label(item: ScreenItem) -> bool:
    """Whether a label says what the item does. An arrow or a tick doesn't, but a quantity's + and - do."""
    return any(text in ("+", "-", "−") or re.search(r"\w", text) for text in item.folded_labels)


def _starts_with_keyword(list_name: str, folded: str) -> bool:
    return bool(keyword_pattern(list_name).match(re.sub(r"^\W+", "", folded)))


def _is_saved_card(folded: str) -> bool:
    """Whether the text names a stored card, as in "Visa 4242" or "•••• 4242"."""
    has_brand_and_digits = any(
        _LAST_FOUR.match(folded, found.end()) for found in keyword_pattern("card").finditer(folded)
    )
    return _is_label(folded) and (has_brand_and_digits or bool(_MASKED_CARD.search(folded)))
