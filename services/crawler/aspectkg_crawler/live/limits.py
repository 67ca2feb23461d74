"""Which budgets each kind of request draws on."""

from urllib.parse import urlsplit

from aspectkg.settings import Settings
from aspectkg_crawler.web import FetchError, Limits
from aspectkg_crawler.web.addresses import HostList, checked_url, endpoint

_FIVE_A_SECOND = 300


def api_calls_per_minute(settings: Settings) -> float:
    """Only an operator with a higher allowance may reach five calls a second."""
    wanted = settings.api_calls_per_minute
    return wanted if wanted > _FIVE_A_SECOND else min(wanted, 0.98 * _FIVE_A_SECOND)


def _wikimedia(settings: Settings, own: Limits) -> list[Limits]:
    shared = Limits("wikimedia", per_minute=api_calls_per_minute(settings), concurrency=5)
    return [own, shared]


def action(settings: Settings) -> list[Limits]:
    return _wikimedia(settings, Limits("wikimedia-action", concurrency=1, pause_after_slow=5))


def rest(settings: Settings) -> list[Limits]:
    return _wikimedia(settings, Limits("wikimedia-rest", concurrency=3))


def sparql(settings: Settings) -> list[Limits]:
    """One query at a time can't use more than the 60 s of processing allowed in a minute."""
    return _wikimedia(settings, Limits("wikidata-sparql", concurrency=1))


def service(settings: Settings, url: str) -> list[Limits]:
    """For a wiki or a search engine that the operator chose."""
    name = f"service:{urlsplit(url).netloc.lower()}"
    return [Limits(name, per_minute=settings.third_party_calls_per_minute, concurrency=1)]


def media(settings: Settings, url: str) -> list[Limits]:
    """Empty for a picture that is not on one of Wikimedia's hosts."""
    try:
        if not HostList(settings.media_hosts).has(*endpoint(checked_url(url))):
            return []
    except FetchError:  # The download will say what is wrong with the address.
        return []
    speed = settings.media_bits_per_second
    return [Limits("wikimedia-media", concurrency=2, bits_per_second=speed)]


def openverse_calls_per_minute(settings: Settings) -> float:
    """The public service's own limits, or the general one for an operator's own instance."""
    if urlsplit(settings.openverse_url).hostname != "api.openverse.org":
        return settings.third_party_calls_per_minute
    return 100 if settings.openverse_client_id else 20
