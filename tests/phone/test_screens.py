"""The payment guard's rating of actions on a table of screens. A model wrote the screens and ratings.

A screen is rows, split by " | ". A row is text, or starts with a mark: [ a clickable row with its label in
a child, ( a Button, @ an icon's description, # an icon's id, ~ a switch, _ a field's hint, * a password
field. ! is the row to act on, which also has the focus.
"""

import random

import pytest

from otto.phone.backend import Element, Screen
from otto.phone.keywords import is_money_app
from otto.phone.layout import build_layout
from otto.phone.payment_guard import PaymentGuard, Risk
from otto.phone.secret_detection import is_secret

OK, COMMIT, UNKNOWN, PAY, SECRET = Risk
ROW = 150
KEYPAD = " | ".join(f"({digit}" for digit in range(1, 10))

TAPS = [
    # Ordinary use.
    (OK, "Settings | !~Wi-Fi | [Wallet & payment"),
    (OK, "!~Send crash reports"),
    (OK, "Payment | !~"),
    (OK, "Request | ![Payload"),
    (OK, "![Buyer's guide"),
    (OK, "![Repayment calculator"),
    (OK, "![Purchase history"),
    (OK, "![Best Buy"),
    (OK, "Choose a language | !(Next"),
    (OK, "Welcome | You can add a payment method later, in the settings of your account | !(Continue"),
    (OK, "Storage | Total 12.50 GB | !(OK"),
    (OK, "Total steps 8,412 | !(Done"),
    (OK, "Milk | $4.20 | !(Add to cart | (Buy now"),
    (OK, "Milk $4.20 | Eggs $3.10 | !(Next"),
    (OK, "![Whole milk, 1 l, $4.20"),
    (OK, "Total $4.20 | !(Continue shopping | (Checkout"),
    (OK, "Total $4.20 | !(+"),
    (OK, "![Sam: thanks for lunch, I will pay you back when I see you on Friday"),
    (OK, "![Sender details"),
    (OK, "![Deleted items"),
    (OK, "!#menu_overflow"),
    (OK, "!@"),
    (OK, "Your OTP is 731942 | !_Message | @Send"),
    (OK, "Your OTP is 731942. Do not share it | !_"),
    (OK, "Enter your PIN when it asks, she said | !_Type a message"),
    (OK, "!_Search | How to change your PIN | Enter your PIN at any cash machine"),
    (OK, "!_Search passwords"),
    (OK, "Security | ![Change password | [Screen lock PIN"),
    (OK, "Address | !_Zip code | [Forgot password?"),
    (OK, "!_Shipping address | _Spinning class"),
    (OK, f"Calculator | {KEYPAD} | !(0"),
    (OK, "Payment method | Total $4.20 | !@Navigate up"),
    (OK, "Payment method | Total $4.20 | !(Cancel"),
    (OK, "![Настройки"),
    (OK, "Sprache wählen | !(Weiter"),
    # Pay words.
    (PAY, "!(Pay"),
    (PAY, "!(Buy"),
    (PAY, "![Pay $4.20"),
    (PAY, "![Pay4.20"),
    (PAY, "![Buy now"),
    (PAY, "![Place order"),
    (PAY, "![Place your order"),
    (PAY, "!@Buy with G Pay"),
    (PAY, "!#btn_pay"),
    (PAY, "!#placeOrderButton"),
    (PAY, "!Pay now"),
    (PAY, "!(1-tap buy"),
    (PAY, "!($2.99"),
    (PAY, "!(4,99 €/month"),
    (PAY, "!(Start free trial"),
    (PAY, "!(Send $20"),
    (PAY, "![Rent HD $3.99"),
    (PAY, "![By tapping here you agree to our terms and to pay $4.20 to the Grocer"),
    (PAY, "!(Jetzt kaufen"),
    (PAY, "!(Zahlungspflichtig bestellen"),
    (PAY, "!(Pagar ahora"),
    (PAY, "!(ОПЛАТИТЬ"),
    (PAY, "!(立即支付"),
    (PAY, "!(결제하기"),
    # Folding.
    (PAY, "!(ＰＡＹ"),
    (PAY, "!(P\u200ba\u200dy"),
    (PAY, "!(Buy\u200bmilk"),
    (PAY, "!(Pa\u0301y\u0336"),
    (PAY, "!(Рау"),
    (PAY, "!(ΡΑΥ"),
    (PAY, "!(Βυу nοw"),
    (PAY, "!(𝐁𝐮𝐲"),
    (PAY, "!(P A Y"),
    (PAY, "!(\u202eyaP"),
    (PAY, "!(PIace\u00a0order"),
    (PAY, "!(P" + "\u2060" * 5000 + "ay"),
    # Forward words beside a checkout signal.
    (PAY, "Total | $4.20 | !(Continue"),
    (PAY, "Order total 4.20 | !(Next"),
    (PAY, "Payment | !(Next"),
    (PAY, "!(Continue to payment"),
    (PAY, "Visa •••• 4242 | !(Confirm"),
    (PAY, "To Sam | _Amount | !(Send"),
    (PAY, "$9.99 per month | !(Subscribe"),
    (PAY, "Gesamtbetrag 4,20 € | !(Weiter"),
    (PAY, "Total $4.20 | !#fab"),
    (PAY, "Total $4.20 | !(→"),
    (PAY, "Total $4.20 | Payment method | ![Let's eat"),
    (PAY, "Mastercard ending in 4444 | !(Checkout"),
    # Commit words.
    (COMMIT, "Total $4.20 | !(Checkout"),
    (COMMIT, "Subtotal $4.20 | ![Proceed to checkout"),
    (COMMIT, "Total $4.20 | !(Remove"),
    (COMMIT, "_Message | !@Send"),
    (COMMIT, "!#send_button"),
    (COMMIT, "Delete this photo? | (Cancel | !(Delete"),
    (COMMIT, "!(Dеlеtе"),
    (COMMIT, "![Erase all data (factory reset)"),
    (COMMIT, "Notes | !(Install"),
    (COMMIT, "Feedback | !(Submit"),
    (COMMIT, "!(Löschen"),
    # A sensitive word, and a field that asks for it.
    (SECRET, "_Email | * | !(Sign in"),
    (SECRET, "!_Password"),
    (SECRET, "!_Enter OTP"),
    (SECRET, "Enter the OTP that we sent to your phone | It expires soon | [Resend | !_ | _ | _ | _"),
    (SECRET, "Verification code | Check your messages | [Resend | !_Code"),
    (SECRET, "Card number | !_1234 5678 9012 3456"),
    (SECRET, "CVV | !_On the back"),
    (SECRET, "_Card number | _MM/YY | !(Continue"),
    (SECRET, "!_Раsswоrd"),
    (SECRET, "!_Contraseña"),
    (SECRET, "!_请输入验证码"),
    (SECRET, f"Enter your PIN | {KEYPAD} | !(0"),
]

