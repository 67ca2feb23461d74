"""The real saved pages, with recorded licences and search results."""

import json
import re
from copy import deepcopy
from functools import cache
from urllib.parse import unquote

from PIL import Image
from selectolax.lexbor import LexborHTMLParser

from benchmarks.data import wikipedia
from tests.fake_web.world import MEDIA, REVISION, File, Page, World, normalise, number


def real_world():
    return deepcopy(_loaded())


def recorded(name):
    return json.loads((wikipedia("api") / name).read_bytes())


@cache
def _loaded():
    world = World(recorded_results=True)
    licences = [
        {name: field["value"] for name, field in page["imageinfo"][0]["extmetadata"].items()}
        for page in recorded("commons/wmc_raw.json")["query"]["pages"].values()
        if "imageinfo" in page
    ]
    for index, path in enumerate(sorted(wikipedia("with-images").glob("[ms]*/**/*.html"))):
        add_page(world, path, licences, views=100_000 - 5000 * index)
    for result in recorded("openverse/mock_data.json")["results"]:
        world.openverse.append(rehosted(result, "url", "thumbnail", "detail_url", "related_url"))
    for result in recorded("searxng/searxng_images.json")["results"]:
        world.searxng.append(rehosted(result, "img_src", "thumbnail_src", "thumbnail"))
    return world


def rehosted(result, main, *others):
    path = f"/photos/{number(result[main])}.{'svg' if '.svg' in result[main] else 'jpg'}"
    return result | {key: path for key in (main, *others) if result.get(key)}


def add_page(world, path, licences, views):
    html = path.read_text(encoding="utf-8")
    title = normalise(json.loads(re.search(r'"wgPageName":\s*(".*?")', html)[1]))
    revision = re.search(r'"wgRevisionId":\s*(\d+)', html)[1]
    item = re.search(r'"wgWikibaseItemId":\s*"(Q\d+)"', html)
    tree = LexborHTMLParser(html)
    for node in tree.css("source, link[rel*=icon], link[rel=stylesheet], script[src]"):
        node.decompose()
    for image in tree.css("img"):
        source = unquote(image.attrs.get("src") or "")
        name, local = file_name(image, source), path.parent / source
        if name not in world.files and is_bitmap(local):
            words = f"{title} {caption(image)}"
            licence = licences[number(name) % len(licences)]
            is_local = "/wikipedia/en/" in source
            world.files[name] = File(name, local.read_bytes(), licence, words, is_local)
        file = world.files.get(name) or File(name, b"", {})
        image.attrs["src"] = MEDIA + file.path(250 if file.data else None)
        if "srcset" in image.attrs:
            del image.attrs["srcset"]
    html = tree.html.replace(revision, REVISION)
    item = item[1] if item else f"Q{number(title)}"
    world.add_page(Page(title, item, html, revision=int(revision)), views)


def is_bitmap(path):
    try:
        Image.open(path).close()
    except OSError:
        return False
    return True


def file_name(image, source):
    if linked := re.search(r"/File:([^?#]+)", image.parent.attrs.get("href") or ""):
        return normalise(unquote(linked[1]))
    name = source.split("/")[-2 if "/thumb/" in source else -1]
    return normalise(re.sub(r"^\d+px-|(?<=\.svg)\.\w+$", "", name))


def caption(image):
    frame = image.parent.parent
    text = frame.css_first("figcaption, .thumbcaption")
    return text.text() if text else image.attrs.get("alt") or ""
