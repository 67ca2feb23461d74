"""From a page's HTML to an article."""

import re

from aspectkg.articles import DISAMBIGUATION, Article, Section, TextLink
from aspectkg.names import first_spellings, fold
from aspectkg_crawler.wiki.aliases import bold_names, stated_redirects
from aspectkg_crawler.wiki.document import load_document
from aspectkg_crawler.wiki.identity import read_identity
from aspectkg_crawler.wiki.outline import aspects
from aspectkg_crawler.wiki.pictures import PictureReader
from aspectkg_crawler.wiki.refusals import (
    NotAnArticleError,
    article_body,
    check_title,
    is_disambiguation,
)
from aspectkg_crawler.wiki.text import assemble
from aspectkg_crawler.wiki.titles import link_target
from aspectkg_crawler.wiki.walk import Draft, read_drafts

_MAIN_ARTICLE = re.compile(
    r"\W*(Main article|Hauptartikel|Articles? détaillé|Art[ií]\w+ principa|Ver artigos? principa"
    r"|Основн\w+ стат|主条目|主條目)"
)


def parse_page(
    html: str, *, title: str = "", site: str = "", language: str = "", fallback_title: str = ""
) -> Article:
    """Raises `NotAnArticleError` for any other page, and `TooLargeError` for endless nesting.

    `title`, `site` and `language` win over what the page says. `fallback_title` is used only if
    the page names no title.
    """
    document = load_document(html)
    body = article_body(document)
    identity = read_identity(document, body, title, site, language, fallback_title)
    check_title(identity.title, document)

    drafts = read_drafts(body)
    pictures = PictureReader(identity.article_path)
    for draft in drafts:
        draft.placements = pictures.placements(draft.images)
    sections = [
        _section(path, draft, identity.site) for path, draft in aspects(drafts, identity.language)
    ]
    if not any(section.text or section.images or section.path for section in sections):
        raise NotAnArticleError(f"The page '{identity.title}' has no text or pictures.")

    redirects = [identity.redirected_from, *stated_redirects(drafts[0])]
    return Article(
        site=identity.site,
        language=identity.language,
        title=identity.title,
        entity_id=identity.entity_id,
        url=identity.url,
        revision=identity.revision,
        modified=identity.modified,
        aliases=other_names(bold_names(drafts[0]), identity.title),
        redirects=other_names(redirects, identity.title),
        types=[DISAMBIGUATION] if is_disambiguation(identity.title, document) else [],
        sections=sections,
    )


def _section(path: list[str], draft: Draft, site: str) -> Section:
    text, spans = assemble(draft.parts)
    links = []
    for (href, tooltip), (start, end) in zip(draft.links, spans, strict=True):
        if start < end and (found := link_target(href, tooltip, site)):
            links.append(TextLink(target=found[0], fragment=found[1], start=start, end=end))
    return Section(
        path=path,
        anchors=draft.anchors,
        text=text,
        links=links,
        main_articles=_main_articles(draft, site),
        images=draft.placements,
    )


def _main_articles(draft: Draft, site: str) -> list[str]:
    targets = (
        link_target(link.attributes.get("href") or "", link.attributes.get("title") or "", site)
        for hatnote in draft.hatnotes
        if _MAIN_ARTICLE.match(hatnote.text())
        for link in hatnote.css("a")
    )
    return [target[0] for target in targets if target and not target[1]]


def other_names(names: list[str], title: str) -> list[str]:
    return [name for name in first_spellings(names) if fold(name) != fold(title)]
