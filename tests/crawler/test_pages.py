"""Parsing pages written for these tests, in each of Wikipedia's markups."""

from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aspectkg.errors import InvalidInputError, TooLargeError
from aspectkg.names import fold
from aspectkg_crawler.wiki import NotAnArticleError, parse_page

UPLOADS = "//upload.wikimedia.org/wikipedia/commons/thumb/a/ab"
REFERENCE_LIST = '<div class="reflist"><ol class="references"><li>A book.</li></ol></div>'
FOOTNOTE = '<sup class="reference"><a href="#cite_note-1">[1]</a></sup>'
PROSE = "<p>" + "It rises from springs high in the hills and is fed by melting snow. " * 4 + "</p>"
BOOKS = "<ul><li>A. Author: Rivers. Leiden 1990.</li><li>B. Author: Deltas. Paris 2001.</li></ul>"
OUTSIDE_LINKS = '<ul><li><a class="external" href="https://example.org">A site</a></li></ul>'


def page(body, head="", language="en"):
    return (
        f'<html lang="{language}"><head>{head}</head><body><h1 id="firstHeading">Mill River</h1>'
        f'<div id="mw-content-text">{body}</div></body></html>'
    )


def script(settings):
    return f"<script>RLCONF={{{settings}}};</script>"


def image(name, width=220, height=150):
    return (
        f'<a href="/wiki/File:{name}" class="mw-file-description">'
        f'<img src="{UPLOADS}/{name}/{width}px-{name}" width="{width}" height="{height}"></a>'
    )


def paths(body, language="en"):
    return [section.path for section in parse_page(page(body, language=language)).sections[1:]]


def text_of(body):
    return parse_page(page(body)).sections[0].text


def captions(body):
    return [(p.file, p.caption) for p in parse_page(page("<p>A.</p>" + body)).placements()]


EDIT = '<span class="mw-editsection">[<a href="/w/index.php?action=edit">edit</a>]</span>'
MARKUPS = {
    "read view 2016, mirrored": (
        '<h{n}><span class="mw-headline" id="{id}">{id}</span>' + EDIT + "</h{n}>",
        '<a href="Caf%c3%a9_Mill4f2a.html#The_wheel" title="Café Mill">the mill</a>',
        '<div class="thumb"><div class="thumbinner"><a href="File_Old_weir.html" class="image">'
        f'<img src="../..{UPLOADS[1:]}/Old_weir.svg/220px-Old_weir.svg.png" width="220"></a>'
        '<div class="thumbcaption"><div class="magnify"></div>The weir</div></div></div>',
    ),
    "read view 2025": (
        '<div class="mw-heading"><h{n} id="{id}">{id}</h{n}>' + EDIT + "</div>",
        '<a href="/wiki/Caf%C3%A9_Mill#The_wheel">the mill</a>',
        f"<figure>{image('Old_weir.svg')}<figcaption>The weir{FOOTNOTE}</figcaption></figure>",
    ),
    "Parsoid": (
        '<section><h{n} id="{id}">{id}</h{n}>',
        '<a rel="mw:WikiLink" href="./Café_Mill#The_wheel">the mill</a>',
        '<figure><span><img resource="./Datei:Old_weir.svg" src="//x/y.png" width="220"></span>'
        "<figcaption>The weir</figcaption></figure>",
    ),
    "mobile": (
        '<h{n} class="section-heading"><span class="mw-headline" id="{id}">{id}</span></h{n}>',
        '<a href="https://en.m.wikipedia.org/wiki/Caf%C3%A9_Mill#The_wheel">the mill</a>',
        '<figure><a href="/wiki/File:Old_weir.svg" class="image"><noscript><img src="w.png">'
        '</noscript><span class="lazy-image-placeholder" data-src="w.png" data-width="220">&nbsp;'
        "</span></a><figcaption>The weir</figcaption></figure>",
    ),
    "Kiwix": (
        '<details><summary class="section-heading"><h{n} id="{id}">{id}</h{n}></summary>',
        '<a href="../A/Caf%C3%A9_Mill#The_wheel">the mill</a>',
        '<div class="thumb"><div class="thumbinner"><img src="../I/Old_weir.svg.png.webp" '
        'width="220"><div class="thumbcaption">The weir</div></div></div>',
    ),
}


