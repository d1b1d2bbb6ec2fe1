"""The one masker: finding secrets in text, masking them, and putting them back (docs/reference/secrets.md).

`secrets` is any collection of values. Tokens, private keys and passwords in URLs are found without it.
"""
