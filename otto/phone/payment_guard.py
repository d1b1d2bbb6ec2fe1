"""The money guard: what a move on this screen would do."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum

from otto.core.text import one_line
from otto.phone import secret_detection
from otto.phone.keywords import (
    amount_pattern,
    has_keyword,
    is_only_keywords,
    is_price,
    keyword_pattern,
    without_keywords,
)
from otto.phone.layout import Point, ScreenItem, ScreenLayout, contains_box, contains_point, smallest

# A longer text is a sentence, such as a message in a list, and not the name of what a tap does.
_MAX_LABEL_WORDS = 8
_MAX_COMMAND_WORDS = 4
_LAST_FOUR = re.compile(r"\D{0,16}(?!20\d\d)\d{4}(?!\d)|\D{0,16}[•*·x] ?\d{4}(?!\d)")
_MASKED_CARD = re.compile(r"[•*●]{4} ?\d{4}(?!\d)")


class Risk(IntEnum):
    NONE = 0
    COMMIT = 1
    BLIND = 2
    PAY = 3
    SECRET = 4


@dataclass(frozen=True)
class RiskAssessment:
    risk: Risk = Risk.NONE
    reason: str = ""


class PaymentGuard:
    """`sensitive` says why Otto keeps off this screen, if it does. `checkout` is a checkout signal.

    A `payment_page` has a total and a way to pay it, so there any control may be the one that pays.
    """

    def __init__(self, layout: ScreenLayout) -> None:
        self.layout = layout
        self.sensitive_reason = secret_detection.sensitive_reason(layout)
        labels = layout.folded_labels
        self._shows_price = any(amount_pattern().search(text) for text in labels)
        shows_figure = self._shows_price or any(
            re.search(r"\d[.,]\d\d(?![\d.]| ?[kmgt]b)", text) for text in labels
        )
        shows_total = shows_figure and any(has_keyword("total", text) for text in labels)
        self._shows_saved_card = any(map(_is_saved_card, labels))
        self.is_payment_page = (shows_total and any(has_keyword("method", item) for item in labels)) or (
            self._shows_saved_card and self._shows_price
        )
        self.is_checkout = (
            shows_total
            or self._shows_saved_card
            or any(has_keyword("payment", text) and (self._shows_price or _is_label(text)) for text in labels)
            or any(secret_detection.field_has_keyword("amount_field", field) for field in layout.fields)
        )

    def assess_tap(self, point: Point, intended: ScreenItem | None = None) -> RiskAssessment:
        if self.sensitive_reason:
            return RiskAssessment(Risk.SECRET, self.sensitive_reason)
        touched = self.layout.items_touched(point)
        if not touched and self.layout.items:
            return RiskAssessment(Risk.BLIND, "there is no element at {},{}".format(*point))
        inner = smallest(item for item in touched if item.is_interactive) or smallest(touched)
        assessments = [self._assess_touch(intended)] if intended else []
        for item in touched:
            # A wordless frame or icon only adds its id to what the control says.
            is_decoration = (
                inner and item is not inner and (not item.is_interactive or _surrounds(item, inner))
            )
            assessments.append(
                self._assess_words(item)
                if is_decoration and not item.folded_labels
                else self._assess_touch(item)
            )
        screen, focus = self.layout.screen, self.layout.focus
        # The keyboard isn't in the tree, and its Enter key is in this corner.
        if focus and focus.is_field and point[0] > screen.width * 0.8 and point[1] > screen.height * 0.85:
            assessments.append(self.assess_enter())
        return _highest_risk(assessments)

    def assess_enter(self) -> RiskAssessment:
        """It taps the focused control. In a field, it may work any control that follows."""
        if self.sensitive_reason:
            return RiskAssessment(Risk.SECRET, self.sensitive_reason)
        if not self.layout.items:
            return RiskAssessment(Risk.BLIND, "nothing shows what Enter would do")
        focus = self.layout.focus
        if focus and focus.is_interactive and not focus.is_field:
            return self._assess_touch(focus)
        field = focus if focus and focus.is_field else None
        # Not by its text, which the model may have typed.
        if (
            field
            and has_keyword("search_field", " ".join([*field.folded_labels, field.id_text]))
            and not self.is_payment_page
        ):
            return RiskAssessment()
        if self.is_checkout:
            return RiskAssessment(Risk.PAY, "Enter could pay, as this screen shows a total or a payment")
        assessments = [(item, self._assess_touch(item)) for item in self.layout.items if item.is_interactive]
        top = field.box[1] if field else 0
        worst = _highest_risk(v for item, v in assessments if v.risk is Risk.PAY or item.box[3] > top)
        if worst.risk:
            return RiskAssessment(worst.risk, f"Enter could act as a tap, and {worst.reason}")
        if field and secret_detection.field_has_keyword("message_field", field):
            return RiskAssessment(Risk.COMMIT, "Enter could send this message")
        return RiskAssessment()

    def assess_swipe(self, start: Point, end: Point) -> RiskAssessment:
        if self.sensitive_reason:
            return RiskAssessment(Risk.SECRET, self.sensitive_reason)
        items, sideways = self.layout.items, start[1] == end[1]
        # A slider's handle may be anywhere, and its words beside it.
        sliders = [
            item
            for item in items
            if any(has_keyword("slide", s) and _is_label(s) for s in (*item.folded_labels, item.id_text))
        ]
        assessments = [self._assess_words(item) for item in sliders]
        if sideways and self.is_checkout:
            assessments.append(RiskAssessment(Risk.PAY, "a sideways swipe could pay on this screen"))
        elif sideways:
            assessments += [
                self._assess_words(item)
                for item in items
                if item.box[1] <= start[1] < item.box[3] and not item.is_field
            ]
        # A finger that never leaves a control has tapped it.
        pressed = [
            item
            for item in self.layout.items_at(start)
            if item.is_interactive and contains_point(item.box, end)
        ]
        assessments += [
            self._assess_touch(item) for item in pressed if item.folded_labels and not item.element.scrollable
        ]
        return _highest_risk(assessments)

    def assess_typing(self) -> RiskAssessment:
        if self.sensitive_reason:
            return RiskAssessment(Risk.SECRET, self.sensitive_reason)
        if self.is_payment_page:
            return RiskAssessment(Risk.PAY, "this is the payment page")
        # Elsewhere a space would tap whatever has the focus.
        if not ((focus := self.layout.focus) and focus.is_field):
            return RiskAssessment(Risk.BLIND, "no field has the focus")
        return RiskAssessment()

    def _assess_touch(self, item: ScreenItem) -> RiskAssessment:
        assessment = RiskAssessment() if item.is_field else self._assess_words(item)
        if assessment.risk is Risk.PAY:
            return assessment
        if all(is_only_keywords("leave", text) for text in item.folded_labels) and (
            item.folded_labels or has_keyword("leave", item.id_text)
        ):
            return assessment
        if self.is_payment_page:
            return RiskAssessment(Risk.PAY, "this is the payment page")
        is_input = item.is_field or item.element.checked is not None
        if self.is_checkout and not (
            is_input or assessment.risk or any(map(_is_meaningful, item.folded_labels))
        ):
            return RiskAssessment(Risk.PAY, "a control with no words could pay on this screen")
        return assessment

    def _assess_words(self, item: ScreenItem) -> RiskAssessment:
        name = f'"{one_line(secret_detection.without_cards(item.name[:400]), 60)}"'
        is_button = item.element.kind.endswith("Button")
        # "Place" and "order" may be two nodes.
        joined = " ".join(item.folded_labels)
        texts = [
            without_keywords("harmless", item)
            for item in (*item.folded_labels, *[joined] * _is_label(joined), item.id_text)
        ]
        has_price = bool(amount_pattern().search(joined))
        for text in texts:
            if has_keyword("pay", text) and (
                is_button
                or has_price
                or self.is_checkout
                or _is_label(text)
                or _starts_with_keyword("pay", text)
            ):
                return RiskAssessment(Risk.PAY, f"{name} pays")
        if item.is_interactive and item.folded_labels and all(map(is_price, item.folded_labels)):
            return RiskAssessment(Risk.PAY, f"{name} is a price, and tapping it may pay")
        # An id speaks for a control that has no words of its own.
        texts = texts[:-1] if any(map(_is_meaningful, item.folded_labels)) else texts
        texts = [text for text in texts if is_button or _is_label(text)]
        for text in (without_keywords("checkout", text) for text in texts):
            costs = _starts_with_keyword("forward", text) and (
                amount_pattern().search(text) or (has_price and _is_short(joined))
            )
            if costs or (self.is_checkout and has_keyword("forward", text)):
                return RiskAssessment(
                    Risk.PAY, f"{name} could pay, as this screen shows a price or a payment"
                )
        if any(has_keyword("checkout", text) for text in texts):
            if self._shows_saved_card:
                return RiskAssessment(Risk.PAY, f"{name} could pay with the saved card")
            return RiskAssessment(Risk.COMMIT, f"{name} starts a checkout")
        # A switch can be switched back.
        if item.element.checked is None and any(
            has_keyword("commit", text)
            and (is_button or _is_short(text) or _starts_with_keyword("commit", text))
            for text in texts
        ):
            return RiskAssessment(Risk.COMMIT, f"{name} may not be undone")
        return RiskAssessment()


def _highest_risk(assessments: Iterable[RiskAssessment]) -> RiskAssessment:
    return max(assessments, key=lambda assessment: assessment.risk, default=RiskAssessment())


def _surrounds(outer: ScreenItem, inner: ScreenItem) -> bool:
    return outer.box != inner.box and contains_box(outer.box, inner.box)


def _is_label(folded: str) -> bool:
    return len(folded.split()) <= _MAX_LABEL_WORDS


def _is_short(folded: str) -> bool:
    return len(folded.split()) <= _MAX_COMMAND_WORDS


def _is_meaningful(folded: str) -> bool:
    """An arrow or a tick says nothing. The signs on a stepper do."""
    return folded in ("+", "-", "−") or bool(re.search(r"\w", folded))


def _starts_with_keyword(name: str, folded: str) -> bool:
    return bool(keyword_pattern(name).match(re.sub(r"^\W+", "", folded)))


def _is_saved_card(folded: str) -> bool:
    named = any(_LAST_FOUR.match(folded, found.end()) for found in keyword_pattern("card").finditer(folded))
    return _is_label(folded) and (named or bool(_MASKED_CARD.search(folded)))
