"""The one masker: finding secrets in text, masking them, and putting them back. See docs/secrets.md.

`secrets` is any collection of values. Tokens, private keys and passwords in URLs are found without it.
"""

from otto.masking.bodies import mask, mask_body, mask_entry
from otto.masking.finding import MASK, find_secrets

__all__ = ["MASK", "find_secrets", "mask", "mask_body", "mask_entry"]
