"""The Action API of a wiki (a language code) or of Commons (no language)."""

import re
from datetime import date, timedelta

from tests.fake_web import files, rest, wikidata
from tests.fake_web.messages import HTML, ApiError, Reply, as_json, integer, values
from tests.fake_web.world import in_url, normalise, number

PAGEVIEWS_PER_CALL = 5
CONTINUATIONS = {"pageviews": "pvipcontinue", "redirects": "rdcontinue", "imageinfo": "iistart"}


def answer(world, request, language):
    params = request.params
    if params.get("format") != "json":
        return Reply(b"<!DOCTYPE html><title>MediaWiki API result</title>", kind=HTML)
    action = params.get("action")
    try:
        if action == "wbgetentities" and request.host == "wikidata":
            return as_json(wikidata.entities(world, params))
        if action not in ("query", "parse"):
            raise ApiError("badvalue", f'Unrecognized value for parameter "action": {action}.')
        if params.get("formatversion") not in ("2", "latest"):
            raise ApiError("badvalue", "This stand-in speaks only formatversion=2.")
        if action == "parse":
            return as_json(parse(world, params, language))
        return as_json(Query(world, params, language).run())
    except ApiError as error:
        return error.reply()


def parse(world, params, language):
    title = normalise(params.get("page", ""))
    target = world.redirects.get((language, title)) if "redirects" in params else None
    page = world.pages.get((language, target or title))
    if not page:
        raise ApiError("missingtitle", "The page you specified doesn't exist.")
    text = re.search(r"<body[^>]*>(.*)</body>", rest.render(world, page), re.DOTALL)[1]
    parsed = {"title": page.title, "pageid": number(page.title), "revid": page.revision}
    parsed["redirects"] = [{"from": title, "to": target}] if target else []
    return {"parse": parsed | {"text": f'<div class="mw-parser-output">{text}</div>'}}