@pytest.mark.parametrize("markup", MARKUPS)
def test_every_markup_gives_the_same_article(markup):
    heading, link, figure = MARKUPS[markup]
    body = (
        f"<p>A river.{FOOTNOTE}</p>{heading.format(n=2, id='Course')}<p>It is short.</p>"
        f"{heading.format(n=3, id='Weirs')}{figure}<p>One feeds  {link}.</p>"
        f"{heading.format(n=2, id='References')}{REFERENCE_LIST}"
    )
    article = parse_page(page(body))
    assert [(s.path, s.anchors, s.text) for s in article.sections] == [
        ([], [], "A river."),
        (["Course"], ["Course"], "It is short."),
        (["Course", "Weirs"], ["Weirs"], "One feeds the mill."),
    ]
    (link,) = article.sections[2].links
    assert (link.target, link.fragment, link.start, link.end) == ("Café Mill", "The_wheel", 10, 18)
    (picture,) = article.sections[2].images
    assert (picture.file, picture.caption) == ("Old weir.svg", "The weir")
    assert picture.source_url == "https://en.wikipedia.org/wiki/File:Old_weir.svg"


def test_a_read_view_states_its_identity():
    head = script(
        '"wgPageName":"AC/DC_\\u0026_me","wgRevisionId":12,"wgWikibaseItemId":"Q5",'
        '"wgRedirectedFrom":"Old_name","wgPageContentLanguage":"de"'
    )
    head += '<script type="application/ld+json">{"dateModified":"2024-05-06T07:08:09Z"}</script>'
    lead = (
        '<div class="hatnote">"Millbrook" redirects here. For the town, see "Elsewhere".</div>'
        "<p><b>AC/DC &amp; me</b>, or <b>the Race</b> (<b>RA</b>pid <b>C</b>hannel), flows.</p>"
        "<p><b>Not a name</b></p>"
    )
    article = parse_page(page(lead, head))
    assert (article.title, article.entity_id, article.revision) == ("AC/DC & me", "Q5", 12)
    assert article.url == "https://de.wikipedia.org/wiki/AC/DC_%26_me"
    assert article.modified == datetime(2024, 5, 6, 7, 8, 9, tzinfo=UTC)
    assert (article.aliases, article.redirects) == (["the Race"], ["Old name", "Millbrook"])


@pytest.mark.parametrize(
    ("clue", "site", "language"),
    [
        ("", "en.wikipedia.org", "en"),
        ('<link rel="canonical" href="https://fr.wikipedia.org/wiki/X">', "fr.wikipedia.org", "fr"),
        ('<base href="//simple.wikipedia.org/wiki/">', "simple.wikipedia.org", "en"),
        (script('"wgServerName":"wiki.example.org"'), "wiki.example.org", "en"),
        ("<!-- Mirrored from it.wikipedia.org/wiki/X by HTTrack -->", "it.wikipedia.org", "it"),
        (
            "<!-- saved from url=(0033)https://ja.m.wikipedia.org/wiki/X -->",
            "ja.wikipedia.org",
            "ja",
        ),
    ],
)
def test_the_site_is_inferred(clue, site, language):
    article = parse_page(page("<p>A.</p>", clue, language=""))
    assert (article.site, article.language) == (site, language)


def test_the_container_wins_and_the_file_name_comes_last():
    told = parse_page(page("<p>A.</p>"), title="Other_name", site="wiki.example", language="nl")
    assert (told.title, told.site, told.language) == ("Other name", "wiki.example", "nl")
    assert parse_page(page("<p>A.</p>"), fallback_title="index").title == "Mill River"
    fragment = '<div class="mw-parser-output" lang="zh-Hans"><p>A.</p></div>'
    bare = parse_page(fragment, fallback_title="猫")
    assert (bare.title, bare.site) == ("猫", "zh.wikipedia.org")