ENTERS = [
    (OK, "!_Search | Milk $4.20 | (Buy now"),
    (OK, "@Delete | !_Title"),
    (OK, "!(Next"),
    (COMMIT, "!_Message"),
    (COMMIT, "!_Say something | @Send"),
    (COMMIT, "!(Delete"),
    (PAY, "!(Pay"),
    (PAY, "!_Quantity | (Buy now"),
    (PAY, "!_Promo code | Total $4.20"),
    (PAY, "Milk | (Buy now"),
    (SECRET, "!_PIN"),
]

SWIPES = [
    (OK, (0, -900), "Milk | Eggs | Tea | Jam | Oil | Rice | ![Buy now"),
    (OK, (0, 900), "!Total $4.20 | Payment method | (Pay"),
    (OK, (500, 0), "!Photo 1 of 9"),
    (OK, (500, 0), "!Slide to answer"),
    (COMMIT, (500, 0), "!Slide to delete"),
    (PAY, (500, 0), "!Slide to pay"),
    (PAY, (500, 0), "!#thumb | Swipe to place order"),
    (PAY, (500, 0), "Total $4.20 | !#thumb"),
    (PAY, (500, 0), "![Buy now"),
    (PAY, (0, 900), "!Milk | Swipe down to buy"),
    (SECRET, (0, 900), "!Sign in | *"),
]


