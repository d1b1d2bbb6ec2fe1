"""Which sites the person has allowed: by naming them, by answering, or by a rule."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from otto.config.permission_rules import PermissionRules, SiteAccess
from otto.core.entries import USER_MESSAGE_KINDS, Entry
from otto.net.addresses import Address, address_of

_MENTION = re.compile(
    r"(?<![\w@./\\-])(https?://(?:[^\s/@]{1,200}@)?)?"
    r"(\[[0-9a-f:.]{2,45}\]|[\w-][\w.-]{0,252}+)(:\d{1,5})?(/)?",
    re.IGNORECASE,
)
# These end the names of files more often than those of sites.
_FILE_ENDING = re.compile(
    r"\.(?:py|rs|sh|md|pl|pm|cc|so|ml|mk|tf|ps|in|am|ac|zip|mov|java|x?html?|[cm]?[jt]sx?|css|json|txt|go"
    r"|pdf|svg|png|jpe?g|php|xml|csv|ya?ml|toml|vue)$"
)


def looks_like_site(host: str) -> bool:
    return "." in host and not _FILE_ENDING.search(host.lower())


def find_sites(text: str) -> set[str]:
    sites = set()
    for scheme, host, port, slash in _MENTION.findall(text):
        host = host.rstrip(".")
        if re.fullmatch(r"[\d.]+", host):
            # A version or a time of day is not an address.
            is_site = host.count(".") == 3
        else:
            is_site = looks_like_site(host) or bool(slash and "." in host) or bool(port and "." not in host)
        if (scheme or is_site or host.startswith("[")) and (
            address := address_of(f"{scheme or 'http://'}{host}{port}")
        ):
            sites.add(address.site)
            if not scheme and not port:
                sites.add(Address(address.host, 443).site)
    return sites


class MentionedSites:
    """The sites in the person's own words. Each entry is read once."""

    def __init__(self) -> None:
        self._sites_by_entry: dict[int, set[str]] = {}

    def in_entries(self, entries: Sequence[Entry]) -> set[str]:
        for entry in entries:
            if entry.id not in self._sites_by_entry:
                self._sites_by_entry[entry.id] = find_sites(_user_text(entry))
        return set().union(*(self._sites_by_entry[entry.id] for entry in entries))


def _user_text(entry: Entry) -> str:
    if entry.kind in USER_MESSAGE_KINDS:
        return str(entry.body["text"])
    # A reason for saying no is likely to name the very site that was refused.
    if entry.kind == "tool_result" and '"said":' in entry.stored and entry.body["outcome"] == "ok":
        return str(entry.body.get("said", ""))
    return ""


def site_scope(site: str) -> str:
    return f"visit {site}"


def site_access(address: Address, url: str = "", asks: str = "") -> SiteAccess:
    """A rule against a domain also covers its subdomains."""
    labels = [address.host] if address.ip else address.host.split(".")
    domains = [".".join(labels[first:]) for first in range(max(1, len(labels) - 1))]
    url_spellings = [url, url.partition("://")[2]] if url else []
    local = ["localhost"] if address.zone == "loopback" else []
    return SiteAccess(
        spellings=(address.site, address.netloc, *domains, *local, *url_spellings),
        inside_parts=(address.site,),
        ask_reason=asks,
        private=address.zone != "public",
    )


@dataclass(frozen=True)
class AllowedSites:
    """With `anywhere`, every public host is allowed."""

    sites: Collection[str] = ()
    rules: PermissionRules = field(default_factory=PermissionRules)
    any_public_host: bool = False

    def denies(self, address: Address, url: str = "") -> str | None:
        return self.rules.denying_rule("browse", site_access(address, url))

    def allows(self, address: Address) -> bool:
        public = address.zone == "public"
        return (
            (public and self.any_public_host)
            or address.site in self.sites
            or self.rules.allows("browse", site_access(address), exactly=not public)
        )
