"""The browser behind `browse`, `browse_act` and walks through web pages.

Start with `browser_session`. A session has one `Chromium`. The main conversation and each delegate have their
own `BrowserTab`. Every connection that a page makes goes through `socks_proxy` to `otto.net.address_guard`,
which allows or refuses it.
"""
