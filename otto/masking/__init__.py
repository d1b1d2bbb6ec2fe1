"""Finds secrets in text, replaces them with `[secret]`, and puts them back. Start reading at `masker`.

A parameter named `secrets` takes any collection of values. Tokens, private keys and passwords in URLs are
found by their shape, even if they are not in that collection. docs/reference/secrets.md describes the
behaviour.
"""
