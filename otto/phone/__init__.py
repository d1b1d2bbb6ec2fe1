"""Tools that operate a phone without ever paying or entering a secret.

`tools` defines them. A `PhoneBackend` reads and touches the screen. Before it is asked to act, `PhoneSession`
reads the screen again and `PaymentGuard` assesses whether the action could pay or be irreversible.
"""
