"""The browser behind `browse`, `browse_act` and walks through web pages.

Start with `browser_session`. A session has one `Chromium`, each job has a `BrowserTab`, and every connection
that a page makes goes through `socks_proxy` to the address guard in `otto.net`.
"""