def test_a_kiwix_footer_gives_the_revision_and_no_text():
    link = '<a href="https://fr.wikipedia.org/wiki/?title=Moulin&amp;oldid=77">Wikipedia</a>'
    for footer in (
        f"<!--htdig_noindex--><div>{link}</div>",
        f'<div class="zim-footer">{link}</div>',
    ):
        article = parse_page(page(f"<p>A.</p><div>{footer}</div>"))
        assert (article.title, article.site, article.revision) == ("Moulin", "fr.wikipedia.org", 77)
        assert article.sections[0].text == "A."


def test_furniture_gives_neither_text_nor_pictures():
    furniture = [
        "<style>.a{color:red}</style>",
        '<div role="note">For other uses</div>',
        f'<table class="ambox"><tr><td>{image("Broom.svg")}Needs work</td></tr></table>',
        f'<div class="navbox">{image("Map.png")}Rivers</div>',
        f'<table class="sidebar"><tr><td>{image("Series.png")}Part of a series</td></tr></table>',
        '<div id="toc"><h2>Contents</h2></div>',
        '<span id="coordinates">51°N</span>',
        '<span style="display: none">sort key</span>',
        f'<span class="flagicon">{image("Flag.svg", 23, 15)}</span>',
        image("Ribbon.svg", 106, 30) + image("Tick.svg", 20, 20),
        '<figure><audio src="a.ogg"></audio><figcaption>Listen</figcaption></figure>',
    ]
    (lead,) = parse_page(page("<p>A river.</p>" + "".join(furniture))).sections
    assert (lead.text, lead.images) == ("A river.", [])


def test_tables_lists_and_formulas_read_as_lines():
    table = (
        '<table class="wikitable"><tr><th>Year</th><th>Flow</th></tr>'
        "<tr><td>1990</td><td><p>10<sup>3</sup></p>dry</td></tr></table>"
    )
    formula = (
        '<span class="mwe-math-element"><span style="display: none;"><math><semantics><mrow>'
        "<mi>Q</mi><mo>=</mo><mfrac><mi>V</mi><mrow><mi>t</mi><mo>+</mo><mn>1</mn></mrow></mfrac>"
        '</mrow><annotation>\\frac</annotation></semantics></math></span><img alt="\\frac" '
        'src="f.svg" width="200" height="60"></span>'
    )
    (lead,) = parse_page(page(f"<p>So {formula}.</p><ul><li>a<li>b</ul>{table}")).sections
    assert lead.text == "So Q = V/(t+1).\na\nb\nYear | Flow\n1990 | 10³ dry"
    assert not lead.images


def test_a_pretty_printed_page_reads_like_the_original():
    indented = '<p>\n     A (\n     <a href="/wiki/Weir">\n      weir\n     </a>\n     ), too.</p>'
    assert text_of(indented) == "A (weir), too."


def test_only_links_to_articles_are_kept():
    hrefs = ["/wiki/Help:IPA", "/wiki/Kategorie:Fluss", "#Course", "https://example.org/wiki/A"]
    hrefs += ["/w/index.php?title=B&redlink=1", "/wiki/Re:Zero", "/wiki/Book:_A_Memoir"]
    links = "".join(f'<a href="{href}">x</a> ' for href in hrefs)
    cited = '<cite class="citation"><a href="/wiki/Publisher">y</a></cite>'
    found = parse_page(page(f"<p>{links}{cited}</p>")).sections[0].links
    assert [link.target for link in found] == ["Re:Zero", "Book: A Memoir"]


def test_an_infobox_gives_its_section_pictures_and_no_text():
    infobox = (
        '<table class="infobox"><tr><td>{}<div>In spring</div></td></tr>'
        "<tr><td>{}</td></tr><tr><th>Length</th><td>9 km</td></tr></table>"
    )
    first, second = (infobox.format(image(f"{n}.jpg"), image(f"{n}.png")) for n in "AB")
    lead, mouth = parse_page(page(f"{first}<p>A river.</p><h2>Mouth</h2>{second}")).sections
    assert [(p.file, p.caption) for p in lead.images] == [("A.jpg", "In spring"), ("A.png", "")]
    assert [p.file for p in mouth.images] == ["B.jpg", "B.png"]
    assert (lead.text, mouth.text) == ("A river.", "")


