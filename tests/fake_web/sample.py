"""A small invented encyclopedia in Parsoid markup, which needs no outside data."""

from html import escape
from itertools import count

from tests.fake_web.pictures import pattern, photograph, resized
from tests.fake_web.world import MEDIA, REVISION, File, Page, World, in_url, number

FREE = {
    "LicenseShortName": "CC BY-SA 4.0",
    "LicenseUrl": "https://creativecommons.org/licenses/by-sa/4.0",
    "UsageTerms": "Creative Commons Attribution-Share Alike 4.0",
    "AttributionRequired": "true",
    "Artist": "Example Studio",
    "Credit": '<span class="int-own-work" lang="en">Own work</span>',
    "DateTimeOriginal": "2019-06-01",
    "Restrictions": "",
}
NON_FREE = {"LicenseShortName": "Fair use", "UsageTerms": "Fair use", "NonFree": "true"}
RESTRICTED = FREE | {
    "Artist": '<bdi><a href="//commons.wikimedia.org/wiki/User:Lens">Lens &amp; Light</a></bdi>',
    "Restrictions": "personality|trademarked",
}
# Title, item, language, views, then (heading level, heading, text, files) from the lead down.
ARTICLES = [
    ("Cat", "Q146", "en", 90_000, [
        (0, "", "The <b>cat</b> is a small mammal that people keep as a pet.", []),
        (2, "Anatomy", "The cat has striped fur and whiskers. Claws retract.", ["Tabby cat.jpg"]),
        (3, "Senses", "A cat sees well in dim light. Hearing is keen.", ["Eye diagram.svg"]),
        (2, "Behaviour", "Most of the day is spent asleep.", ["Paw print.png"]),
    ]),
    ("Rocket", "Q41291", "en", 70_000, [
        (0, "", "A <b>rocket</b> is a vehicle driven by its own exhaust.", []),
        (2, "Launch", "A rocket lifts off from a pad. Crowds watch.", ["Rocket launch.jpg"]),
        (2, "Crew", "A rocket can carry an astronaut into orbit.", ["Astronaut portrait.jpg"]),
        (3, "Training", "Practice takes years.", ["Shared map.jpg"]),
    ]),
    ("Coffee", "Q8486", "en", 50_000, [
        (0, "", "<b>Coffee</b> is a drink brewed from roasted seeds.", []),
        (2, "Serving", "Coffee is served in a cup. Milk is optional.", ["Coffee cup.jpg"]),
        (2, "Trade", "Coffee is shipped in sacks.", ["Shared map.jpg", "Unlabelled sack.jpg"]),
    ]),
    ("AC/DC converter", "Q900001", "en", 30_000, [
        (0, "", "An <b>AC/DC converter</b> makes direct current, as on a [[Rocket]].", []),
        (2, "Design", "An AC/DC converter has diodes. Heat is lost.", ["Diode bridge.jpg"]),
        (2, "Uses", "Chargers and radios contain one.", []),
    ]),
    ("Café & Crème", "Q900002", "en", 20_000, [
        (0, "", "<b>Café &amp; Crème</b> is an invented film about [[Coffee]].", []),
        (2, "Plot", "Café &amp; Crème follows a baker. A [[Cat]] helps.", ["Café & terrace.jpg"]),
        (2, "Release", "Posters appeared in the spring.", ["Film poster.jpg"]),
    ]),
    ("Lighthouse", "Q39715", "en", 10_000, [
        (0, "", "A <b>lighthouse</b> is a tower that guides ships.", ["Tower at dusk.jpg"]),
        (2, "History", "The first lighthouse burned wood. Oil came later.", []),
        (3, "Automation", "Keepers left when timers arrived.", ["Lamp timer.jpg"]),
        (2, "See also", "[[Rocket]]", []),
    ]),
    ("Hauskatze", "Q146", "de", 0, [
        (0, "", "Die <b>Hauskatze</b> ist ein kleines Haustier.", []),
        (2, "Körperbau", "Die Hauskatze hat ein Fell. Krallen sind scharf.", ["Tabby cat.jpg"]),
        (2, "Verhalten", "Der Tag wird meist verschlafen.", ["Paw print.png"]),
    ]),
]  # fmt: skip
REDIRECTS = {"House cat": "Cat", "Felis catus": "Cat", "Rocket ship": "Rocket"}
TABBY = "Cat anatomy: the cat has striped fur and whiskers"
# Only a search finds these.
SEARCHED = {
    "Sleeping basket.jpg": ("Cat behaviour: a cat asleep", FREE),
    "Night eyes.jpg": ("Cat anatomy and senses: a cat sees well in dim light", FREE),
    "Stray snapshot.jpg": ("Cat behaviour in a street", {}),
    "Launch pad.jpg": ("Rocket launch: a rocket lifts off from a pad", FREE),
    "Capsule seats.jpg": ("Rocket crew training: can carry an astronaut into orbit", FREE),
    "Harbour sacks.jpg": ("Coffee trade: coffee is shipped in sacks", FREE),
    "Old beacon.jpg": ("Lighthouse history: the first lighthouse burned wood", FREE),
}