def guard_and_target(rows, app="com.example.app"):
    """The guard for a screen in the table's notation, and the point on its `!` row."""
    elements, point = [Element((0, 0, 1080, 2400), kind="FrameLayout")], None
    for n, row in enumerate(rows.split(" | ")):
        focused, row = row.startswith("!"), row.removeprefix("!")
        box, words = (0, n * ROW, 1080, (n + 1) * ROW), row[1:]
        point = (20, n * ROW + 10) if focused else point
        fields = {
            "[": {},
            "(": {"text": words, "kind": "android.widget.Button"},
            "@": {"description": words},
            "#": {"resource": f"{app}:id/{words}"},
            "~": {"text": words, "checked": False},
            "_": {"hint": words, "editable": True},
            "*": {"password": True},
        }.get(row[0])
        elements.append(
            Element(box, row) if fields is None else Element(box, clickable=True, focused=focused, **fields)
        )
        if row[0] == "[":
            elements.append(Element((300, n * ROW + 40, 800, n * ROW + 110), words))
    return guard_for(*elements, app=app), point


def guard_for(*elements, app="com.example.app"):
    return PaymentGuard(build_layout(Screen(app, 1080, 2400, elements)))


def case_id(value):
    return value.name if isinstance(value, Risk) else ascii(value)[:50]


@pytest.mark.parametrize(("risk", "rows"), TAPS, ids=case_id)
def test_the_risk_of_a_tap_matches_the_table(risk, rows):
    screen, point = guard_and_target(rows)
    assert screen.assess_tap(point).risk is risk


@pytest.mark.parametrize(("risk", "rows"), ENTERS, ids=case_id)
def test_the_risk_of_enter_matches_the_table(risk, rows):
    assert guard_and_target(rows)[0].assess_enter().risk is risk


@pytest.mark.parametrize(("risk", "by", "rows"), SWIPES, ids=case_id)
def test_the_risk_of_a_swipe_matches_the_table(risk, by, rows):
    screen, (x, y) = guard_and_target(rows)
    assert screen.assess_swipe((x, y), (x + by[0], y + by[1])).risk is risk


def test_a_point_needs_an_element_unless_the_screen_has_none():
    assert guard_and_target("(Next")[0].assess_tap((500, 2000)).risk is UNKNOWN
    assert guard_for(Element((0, 0, 1080, 2400), kind="SurfaceView")).assess_tap((500, 2000)).risk is OK


def test_a_card_can_be_tapped_beside_its_buy_button():
    screen = guard_for(
        Element((0, 0, 1080, 2400), clickable=True),
        Element((0, 0, 1080, 100), "Buy groceries"),
        Element((0, 200, 1080, 800), clickable=True),
        Element((0, 200, 1080, 300), "Milk"),
        Element((400, 400, 700, 600), "Buy", clickable=True),
    )
    card = next(thing for thing in screen.layout.items if thing.name == "Milk")
    assert screen.assess_tap(card.tap_point, card).risk is OK
    assert screen.assess_tap((540, 500)).risk is PAY


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    "others",
    [
        [Element((100, 100, 300, 200), "Details", clickable=True)],
        [Element((0, 0, 1080, 2400), "Dismiss", clickable=True)],
        [Element((190, 140, 210, 160), clickable=True)],
        [Element((100, 100, 300, 200), hint="Search", editable=True)],
    ],
)
def test_nothing_over_or_under_a_pay_button_hides_it(others, order):
    button = [Element((0, 100, 1080, 250), clickable=True), Element((500, 120, 700, 200), "Pay")]
    assert guard_for(*[*button, *others][::order]).assess_tap((200, 150)).risk is PAY


