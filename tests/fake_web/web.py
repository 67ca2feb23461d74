"""The stand-in as tests use it."""

import time
import traceback
from collections import namedtuple
from contextlib import contextmanager

from aspectkg.harvesting import EntityType
from aspectkg.settings import Settings
from tests.fake_web import action, engines, files, rest
from tests.fake_web.limits import Faults, Limits
from tests.fake_web.messages import Reply, not_found
from tests.fake_web.real import real_world
from tests.fake_web.sample import sample_world
from tests.fake_web.server import Host
from tests.fake_web.wikidata import QueryService
from tests.fake_web.world import TYPE_ITEM

HOSTS = ("wikis", "wikidata", "commons", "media", "openverse", "searxng", "third_party")
Logged = namedtuple("Logged", "time service path params status")


class FakeWeb:
    def __init__(self, real=False, calls_per_minute=6000, media_bits_per_second=25e6, members=0):
        self.world = real_world() if real else sample_world()
        self.titles = [
            page.title
            for page in self.world.pages.values()
            if page.language == "en" and not page.disambiguation
        ]
        """The English articles, most viewed first."""
        self.world.add_fillers(members)
        self.type = EntityType(name="Example topic", statements={"P31": [TYPE_ITEM]})
        self.views, self.urls = self.world.views, self.world.urls
        self.calls_per_minute, self.media_bits_per_second = calls_per_minute, media_bits_per_second
        self._limits, self._faults = Limits(calls_per_minute, media_bits_per_second), Faults()
        self._sparql = QueryService(self.world)
        self.requests, self.violations = [], self._limits.violations

    def __enter__(self):
        self._hosts = {name: Host(name, self._answer, self._limits.end) for name in HOSTS}
        self.urls |= {name: f"http://{host.address}" for name, host in self._hosts.items()}
        return self

    def __exit__(self, *_):
        for host in self._hosts.values():
            host.stop()

    def settings(self, **overrides):
        return Settings(**self._settings() | overrides)

    def environment(self, **overrides):
        return {
            f"ASPECTKG_{name.upper()}": ",".join(value) if isinstance(value, tuple) else str(value)
            for name, value in (self._settings() | overrides).items()
        }

    def count(self, service):
        return sum(request.service == service for request in self.requests)

    def fail(self, share, seed=0):
        self._faults = Faults(share, seed)

    @contextmanager
    def broken(self, affects, reply=None):
        """Meanwhile, the requests that `affects` picks get `reply`, or a 500."""
        route = self._route
        self._route = lambda r: (reply or Reply(b"Error", 500)) if affects(r) else route(r)
        try:
            yield
        finally:
            self._route = route

    def edit(self, title, language="en"):
        """Makes a new revision, with one more sentence in the lead. Returns that sentence."""
        page = self.world.pages[language, title]
        page.revision += 1
        sentence = f"This sentence came with edit {page.revision}."
        end = page.html.index("</p>", page.html.index("</b>"))
        page.html = f"{page.html[:end]} {sentence}{page.html[end:]}"
        return sentence

    def delete_page(self, title, language="en"):
        del self.world.pages[language, title]

    def delete_file(self, name):
        del self.world.files[self.world.file(name).name]

    def relicense(self, name, licence, non_free=False):
        file = self.world.file(name)
        terms = ("License", "UsageTerms", "NonFree")
        kept = {key: value for key, value in file.metadata.items() if not key.startswith(terms)}
        kept |= {"LicenseShortName": licence, "UsageTerms": licence}
        file.metadata = kept | ({"NonFree": "true"} if non_free else {})

    def _settings(self):
        return {
            "contact": "tests@example.org",
            "wikipedia_url": self.urls["wikis"] + "/{language}",
            "wikidata_url": self.urls["wikidata"],
            "sparql_url": self.urls["wikidata"] + "/sparql",
            "commons_url": self.urls["commons"],
            "openverse_url": self.urls["openverse"],
            "searxng_url": self.urls["searxng"],
            "media_hosts": (self._hosts["media"].address,),
            "allowed_hosts": tuple(host.address for host in self._hosts.values()),
            "api_calls_per_minute": self.calls_per_minute,
            "third_party_calls_per_minute": self.calls_per_minute,
            "media_bits_per_second": self.media_bits_per_second,
            "fetch_backoff": 0.01,
            "download_timeout": 2,
        }

    def _answer(self, request):
        arrived = time.monotonic()
        try:
            reply = self._limits.admit(request) or self._faults.spoil(request, self._route(request))
        except Exception:
            # A client would retry a 500 and so hide the stand-in's own bug.
            self.violations.append(f"the stand-in failed: {traceback.format_exc()}")
            reply = Reply(b"Internal error", 500)
        entry = Logged(arrived, request.service, request.path, request.params, reply.status)
        self.requests.append(entry)
        return reply

    def _route(self, request):
        if request.host == "third_party":
            return engines.third_party(request)
        language = request.path.split("/")[1] if request.host == "wikis" else ""
        match request.service:
            case "action" if request.path == f"/{language}/w/api.php".replace("//", "/"):
                return action.answer(self.world, request, language)
            case "rest":
                return rest.answer(self.world, request, language)
            case "sparql" if request.host == "wikidata":
                return self._sparql.answer(request)
            case "media":
                return files.media(self.world, request)
            case "openverse":
                return engines.openverse(self.world, request)
            case "searxng":
                return engines.searxng(self.world, request)
        return not_found()
