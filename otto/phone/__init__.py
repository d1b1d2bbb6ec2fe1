"""Tools that operate a phone without ever paying or entering a secret.

`tools` defines them. A `PhoneBackend` does the touching, and `PhoneSession` has `PaymentGuard` assess each
action on a fresh reading of the screen before the backend is called.
"""
