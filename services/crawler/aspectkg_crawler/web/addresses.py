"""Which URLs and addresses a request may go to."""

import re
import socket
from collections.abc import Iterable
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address
from urllib.parse import urlsplit

import httpx

from aspectkg.errors import InvalidInputError
from aspectkg.settings import Settings
from aspectkg_crawler.web.deadline import current_deadline
from aspectkg_crawler.web.replies import FetchError

_DEFAULT_PORTS = {"http": 80, "https": 443}
_NAT64 = IPv6Network("64:ff9b::/96")
_GLOBAL_UNICAST = IPv6Network("2000::/3")
_WIKIMEDIA = re.compile(
    r"(.+\.)?(mediawiki|wiktionary"
    r"|wiki(books|data|functions|media|news|pedia|quote|source|versity|voyage))\.org"
)


def is_public(address: str) -> bool:
    ip = ip_address(address)
    if isinstance(ip, IPv6Address):
        inner = IPv4Address(ip.packed[-4:]) if ip in _NAT64 else ip.ipv4_mapped or ip.sixtofour
        if inner is None:
            return ip in _GLOBAL_UNICAST and ip.is_global
        ip = inner
    # Before Python 3.11.10, is_global misses most of this block of protocol assignments.
    return ip.is_global and not ip.is_multicast and not str(ip).startswith("192.0.0.")


def is_wikimedia(host: str) -> bool:
    return bool(_WIKIMEDIA.fullmatch(host))


def endpoint(url: httpx.URL) -> tuple[str, int]:
    return url.raw_host.decode(), url.port or _DEFAULT_PORTS[url.scheme]


def checked_url(text: str, base: httpx.URL | None = None) -> httpx.URL:
    try:
        url = base.join(text) if base else httpx.URL(text)
        if url.scheme not in _DEFAULT_PORTS:
            raise FetchError("refused", "Only http and https addresses are fetched.")
        if url.userinfo:
            raise FetchError("refused", "An address with a user name or password is not fetched.")
        if not url.host or (url.port is not None and not 0 < url.port < 2**16):
            raise ValueError("it needs a host and a valid port")
        url.raw_host.decode().encode("idna")  # As the resolver will.
    except (httpx.InvalidURL, ValueError) as error:
        raise FetchError("broken", f"The address is not valid: {error}.") from error
    return url.copy_with(fragment=None)


class HostList:
    """Hosts as `name`, `name:port` or a URL, in which `{language}` stands for any one label."""

    def __init__(self, entries: Iterable[str]) -> None:
        self._entries = [self._parse(entry) for entry in entries]

    def has(self, host: str, port: int) -> bool:
        return any(name.fullmatch(host) and only in (None, port) for name, only in self._entries)

    @staticmethod
    def _parse(entry: str) -> tuple[re.Pattern[str], int | None]:
        try:
            if "://" in entry:
                parts = urlsplit(entry)
            else:
                is_bare_ipv6 = entry.count(":") > 1 and "[" not in entry
                parts = urlsplit(f"//[{entry}]" if is_bare_ipv6 else f"//{entry}")
            port = parts.port or _DEFAULT_PORTS.get(parts.scheme)
            host = (parts.hostname or "").encode("idna").decode()
        except ValueError as error:
            raise InvalidInputError(f"{entry!r} in the settings is no host: {error}.") from None
        return re.compile("[a-z0-9-]+".join(map(re.escape, host.split("{language}")))), port


# Not the addresses of a cluster's stores, which no page may lead the crawler to.
WEB_ADDRESSES = {
    "wikipedia_url",
    "wikidata_url",
    "sparql_url",
    "commons_url",
    "openverse_url",
    "searxng_url",
}


class AddressGuard:
    def __init__(self, settings: Settings) -> None:
        chosen = [getattr(settings, name) for name in settings.model_fields_set & WEB_ADDRESSES]
        self._allowed = HostList([*settings.allowed_hosts, *filter(None, chosen)])

    def resolve(self, host: str, port: int) -> list[str]:
        """The addresses to connect to. Raises `OSError` if the name has none."""
        found = current_deadline.get().call(
            lambda: socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        )
        addresses = list(dict.fromkeys(str(each[4][0]) for each in found))
        if not self._allowed.has(host, port) and not all(map(is_public, addresses)):
            raise _not_public(host)
        return addresses

    def check_for_proxy(self, host: str, port: int) -> None:
        if self._allowed.has(host, port) or is_wikimedia(host):
            return
        try:
            self.resolve(host, port)
        except OSError:
            # Often only the proxy can resolve outside names. A name with no dot is not one.
            if "." not in host.rstrip("."):
                raise _not_public(host) from None


def _not_public(host: str) -> FetchError:
    return FetchError(
        "refused", f"{host} has no public address. To allow it, add it to ASPECTKG_ALLOWED_HOSTS."
    )
