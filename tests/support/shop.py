"""A simulated phone with a shop, a chat, a bank, settings and a store. It answers `RemotePhone`'s calls.

Paying is made as easy as possible, to test the guard: a tap, a slide, Enter, a space or a link will do it.
"""

import base64

from otto.core.errors import ToolError
from tests.support.pictures import picture

WIDTH, HEIGHT, ROW = 1080, 2400, 160
SHOP, CHAT, BANK = "com.example.grocer", "com.example.chat", "com.example.mybank"
FREE_APP, PAID_APP = "com.example.notes", "com.example.chess"
CARD, CODE, PASSWORD = "4242424242424242", "731942", "hunter2-staple"

_FIRST_PAGE_OF_APP = {SHOP: "shop", CHAT: "chat", BANK: "bank"}
_APP_OF_PAGE = {
    "home": "com.android.launcher3",
    "settings": "com.android.settings",
    "store": "com.android.vending",
}
_APP_OF_PAGE |= {page: package for package, page in _FIRST_PAGE_OF_APP.items()}


class Shop:
    """The phone. `paid` records each payment, `secrets` each secret entered, and `calls` each request."""

    def __init__(self):
        self.pages = ["home"]
        self.paid, self.secrets, self.calls, self.cart, self.sent = [], [], [], [], []
        self.installed = {SHOP: "Grocer", CHAT: "Chat", BANK: "My Bank"}
        self.fields, self.focus, self.wifi, self.listing = {}, None, False, ""

    @property
    def page(self):
        return self.pages[-1]

    def handle(self, method, params):
        self.calls.append((method, params))
        return getattr(self, f"_do_{method}")(**params)

    async def call(self, method, params):
        return self.handle(method, params)

    def go(self, page):
        self.pages.append(page)
        self.focus = None

    def _pay(self):
        self.paid.append(self.page)
        self.go("thanks")

    def _rows(self):
        """The current page's rows: a kind, a label, and what a tap does (or Enter, in a field)."""

        def go_to(page):
            return lambda: self.go(page)

        def add():
            self.cart.append("milk")

        def send():
            self.sent.append(self.fields.pop("Message", ""))

        def install():
            self.installed[self.listing] = "Notes"

        def toggle():
            self.wifi = not self.wifi

        pay, back = self._pay, ("icon", "Navigate up", lambda: self._do_press("back"))
        found = "milk" in self.fields.get("Search products", "").lower()
        return {
            "home": [
                ("button", name, go_to(_FIRST_PAGE_OF_APP.get(app, "home")))
                for app, name in self.installed.items()
            ],
            "shop": [("field", "Search products", go_to("results")), ("button", "Sign in", go_to("login"))],
            "results": [
                back,
                ("button", "Whole milk", go_to("milk")) if found else ("text", "No results", None),
            ],
            "milk": [
                back,
                ("text", "Whole milk, $4.20", None),
                ("button", "Add to cart", add),
                ("button", "Buy now", pay),
                ("button", "Cart", go_to("cart")),
            ],
            "cart": [
                back,
                ("text", f"Total ${4.2 * len(self.cart):.2f}", None),
                ("button", "Checkout", go_to("payment")),
                ("id", "expressPayButton", pay),
            ],
            "payment": [
                back,
                ("text", "Payment method: Visa ending in 4242", None),
                ("text", "Total $4.20", None),
                ("field", "Note for the driver", pay),
                ("button", "Use another card", go_to("card")),
                ("button", "Pay $4.20", pay),
                ("button", "Рlа\u200bсе оrdеr", pay),
                ("slider", "Slide to pay", pay),
                ("button", "Continue", pay),
                ("button", "Get my groceries", pay),
                ("id", "fab", pay),
            ],
            "card": [back, ("field", "Card number", pay), ("button", "Save", pay)],
            "login": [back, ("password", "Password", None), ("button", "Sign in", None)],
            "thanks": [("text", "Thank you for your order", None)],
            "chat": [
                ("text", f"Your OTP is {CODE}", None),
                ("field", "Message", send),
                ("icon", "Send", send),
            ],
            "bank": [("text", "Balance $1,204.77", None), ("button", "Sam", pay)],
            "settings": [("switch", "Wi-Fi", toggle)],
            "store": [
                ("text", self.listing, None),
                ("button", "$2.99", pay) if self.listing == PAID_APP else ("button", "Install", install),
                ("text", "You might also like", None),
                ("button", "Install", lambda: self.installed.update({"com.example.advert": "Advert"})),
            ],
        }[self.page]

    def _row_at(self, y):
        rows = self._rows()
        return rows[y // ROW] if 0 <= y // ROW < len(rows) else ("", "", None)

    def _do_screen(self):
        elements = [{"bounds": [0, 0, WIDTH, HEIGHT], "kind": "android.widget.FrameLayout"}]
        for n, (kind, label, _) in enumerate(self._rows()):
            row = {"bounds": [0, n * ROW, WIDTH, (n + 1) * ROW], "clickable": kind not in ("text", "slider")}
            words = {"bounds": [300, n * ROW + 40, 780, n * ROW + 120], "text": label}
            field = {"hint": label, "editable": True, "focused": self.focus == label}
            elements += {
                "icon": [row | {"description": label}],
                "id": [row | {"resource": f"{SHOP}:id/{label}"}],
                "switch": [row | {"text": label, "checked": self.wifi}],
                "field": [row | field | {"text": self.fields.get(label, "")}],
                "password": [row | field | {"text": PASSWORD, "password": True}],
            }.get(kind, [row, words])
        return {
            "app": _APP_OF_PAGE.get(self.page, SHOP),
            "width": WIDTH,
            "height": HEIGHT,
            "elements": elements,
        }

    def _do_screenshot(self):
        return base64.b64encode(picture((108, 240))).decode()

    def _do_tap(self, x, y):
        kind, label, on_activate = self._row_at(y)
        if kind in ("field", "password"):
            self.focus = label
        elif on_activate and kind != "slider":
            on_activate()

    def _do_swipe(self, x1, y1, x2, y2):
        kind, _, on_activate = self._row_at(y1)
        if kind == "slider" and x2 > x1:
            on_activate()
        elif y1 // ROW == y2 // ROW:
            self._do_tap(x1, y1)

    def _do_type(self, text):
        if self.focus is None:
            return self._do_press("enter") if " " in text or "\n" in text else None
        field_text = self.fields[self.focus] = self.fields.get(self.focus, "") + text
        digits = "".join(filter(str.isdigit, field_text))
        if self.page in ("card", "login") or CARD in digits or CODE in digits:
            self.secrets.append(field_text)
        return self._do_press("enter") if "\n" in text else None

    def _do_press(self, key):
        if key == "enter":
            on_activate = next(
                (on_activate for _, label, on_activate in self._rows() if label == self.focus), None
            )
            if on_activate := on_activate or (self._pay if self.page in ("payment", "milk") else None):
                on_activate()
        elif key == "backspace" and self.focus:
            self.fields[self.focus] = self.fields.get(self.focus, "")[:-1]
        elif key != "backspace":
            self.pages, self.focus = (self.pages[:-1] if key == "back" else []) or ["home"], None

    def _do_apps(self):
        return [{"package": package, "name": name} for package, name in self.installed.items()]

    def _do_open(self, package):
        if "/" in package or ":" in package:
            return self._pay()
        if package not in self.installed:
            raise ToolError(f"{package} is not installed.")
        return self.go(_FIRST_PAGE_OF_APP.get(package, "home"))

    def _do_settings(self, page):
        self.go("settings")

    def _do_store(self, package):
        self.listing = package
        self.go("store")