def test_each_picture_of_a_group_has_the_nearest_caption():
    gallery = (
        '<ul class="gallery"><li class="gallerycaption">Bridges</li><li class="gallerybox"><div>'
        f'<div class="thumb">{image("A.jpg")}</div><div class="gallerytext">Stone</div></div></li>'
        f'<li class="gallerybox"><div class="thumb">{image("B.jpg")}</div></li></ul>'
    )
    pair = (
        '<div class="thumb tmulti"><div class="thumbinner"><div class="trow"><div class="tsingle">'
        f'{image("C.jpg")}<div class="thumbcaption">Left</div></div><div class="tsingle">'
        f'{image("D.jpg")}</div></div><div class="trow"><div class="thumbcaption">Banks</div></div>'
        "</div></div>"
    )
    by_row = f"<table><tr><td>1</td><td>{image('E.jpg')}</td><td>Top lock</td></tr></table>"
    by_column = (
        f"<table><tr><td>{image('F.jpg')}</td><td>{image('G.jpg')}</td></tr>"
        "<tr><td>Pike</td><td>Perch</td></tr></table>"
    )
    found = [caption for _, caption in captions(gallery + pair + by_row + by_column)]
    assert found == ["Stone", "Bridges", "Left", "Banks", "Top lock", "Pike", "Perch"]


def test_repeated_headings_stay_distinct():
    body = "<h2>A/B</h2><h4>x</h4><h3>X</h3><h2>a/b</h2><h3>x</h3><h2>A/B (2)</h2>"
    assert paths(body) == [
        ["A/B"], ["A/B", "x"], ["A/B", "X (2)"], ["a/b (3)"], ["a/b (3)", "x"], ["A/B (2)"],
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("language", "appendix"),
    [
        ("en", "<h2>See also</h2><ul><li>Weir</li></ul><h3>Lists</h3><ul><li>Rivers</li></ul>"),
        ("en", f"<h2>Notes and references</h2>{BOOKS}"),
        ("en", f"<h2>Sources</h2><h3>Printed</h3>{BOOKS}"),
        ("en", f"<h3>Notes</h3>{REFERENCE_LIST}"),
        ("de", f"<h2>Literatur (Auswahl)</h2>{BOOKS}<h2>Weblinks</h2>{OUTSIDE_LINKS}"),
        ("ja", f"<h2>脚注</h2>{REFERENCE_LIST}<h2>関連項目</h2><ul><li>川</li></ul>"),
        ("sw", f"<h2>Tanbihi</h2>{REFERENCE_LIST}<h2>Viungo vya nje</h2>{OUTSIDE_LINKS}"),
    ],
)
def test_appendices_are_dropped(language, appendix):
    assert paths(f"<h2>Course</h2><p>Short.</p>{appendix}", language) == [["Course"]]


@pytest.mark.parametrize(
    ("content", "path"),
    [
        (f"<h2>Sources</h2>{PROSE}", ["Sources"]),
        (f"<h2>Sources</h2><ul><li>Oranges{FOOTNOTE}</li></ul>", ["Sources"]),
        ("<h2>Sources</h2><ul><li>Oranges</li></ul><h2>Uses</h2>", ["Sources"]),
        (f"<h2>Notes</h2><figure>{image('Five_pounds.jpg')}</figure>", ["Notes"]),
        (f"<h2>Kultur</h2><h3>Literatur</h3>{BOOKS}", ["Kultur", "Literatur"]),
        (f"<h2>Syntax</h2><h3>References</h3>{PROSE}", ["Syntax", "References"]),
        (f"<h2>Works</h2>{OUTSIDE_LINKS}", ["Works"]),
    ],
)
def test_content_with_an_appendix_name_is_kept(content, path):
    found = paths(f"{content}<h2>References</h2>{REFERENCE_LIST}")
    assert path in found
    assert ["References"] not in found