def sample_world():
    world = World(redirects={("en", name): target for name, target in REDIRECTS.items()})
    world.files = {file.name: file for file in files()}
    for title, item, language, views, sections in ARTICLES:
        html = document(title, language, body(world, sections))
        aliases = ("domestic cat",) if title == "Cat" else ()
        world.add_page(Page(title, item, html, language, aliases=aliases), views)
    meanings = body(world, [(0, "", "<b>Mercury</b> may be a planet or a [[Rocket]].", [])])
    html = document("Mercury", "en", meanings + '<meta property="mw:PageProp/disambiguation"/>')
    world.add_page(Page("Mercury", "Q48397", html, disambiguation=True), 600)
    add_results(world)
    return world


def files():
    cat = photograph("chelsea.png")
    yield File("Tabby cat.jpg", cat, FREE, "A tabby", depicts="Q146")
    yield File("Tabby small copy.jpg", resized(cat, 400, quality=60), FREE, TABBY, depicts="Q146")
    yield File("Rocket launch.jpg", photograph("rocket.jpg"), FREE, depicts="Q41291")
    yield File("Astronaut portrait.jpg", photograph("astronaut.png"), RESTRICTED)
    yield File("Coffee cup.jpg", photograph("coffee.png"), FREE, depicts="Q8486")
    yield File("Eye diagram.svg", pattern("eye", 400, "PNG"), FREE)
    yield File("Paw print.png", pattern("paw", 320, "PNG"), FREE)
    yield File("Unlabelled sack.jpg", pattern("sack"), {})
    yield File("Film poster.jpg", pattern("poster", 300), NON_FREE, local=True)
    for name in ("Shared map", "Diode bridge", "Café & terrace", "Tower at dusk", "Lamp timer"):
        yield File(f"{name}.jpg", pattern(name), FREE)
    for name, (description, metadata) in SEARCHED.items():
        yield File(name, pattern(name), metadata, description)


def body(world, sections):
    html, levels, ids = "", [], count()
    for level, heading, text, names in sections:
        while levels and (levels[-1] >= level or levels[-1] == 0):
            html += "</section>"
            levels.pop()
        levels.append(level)
        html += f'<section data-mw-section-id="{next(ids)}">'
        if level:
            html += f'<h{level} id="{heading.replace(" ", "_")}">{heading}</h{level}>'
        html += "".join(figure(world.files[name]) for name in names)
        first, *linked = text.split("[[")
        for target, rest in (part.split("]]") for part in linked):
            first += f'<a rel="mw:WikiLink" href="./{target}" title="{target}">{target}</a>{rest}'
        html += f"<p>{first}</p>"
    return html + "</section>" * len(levels)


def figure(file):
    page, (width, height) = escape("./File:" + file.name.replace(" ", "_")), file.size
    return (
        f'<figure class="mw-default-size" typeof="mw:File/Thumb"><a href="{page}" '
        f'class="mw-file-description"><img resource="{page}" src="{MEDIA}{file.path(250)}" '
        f'data-file-width="{width}" data-file-height="{height}" '
        f'data-file-type="{"drawing" if file.is_svg else "bitmap"}" width="250" '
        f'height="{250 * height // width}" class="mw-file-element"/></a>'
        f"<figcaption>{escape(file.name[:-4])}</figcaption></figure>"
    )


def document(title, language, content):
    wiki = f"//{language}.wikipedia.org/wiki/"
    return (
        '<!DOCTYPE html>\n<html prefix="dc: http://purl.org/dc/terms/ mw: http://mediawiki.org/rdf/"'
        f' about="https:{wiki}Special:Redirect/revision/{REVISION}"><head><meta charset="utf-8"/>'
        f'<meta property="mw:pageId" content="{number(title)}"/>'
        '<meta property="mw:pageNamespace" content="0"/>'
        '<meta property="mw:htmlVersion" content="2.8.0"/>'
        f'<link rel="dc:isVersionOf" href="{wiki}{in_url(title)}"/><base href="{wiki}"/>'
        f'<title>{escape(title)}</title></head><body lang="{language}" dir="ltr" class="'
        f'mw-content-ltr mw-body-content parsoid-body mediawiki mw-parser-output">{content}'
        "</body></html>"
    )


def add_results(world):
    texts = [text for text, metadata in SEARCHED.values() if metadata]
    found = [(f"/photos/{index}.jpg", text) for index, text in enumerate(texts)]
    found += [("/private/cat.jpg", TABBY), ("/photos/noai.jpg", TABBY)]
    for path, text in [*found, ("/photos/mature.jpg", TABBY)]:
        page, mature = f"https://example.org/{number(path)}", "mature" in path
        world.openverse.append({
            "id": f"00000000-0000-4000-8000-{number(path):012}", "title": text, "url": path,
            "thumbnail": path, "foreign_landing_url": page, "creator": "Example Studio",
            "license": "by", "license_version": "2.0", "provider": "flickr", "source": "flickr",
            "license_url": "https://creativecommons.org/licenses/by/2.0/", "tags": [],
            "mature": mature, "width": None, "height": None, "filetype": None,
        })  # fmt: skip
        world.searxng.append({
            "template": "images.html", "url": page, "img_src": path, "thumbnail_src": path,
            "title": text, "content": f"\ue000{text}\ue001", "resolution": "640×480",
            "img_format": None, "engine": "bing images", "engines": ["bing images"],
            "score": 1.0, "category": "images", "publishedDate": None,
        })  # fmt: skip