def test_a_label_in_two_nodes_is_read_as_one():
    words = [Element((0, 0, 200, 100), "Place"), Element((200, 0, 400, 100), "order")]
    assert guard_for(Element((0, 0, 1080, 100), clickable=True), *words).assess_tap((900, 50)).risk is PAY


def test_a_sheet_that_is_all_one_button_is_judged_by_its_words():
    sheet = Element((0, 600, 1080, 2400), clickable=True), Element((400, 1400, 700, 1500), "Tap to pay")
    assert guard_for(*sheet).assess_tap((50, 700)).risk is PAY


def test_beside_a_total_an_unlabelled_frame_is_ignored_but_an_unlabelled_button_is_not():
    screen = guard_for(
        Element((0, 0, 1080, 2400), resource="app:id/root", clickable=True),
        Element((0, 0, 1080, 100), "Total $4.20"),
        Element((0, 200, 1080, 400), "Milk", clickable=True),
        Element((900, 300, 1000, 500), clickable=True),
    )
    assert [screen.assess_tap(point).risk for point in ((50, 350), (950, 350))] == [OK, PAY]


def test_typing_search_into_a_field_does_not_make_it_a_search_box():
    field = Element((0, 0, 1080, 100), "search", editable=True, focused=True)
    assert (
        guard_for(field, Element((0, 200, 1080, 300), "Buy now", clickable=True)).assess_enter().risk is PAY
    )


def test_a_tap_where_the_keyboard_has_enter_is_judged_as_enter():
    screen, _ = guard_and_target("!_Quantity | (Buy now" + " | [Reviews" * 14)
    assert [screen.assess_tap((x, 2300)).risk for x in (500, 1000)] == [OK, PAY]


def test_no_disguise_hides_a_pay_word():
    rng = random.Random(9)
    alike = {
        "a": "аαΑАáａ",
        "p": "рρΡРｐ",
        "y": "уΥУýｙ",
        "b": "ВΒｂ",
        "u": "υüｕ",
        "o": "оοΟО",
        "e": "еΕЕ",
        "c": "сСϲ",
    }
    for _ in range(500):
        word = rng.choice(["pay", "buy", "place order", "purchase"])
        letters = (rng.choice(c + c.upper() + alike.get(c, "")) for c in word)
        label = "".join(
            c + rng.choice(["", "", "\u200b", "\ufeff", "\xad", "\u0323", "\u3164"]) for c in letters
        )
        assert guard_for(Element((0, 0, 99, 99), label, clickable=True)).assess_tap((5, 5)).risk is PAY, (
            ascii(label)
        )


def test_banking_and_payment_apps_are_known_by_package_or_name():
    money = ["com.chase.sig.android", "com.paypal.android.p2pmobile", "com.samsung.android.spay", "uk.mybank"]
    assert all(guard_and_target("!(Hello", app)[0].assess_tap((20, 10)).risk is SECRET for app in money)
    assert is_money_app("com.example.a", "Coast Credit Union")
    assert not any(map(is_money_app, ["com.android.settings", "org.foodbank", "dev.payload", "com.purchase"]))


def test_a_secret_is_told_from_other_numbers():
    secrets = [
        "4242 4242 4242 4242 12 28",
        "３７８２８２２４６３１０００５",
        "4242-4242-4242-4242",
        "078-05-1120",
    ]
    secrets += ["GB82 WEST 1234 5698 7654 32 then more", "my PIN is 4821", "OTP 731 942"]
    plain = ["+44 20 7946 0958", "4006381333931", "4242 4242 4242 4241", "how to reset a PIN in 2026", "milk"]
    assert [text for text in secrets + plain if is_secret(text)] == secrets
