"""The web sites that the user lets the browser visit: by mentioning them, approving a call or with a rule."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from otto.config.permission_rules import PermissionRules, SiteAccess
from otto.core.entries import Entry
from otto.net.addresses import Address, address_of

# This matches text that may name a site. The groups are its scheme, host, port and following slash.
_MENTION = re.compile(
    r"(?<![\w@./\\-])(https?://(?:[^\s/@]{1,200}@)?)?"
    r"(\[[0-9a-f:.]{2,45}\]|[\w-][\w.-]{0,252}+)(:\d{1,5})?(/)?",
    re.IGNORECASE,
)
# A name with one of these endings is more often a file than a site.
_FILE_ENDING = re.compile(
    r"\.(?:py|rs|sh|md|pl|pm|cc|so|ml|mk|tf|ps|in|am|ac|zip|mov|java|x?html?|[cm]?[jt]sx?|css|json|txt|go"
    r"|pdf|svg|png|jpe?g|php|xml|csv|ya?ml|toml|vue)$"
)


def looks_like_site(host: str) -> bool:
    return "." in host and not _FILE_ENDING.search(host.lower())


def find_sites(text: str) -> set[str]:
    """The sites that a text mentions, in the form of `Address.site`."""
    sites = set()
    for scheme, host, port, slash in _MENTION.findall(text):
        host = host.rstrip(".")
        if not scheme and not _is_site_without_scheme(host, has_port=bool(port), has_path=bool(slash)):
            continue
        if address := address_of(f"{scheme or 'http://'}{host}{port}"):
            sites.add(address.site)
            if not scheme and not port:
                # A bare host may mean HTTPS too.
                sites.add(Address(address.host, 443).site)
    return sites


def _is_site_without_scheme(host: str, *, has_port: bool, has_path: bool) -> bool:
    if host.startswith("["):
        return True
    if re.fullmatch(r"[\d.]+", host):
        # A version such as 3.11, or a time such as 10:30, is not an address.
        return host.count(".") == 3
    if "." in host:
        return has_path or looks_like_site(host)
    return has_port


class MentionedSites:
    """Finds the sites in what the user has written. Each log entry is searched only once."""

    def __init__(self) -> None:
        self._sites_by_entry: dict[int, set[str]] = {}

    def in_entries(self, entries: Sequence[Entry]) -> set[str]:
        for entry in entries:
            if entry.id not in self._sites_by_entry:
                self._sites_by_entry[entry.id] = find_sites(_user_text(entry))
        return set().union(*(self._sites_by_entry[entry.id] for entry in entries))


def _user_text(entry: Entry) -> str:
    """The user's own words in an entry: a message, or an answer to the model's question."""
    if entry.kind == "prompt" or entry.kind == "steer":
        return entry.body["text"]
    # The user's reason for refusing a call doesn't count, as it is likely to name the site that was refused.
    # Searching the stored text first avoids parsing every result.
    if entry.kind == "tool_result" and '"said":' in entry.stored and entry.body["outcome"] == "ok":
        return entry.body.get("said", "")
    return ""


def site_scope(site: str) -> str:
    """The name under which "allow for this session" is stored for a site."""
    return f"visit {site}"


def site_access(address: Address, url: str = "", ask_reason: str = "") -> SiteAccess:
    """What permission rules are matched against for a visit to this address.

    The texts that deny rules see (`spellings`) include the parent domains, so that a deny rule for a domain
    also covers its subdomains.
    """
    labels = [address.host] if address.ip else address.host.split(".")
    domains = [".".join(labels[start:]) for start in range(max(1, len(labels) - 1))]
    url_spellings = [url, url.partition("://")[2]] if url else []
    local = ["localhost"] if address.zone == "loopback" else []
    return SiteAccess(
        spellings=(address.site, address.netloc, *domains, *local, *url_spellings),
        inside_parts=(address.site,),
        ask_reason=ask_reason,
        private=address.zone != "public",
    )


@dataclass(frozen=True)
class AllowedSites:
    """The sites that one tool call may reach. It implements `otto.net.address_guard.SitePolicy`."""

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