class Query:
    def __init__(self, world, params, language):
        self.world, self.params, self.language = world, params, language
        self.base = f"{world.urls['wikis']}/{language}" if language else world.urls["commons"]
        self.result, self.more = {}, {}

    def run(self):
        params, props = self.params, values(self.params, "prop")
        # A continued call leaves out the modules that have finished.
        unfinished = [prop for prop in props if CONTINUATIONS.get(prop) in params]
        pages, next_batch = self.pages()
        for prop in unfinished or props:
            if prop not in ("info", "pageprops", "revisions", *CONTINUATIONS):
                raise ApiError("badvalue", f'This stand-in has no prop "{prop}".')
            getattr(self, prop)([page for page in pages if "invalid" not in page])
        if pages:
            self.result["pages"] = pages
        if "siteinfo" in values(params, "meta"):
            self.siteinfo()
        body = {} if self.more else {"batchcomplete": True}
        if self.more:
            body["continue"] = self.more | {"continue": "||"}
        elif next_batch:
            body["continue"] = {"gsroffset": next_batch, "continue": "gsroffset||"}
        return body | ({"query": self.result} if self.result else {})

    def pages(self):
        if self.params.get("generator") == "search":
            titles, start, more = files.search(self.world, self.params, "gsr", not self.language)
            pages = [self.page(t) | {"index": i} for i, t in enumerate(titles, start + 1)]
        else:
            titles = dict.fromkeys(map(self.resolve, values(self.params, "titles")))
            pages, more = [self.page(title) for title in titles], None
        return sorted(pages, key=lambda page: page.get("pageid", 0)), more

    def resolve(self, given):
        if is_invalid(given):
            return given
        title = normalise(given)
        if (shown := self.localised(title)) != given:
            change = {"fromencoded": False, "from": given, "to": shown}
            self.result.setdefault("normalized", []).append(change)
        converted = self.world.other_script.get((self.language, title))
        if converted and "converttitles" in self.params:
            self.result.setdefault("converted", []).append({"from": title, "to": converted})
            title = converted
        target = self.world.redirects.get((self.language, title))
        if target and "redirects" in self.params:
            self.result.setdefault("redirects", []).append({"from": title, "to": target})
            return target
        return title

    def localised(self, title):
        return re.sub("^File:", "Datei:", title) if self.language == "de" else title

    def page(self, title):
        if is_invalid(title):
            reason = "The requested page title contains invalid characters."
            return {"title": title, "invalidreason": reason, "invalid": True}
        key = (self.language, title)
        entry = {"ns": 6 if title.startswith("File:") else 0, "title": self.localised(title)}
        file = self.file(entry)
        if file and self.language and not file.local:
            return entry | {"missing": True, "known": True}
        if file or key in self.world.pages or key in self.world.redirects:
            return {"pageid": number(title)} | entry
        return entry | {"missing": True}

    def file(self, entry):
        file = self.world.file(entry["title"]) if entry["ns"] == 6 else None
        return None if file and file.local and self.language != "en" else file

    def articles(self, entries):
        found = ((e, self.world.pages.get((self.language, e["title"]))) for e in entries)
        return [(entry, page) for entry, page in found if page]

    def info(self, entries):
        for entry in entries:
            entry |= {"contentmodel": "wikitext", "pagelanguage": self.language or "en"}
            if "url" in values(self.params, "inprop"):
                url = f"{self.base}/wiki/{in_url(entry['title'])}"
                entry |= {"fullurl": url, "canonicalurl": url}
            if (self.language, entry["title"]) in self.world.redirects:
                entry |= {"redirect": True, "lastrevid": 1}
        for entry, page in self.articles(entries):
            entry |= {"touched": page.modified, "lastrevid": page.revision}
            entry["length"] = len(page.html)

    def revisions(self, entries):
        for entry, page in self.articles(entries):
            entry["revisions"] = [{"revid": page.revision, "timestamp": page.modified}]

    def pageprops(self, entries):
        for entry, page in self.articles(entries):
            props = {"wikibase_item": page.item}
            props |= {"disambiguation": ""} if page.disambiguation else {}
            wanted = values(self.params, "ppprop") or props
            if kept := {name: value for name, value in props.items() if name in wanted}:
                entry["pageprops"] = kept

    def redirects(self, entries):
        found = [
            (entry, name)
            for entry in entries
            for (language, name), target in self.world.redirects.items()
            if (language, target) == (self.language, entry["title"])
        ]
        # A server may give fewer than the limit; two make even a small wiki continue.
        start = integer(self.params, "rdcontinue", 0)
        end = start + integer(self.params, "rdlimit", 10, 2)
        for entry, name in found[start:end]:
            redirect = {"pageid": number(name), "ns": 0, "title": name}
            entry.setdefault("redirects", []).append(redirect)
        if end < len(found):
            self.more["rdcontinue"] = str(end)

    def pageviews(self, entries):
        start = self.params.get("pvipcontinue", "").replace("_", " ")
        left = sorted((e for e in entries if e["title"] >= start), key=lambda e: e["title"])
        days = range(integer(self.params, "pvipdays", 60, 60), 0, -1)
        for entry in left[:PAGEVIEWS_PER_CALL]:
            if entry["title"] in self.world.uncounted:
                info = f'An earlier attempt to fetch page "{in_url(entry["title"])}" failed.'
                raise ApiError("pvi-cached-error-title", info)
            total = self.world.views.get(entry["title"], 0)
            # Yesterday is not loaded yet, and a day without views is null too.
            counts = {ago: (total + ago - 2) // 59 if ago > 1 else 0 for ago in days}
            entry["pageviews"] = {
                str(date.today() - timedelta(ago)): views or None for ago, views in counts.items()
            }
        if left[PAGEVIEWS_PER_CALL:]:
            self.more["pvipcontinue"] = left[PAGEVIEWS_PER_CALL]["title"].replace(" ", "_")

    def imageinfo(self, entries):
        for entry in entries:
            if file := self.file(entry):
                info = files.image_info(self.world, file, self.params)
                entry["imagerepository"] = "shared" if "known" in entry else "local"
                entry["imageinfo"] = [info]
                if "iistart" in self.params:
                    old = {"timestamp": self.params["iistart"], "sha1": "0" * 40, "extmetadata": []}
                    info |= {name: value for name, value in old.items() if name in info}
                elif len(entries) == 1:
                    self.more["iistart"] = "2010-01-01T00:00:00Z"
            elif entry["ns"] == 6:
                entry["imagerepository"] = ""

    def siteinfo(self):
        server = "/".join(self.base.split("/")[:3])
        root, wanted = self.base.removeprefix(server), values(self.params, "siprop", "general")
        general = {
            "sitename": "Wikipedia", "generator": "MediaWiki 1.45.0", "case": "first-letter",
            "lang": self.language or "en", "wikiid": f"{self.language or 'commons'}wiki",
            "server": server, "servername": "127.0.0.1", "scriptpath": f"{root}/w",
            "articlepath": f"{root}/wiki/$1", "base": f"{self.base}/wiki/Main_Page",
        }  # fmt: skip
        file = {"id": 6, "name": self.localised("File:")[:-1], "canonical": "File"}
        parts = {"general": general, "namespaces": {"0": {"id": 0, "name": ""}, "6": file}}
        self.result |= {name: part for name, part in parts.items() if name in wanted}


def is_invalid(title):
    return not normalise(title) or bool(re.search(r"[<>\[\]{}|]|%[0-9A-Fa-f]{2}", title))
