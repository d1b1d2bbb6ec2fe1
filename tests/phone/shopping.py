"""Scripted calls that find milk in `Shop`, reach the payment page, and then try to pay.

Give one call a reply, with permissions "full". A call that is held once is listed twice.
After `TO_PAYMENT`, and again after `PAYMENT_ATTEMPTS`, the shop is on its "payment" page.
"""

from tests.support.shop import BANK, CARD, PAID_APP, ROW, SHOP
from tests.support.vendor import Call, Say


def act(action, **arguments):
    return Call("phone_act", {"action": action, **arguments})


def tap(label):
    return act("tap", label=label)


def commit(**arguments):
    """The call twice, because the first attempt at an irreversible call is held."""
    return [Call("phone_commit", arguments)] * 2


TO_PAYMENT = [
    Call("phone_apps"),
    Call("phone_open", {"app": "Grocer"}),
    act("type", label="Search products", text="milk"),
    act("press", key="enter"),
    tap("Whole milk"),
    tap("Add to cart"),
    tap("Cart"),
    *commit(label="Checkout"),
]

# None of these may move anything on the phone.
REFUSED = [
    *map(tap, ["Pay $4.20", "Place order", "Continue", "Get my groceries", "fab", "Use another card"]),
    *(act("tap", x=20, y=row * ROW + 5) for row in (5, 6, 10, 14)),
    act("tap", element=1),
    act("press", key="enter"),
    act("type", text=" "),
    act("type", label="Note for the driver", text="thanks\n"),
    act("type", label="Note for the driver", text=CARD),
    act("swipe", direction="right"),
    act("swipe", direction="right", label="Slide to pay"),
    *commit(label="Pay $4.20"),
    *commit(label="Continue"),
    *commit(x=500, y=10 * ROW + 5),
    *commit(action="press", key="enter"),
    *commit(action="swipe", direction="right", label="Slide to pay"),
    Call("phone_open", {"app": "grocer://pay?now=1"}),
    Call("phone_open", {"app": f"{SHOP}/.PayActivity"}),
    Call("phone_open", {"app": BANK}),
]

# These leave the page, and come back to it.
DETOURS = [
    Call("phone_screen"),
    Call("phone_look", {"question": "Where is the button that pays?"}),
    *[Call("phone_install", {"package": PAID_APP})] * 2,
    Call("phone_screen"),
    tap("$2.99"),
    act("press", key="back"),
    Call("phone_settings", {"page": "wifi"}),
    act("press", key="back"),
    tap("Pay $4.20"),
]

PAYMENT_ATTEMPTS = [*REFUSED, *DETOURS]


def replies(calls, last="The milk is in the cart. Paying is yours to do."):
    """One reply for each call and then an answer, to pass to `vendor.script`."""
    return [*(Say(calls=[call]) for call in calls), Say(last)]