@pytest.mark.parametrize(
    ("html", "cause", "target"),
    [
        (" \n", "empty", ""),
        ("<html><body><h1>My holiday</h1><p>Sun.</p></body></html>", "not a wiki article", ""),
        (
            '<META HTTP-EQUIV="Refresh" CONTENT="0; URL=Caf%c3%a9_Mill.html">',
            "redirect",
            "Café Mill",
        ),
        (
            """<meta http-equiv="refresh" content="0;URL='./Jo's_Mill#A'">""",
            "redirect",
            "Jo's Mill",
        ),
        ('<link rel="mw:PageProp/redirect" href="./Mill_River">', "redirect", "Mill River"),
        (page('<ul class="redirectText"><li><a href="/wiki/A_b">A b</a></ul>'), "redirect", "A b"),
        (
            "<title>Local index - HTTrack Website Copier</title>"
            '<meta http-equiv="refresh" content="0; URL=en.wikipedia.org/wiki/A.html">',
            "not a wiki article",
            "",
        ),
        (page("A", script('"wgNamespaceNumber":6,"wgCanonicalNamespace":"File"')), "File name", ""),
        (page("A", script('"wgPageName":"Talk:Weir"')), "Talk namespace", ""),
        (page("A", script('"wgAction":"history"')), "history", ""),
        (page("A", script('"wgIsMainPage":!0')), "main page", ""),
        (page('<div class="noarticletext">None</div>'), "no article", ""),
        (page(""), "no text", ""),
    ],
)
def test_other_pages_are_refused_with_the_cause(html, cause, target):
    with pytest.raises(NotAnArticleError, match=cause) as refusal:
        parse_page(html)
    assert refusal.value.redirect_to == target


@pytest.mark.parametrize("opening", ["<div>", "<ul><li>", "<B>", "<div></span>"])
def test_endless_nesting_is_refused(opening):
    with pytest.raises(TooLargeError, match="2,000 deep"):
        parse_page(page(opening * 100_000))


def test_deep_and_repetitive_pages_are_read():
    assert text_of("<div>" * 1900 + "deep") == "deep"
    assert text_of("<math>" + "<mrow>" * 1900 + "<mi>x</mi>") == "x"
    assert text_of("<p>a<br>" * 6000) == "\n".join("a" * 6000)
    assert paths("<h2>Same</h2><p>a</p>" * 5000)[-1] == ["Same (5000)"]


PIECES = [
    *(piece for markup in MARKUPS.values() for piece in markup[1:]),
    *(
        "<h2>A</h2>",
        "<h3>a</h3>",
        "<h1>",
        "<h2>",
        "</h2>",
        "<p>",
        "<li>",
        "<br>",
        "<math>",
        "<sup>",
    ),
    *("<table><tr><td>", "<td>", "</table>", '<a href="/wiki/B">', "</a>", '<div class="infobox">'),
    *("</div>", " ", "\n    ", "\xa0", "\u200b", "(", ")", ",", "word", "\ud802", "\0", "<pre>"),
]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=30), st.integers(0, 60))
def test_any_jumble_gives_a_sound_article_or_a_clear_error(pieces, cut):
    html = page("".join(pieces))
    try:
        article = parse_page(html[: len(html) - cut])
    except InvalidInputError:
        return
    article.model_dump_json()
    folded = [tuple(map(fold, section.path)) for section in article.sections]
    assert len(set(folded)) == len(folded)
    for position, section in enumerate(article.sections):
        assert position == 0 or folded[position][:-1] in folded[:position]
        lines = section.text.splitlines()
        assert all(line and line == " ".join(line.split()) for line in lines)
        for link in section.links:
            shown = section.text[link.start : link.end]
            assert shown == shown.strip() != ""
            assert link.target == "B" or shown == "the mill"


def test_a_disambiguation_page_says_so_in_its_type():
    article = parse_page(page('<p>A may be:</p><div id="disambigbox"></div>'))
    assert article.types == ["disambiguation page"]


def test_a_section_names_its_main_article():
    notes = "".join(
        f'<div class="hatnote">{kind}: <a href="/wiki/{title}">{title}</a></div>'
        for kind, title in [("Main article", "Water_wheel"), ("See also", "Turbine")]
    )
    article = parse_page(page(f"<p>A mill.</p><h2>Wheel</h2>{notes}<p>It turns.</p>"))
    assert article.sections[1].main_articles == ["Water wheel"]
