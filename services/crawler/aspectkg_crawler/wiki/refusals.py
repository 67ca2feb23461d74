"""Tells articles from the other pages that a mirror or an archive holds."""

import re

from selectolax.lexbor import LexborNode

from aspectkg.errors import InvalidInputError
from aspectkg_crawler.wiki.document import Document
from aspectkg_crawler.wiki.titles import namespace_of, title_in

_REFRESH = re.compile(r"\s*0*[0-5]?\s*;\s*url\s*=\s*(.+)", re.IGNORECASE)
_WIKI_MARKUP = "section[data-mw-section-id], .mw-headline, .mw-heading, #firstHeading"
# Each selector is tried only on pages that hold its word, which is much the quicker test.
_REDIRECT_LINKS = {
    "PageProp/redirect": 'link[rel="mw:PageProp/redirect"]',
    "redirectText": ".redirectText a",
}
_MISSING = {"noarticletext": ".noarticletext, #noarticletext"}
_DISAMBIGUATION = {
    "PageProp/disambiguation": 'meta[property="mw:PageProp/disambiguation"]',
    "disambigbox": "#disambigbox",
    "dmbox-disambig": ".dmbox-disambig:not(#setindexbox)",
    'id="disambig"': "#disambig",
    "Vorlage_Begriffskl": '[id^="Vorlage_Begriffskl"]:not([id$="hinweis"])',
    'id="homonymie"': "#homonymie",
    "avviso-disambigua": ".avviso-disambigua",
}
_DISAMBIGUATION_TITLE = re.compile(
    r"\((disambiguation|Begriffsklärung|homonymie|desambiguación|desambiguação|disambigua"
    r"|doorverwijspagina|ujednoznacznienie|значения|значення|曖昧さ回避|消歧义|消歧義|동음이의|توضيح)\)$"
)


class NotAnArticleError(InvalidInputError):
    """The page is something else. For a redirect, `redirect_to` is the title that it leads to."""

    def __init__(self, message: str, *, redirect_to: str = "") -> None:
        super().__init__(message)
        self.redirect_to = redirect_to


def article_body(document: Document) -> LexborNode:
    """The element that holds the article's text."""
    if not document.html.strip("\ufeff \t\r\n"):
        raise NotAnArticleError("The page is empty.")
    body = _content(document)
    if target := _redirect_target(document, is_stub=body is None):
        raise NotAnArticleError(f"The page is a redirect to '{target}'.", redirect_to=target)
    if body is None:
        raise NotAnArticleError("The page is not a wiki article: it has no MediaWiki content.")
    namespace = _namespace_number(document)
    if namespace not in ("", "0"):
        name = document.settings.get("wgCanonicalNamespace") or namespace
        raise NotAnArticleError(f"The page is in the {name} namespace, so it is not an article.")
    if (action := document.settings.get("wgAction", "view")) != "view":
        raise NotAnArticleError(f"The page is an article's '{action}' view, not its text.")
    if "wgIsMainPage" in document.settings:
        raise NotAnArticleError("The page is the wiki's main page, not an article.")
    if _find(document, _MISSING):
        raise NotAnArticleError("The page says that the wiki has no article with this name.")
    return body


def check_title(title: str, document: Document) -> None:
    if not title:
        raise NotAnArticleError("The page names no title.")
    # An archive calls every page's namespace 0 in its body's class, so only a setting is trusted.
    if (name := namespace_of(title)) and _stated_namespace(document) != "0":
        raise NotAnArticleError(f"'{title}' is in the {name} namespace, so it is not an article.")


def is_disambiguation(title: str, document: Document) -> bool:
    return bool(_DISAMBIGUATION_TITLE.search(title) or _find(document, _DISAMBIGUATION))


def _content(document: Document) -> LexborNode | None:
    tree = document.tree
    if tree.body is None or "article-list-home" in _body_classes(document):
        return None
    if "parsoid-body" in _body_classes(document):
        return tree.body
    if content := tree.css_first("#mw-content-text"):
        return content
    # Someone's own page around the article may also show an extract of it.
    if outputs := tree.css(".mw-parser-output")[:10]:
        return max(outputs, key=lambda output: len(output.text()))
    if tree.css_first(_WIKI_MARKUP) or "wgPageName" in document.settings:
        return tree.css_first("#bodyContent") or tree.body
    return None


def _redirect_target(document: Document, is_stub: bool) -> str:
    if link := _find(document, _REDIRECT_LINKS):
        return title_in(link.attributes.get("href") or "", link.attributes.get("title") or "")
    if is_stub:
        refresh = _REFRESH.match(document.attribute('meta[http-equiv="refresh" i]', "content"))
        # HTTrack's index of a mirror also refreshes, to the mirror's first page.
        if refresh and "Local index - HTTrack" not in document.html:
            href = refresh[1].strip()
            return title_in(href[1:].removesuffix(href[0]) if href[:1] in ("'", '"') else href)
    return ""


def _stated_namespace(document: Document) -> str:
    return document.settings.get("wgNamespaceNumber") or document.head_attribute(
        'meta[property="mw:pageNamespace"]', "content"
    )


def _namespace_number(document: Document) -> str:
    from_class = re.search(r"\bns-(-?\d+)", _body_classes(document))
    return _stated_namespace(document) or (from_class[1] if from_class else "")


def _body_classes(document: Document) -> str:
    return (document.tree.body and document.tree.body.attributes.get("class")) or ""


def _find(document: Document, selectors: dict[str, str]) -> LexborNode | None:
    for word, selector in selectors.items():
        if word in document.html and (node := document.tree.css_first(selector)):
            return node
    return None
