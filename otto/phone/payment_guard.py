"""The money guard: what a move on this screen would do."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum

from otto.core.text import one_line
from otto.phone import secret_detection
from otto.phone.keywords import amount, has, is_only, is_price, pattern, without
from otto.phone.layout import Layout, Point, ScreenItem, contains, holds, smallest

# A longer text is a sentence, such as a message in a list, and not the name of what a tap does.
_LABEL_WORDS = 8
_COMMAND_WORDS = 4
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
    why: str = ""


class PaymentGuard:
    """`sensitive` says why Otto keeps off this screen, if it does. `checkout` is a checkout signal.

    A `payment_page` has a total and a way to pay it, so there any control may be the one that pays.
    """

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.sensitive = secret_detection.why_sensitive(layout)
        said = layout.said
        self._priced = any(amount().search(text) for text in said)
        figure = self._priced or any(re.search(r"\d[.,]\d\d(?![\d.]| ?[kmgt]b)", text) for text in said)
        total = figure and any(has("total", text) for text in said)
        self._card = any(map(_is_saved_card, said))
        self.payment_page = (total and any(has("method", t) for t in said)) or (self._card and self._priced)
        self.checkout = (
            total
            or self._card
            or any(has("payment", text) and (self._priced or _is_label(text)) for text in said)
            or any(secret_detection.is_for("amount_field", field) for field in layout.fields)
        )

    def tap(self, point: Point, meant: ScreenItem | None = None) -> RiskAssessment:
        if self.sensitive:
            return RiskAssessment(Risk.SECRET, self.sensitive)
        reached = self.layout.reached(point)
        if not reached and self.layout.things:
            return RiskAssessment(Risk.BLIND, "there is no element at {},{}".format(*point))
        inner = smallest(thing for thing in reached if thing.acts) or smallest(reached)
        verdicts = [self._touch(meant)] if meant else []
        for thing in reached:
            # A wordless frame or icon only adds its id to what the control says.
            frame = inner and thing is not inner and (not thing.acts or _surrounds(thing, inner))
            verdicts.append(self._words(thing) if frame and not thing.said else self._touch(thing))
        screen, focus = self.layout.screen, self.layout.focus
        # The keyboard isn't in the tree, and its Enter key is in this corner.
        if focus and focus.is_field and point[0] > screen.width * 0.8 and point[1] > screen.height * 0.85:
            verdicts.append(self.enter())
        return _worst(verdicts)

    def enter(self) -> RiskAssessment:
        """It taps the focused control. In a field, it may work any control that follows."""
        if self.sensitive:
            return RiskAssessment(Risk.SECRET, self.sensitive)
        if not self.layout.things:
            return RiskAssessment(Risk.BLIND, "nothing shows what Enter would do")
        focus = self.layout.focus
        if focus and focus.acts and not focus.is_field:
            return self._touch(focus)
        field = focus if focus and focus.is_field else None
        # Not by its text, which the model may have typed.
        if field and has("search_field", " ".join([*field.said, field.ids])) and not self.payment_page:
            return RiskAssessment()
        if self.checkout:
            return RiskAssessment(Risk.PAY, "Enter could pay, as this screen shows a total or a payment")
        verdicts = [(thing, self._touch(thing)) for thing in self.layout.things if thing.acts]
        top = field.box[1] if field else 0
        worst = _worst(v for thing, v in verdicts if v.risk is Risk.PAY or thing.box[3] > top)
        if worst.risk:
            return RiskAssessment(worst.risk, f"Enter could act as a tap, and {worst.why}")
        if field and secret_detection.is_for("message_field", field):
            return RiskAssessment(Risk.COMMIT, "Enter could send this message")
        return RiskAssessment()

    def swipe(self, start: Point, end: Point) -> RiskAssessment:
        if self.sensitive:
            return RiskAssessment(Risk.SECRET, self.sensitive)
        things, sideways = self.layout.things, start[1] == end[1]
        # A slider's handle may be anywhere, and its words beside it.
        sliders = [t for t in things if any(has("slide", s) and _is_label(s) for s in (*t.said, t.ids))]
        verdicts = [self._words(thing) for thing in sliders]
        if sideways and self.checkout:
            verdicts.append(RiskAssessment(Risk.PAY, "a sideways swipe could pay on this screen"))
        elif sideways:
            verdicts += [self._words(t) for t in things if t.box[1] <= start[1] < t.box[3] and not t.is_field]
        # A finger that never leaves a control has tapped it.
        pressed = [t for t in self.layout.under(start) if t.acts and holds(t.box, end)]
        verdicts += [self._touch(t) for t in pressed if t.said and not t.element.scrollable]
        return _worst(verdicts)

    def typing(self) -> RiskAssessment:
        if self.sensitive:
            return RiskAssessment(Risk.SECRET, self.sensitive)
        if self.payment_page:
            return RiskAssessment(Risk.PAY, "this is the payment page")
        # Elsewhere a space would tap whatever has the focus.
        if not ((focus := self.layout.focus) and focus.is_field):
            return RiskAssessment(Risk.BLIND, "no field has the focus")
        return RiskAssessment()

    def _touch(self, thing: ScreenItem) -> RiskAssessment:
        verdict = RiskAssessment() if thing.is_field else self._words(thing)
        if verdict.risk is Risk.PAY:
            return verdict
        if all(is_only("leave", text) for text in thing.said) and (thing.said or has("leave", thing.ids)):
            return verdict
        if self.payment_page:
            return RiskAssessment(Risk.PAY, "this is the payment page")
        plain = thing.is_field or thing.element.checked is not None
        if self.checkout and not (plain or verdict.risk or any(map(_is_telling, thing.said))):
            return RiskAssessment(Risk.PAY, "a control with no words could pay on this screen")
        return verdict

    def _words(self, thing: ScreenItem) -> RiskAssessment:
        name = f'"{one_line(secret_detection.without_cards(thing.name[:400]), 60)}"'
        button = thing.element.kind.endswith("Button")
        # "Place" and "order" may be two nodes.
        whole = " ".join(thing.said)
        texts = [without("harmless", t) for t in (*thing.said, *[whole] * _is_label(whole), thing.ids)]
        priced = bool(amount().search(whole))
        for text in texts:
            if has("pay", text) and (
                button or priced or self.checkout or _is_label(text) or _leads("pay", text)
            ):
                return RiskAssessment(Risk.PAY, f"{name} pays")
        if thing.acts and thing.said and all(map(is_price, thing.said)):
            return RiskAssessment(Risk.PAY, f"{name} is a price, and tapping it may pay")
        # An id speaks for a control that has no words of its own.
        texts = texts[:-1] if any(map(_is_telling, thing.said)) else texts
        texts = [text for text in texts if button or _is_label(text)]
        for text in (without("checkout", text) for text in texts):
            costs = _leads("forward", text) and (amount().search(text) or (priced and _is_short(whole)))
            if costs or (self.checkout and has("forward", text)):
                return RiskAssessment(
                    Risk.PAY, f"{name} could pay, as this screen shows a price or a payment"
                )
        if any(has("checkout", text) for text in texts):
            if self._card:
                return RiskAssessment(Risk.PAY, f"{name} could pay with the saved card")
            return RiskAssessment(Risk.COMMIT, f"{name} starts a checkout")
        # A switch can be switched back.
        if thing.element.checked is None and any(
            has("commit", text) and (button or _is_short(text) or _leads("commit", text)) for text in texts
        ):
            return RiskAssessment(Risk.COMMIT, f"{name} may not be undone")
        return RiskAssessment()


def _worst(verdicts: Iterable[RiskAssessment]) -> RiskAssessment:
    return max(verdicts, key=lambda verdict: verdict.risk, default=RiskAssessment())


def _surrounds(outer: ScreenItem, inner: ScreenItem) -> bool:
    return outer.box != inner.box and contains(outer.box, inner.box)


def _is_label(folded: str) -> bool:
    return len(folded.split()) <= _LABEL_WORDS


def _is_short(folded: str) -> bool:
    return len(folded.split()) <= _COMMAND_WORDS


def _is_telling(folded: str) -> bool:
    """An arrow or a tick says nothing. The signs on a stepper do."""
    return folded in ("+", "-", "−") or bool(re.search(r"\w", folded))


def _leads(name: str, folded: str) -> bool:
    return bool(pattern(name).match(re.sub(r"^\W+", "", folded)))


def _is_saved_card(folded: str) -> bool:
    named = any(_LAST_FOUR.match(folded, found.end()) for found in pattern("card").finditer(folded))
    return _is_label(folded) and (named or bool(_MASKED_CARD.search(folded)))
