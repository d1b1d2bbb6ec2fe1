"""The HTTP client, the proxy rule and the address guard."""
