"""What an element is for, as its class or id tells it."""

import re
from enum import Enum, auto
from functools import lru_cache


class Role(Enum):
    CONTENT = auto()
    FURNITURE = auto()
    """Gives neither text nor pictures."""
    HATNOTE = auto()
    FOOTNOTE_MARK = auto()
    REFERENCE_LIST = auto()
    BOX = auto()
    """Gives pictures, but no running text."""
    FORMULA = auto()
    CITATION = auto()
    LAZY_IMAGE = auto()
    FOLDED = auto()
    """Content, even where a script hid it before the page was saved."""


# An element with several of these classes takes the first role.
_CLASSES = {
    Role.HATNOTE: "hatnote dablink rellink",
    Role.FOOTNOTE_MARK: "reference mw-ref",
    Role.REFERENCE_LIST: "reflist references mw-references-wrap references-small",
    Role.FURNITURE: """
        mw-editsection mw-editsection-like pcs-edit-section-link-container edit-page editsection
        mw-headline-number toc toclimit mw-jump mw-jump-link printfooter catlinks zim-footer
        mw-indicators subpages noprint metadata shortdescription mw-cite-backlink magnify error
        navbox navbox-styles vertical-navbox sidebar navbar navigation-not-searchable
        navigatiesjabloon erweiterte-navigationsleiste cdx-message mw-message-box warningbox
        navigation-only succession-box authority-control portal portalbox portal-bar sister-bar
        sistersitebox sisterproject side-box spoken-wikipedia ambox tmbox ombox dmbox mbox-small
        asbox stub boilerplate bandeau bandeau-container bandeau-portail homonymie avviso
        vedi-anche hauptartikel sieheauch BoxenVerschmelzen NavEnd noteTA editoronly Inline-Template
        flagicon sortkey datasortkey coordinates geo-nondefault geo-multi-punct geo-inline-hidden
        ext-phonos-attribution audiolinkinfo mw-tmh-play mw-tmh-duration medialist listen
        mw-collapsible-toggle NavToggle mw-kartographer-map mw-kartographer-container
        citation-comment cs1-maint cs1-hidden-error cs1-visible-error Z3988 mw-valign-text-top
        pcs-collapse-table-collapsed-container pcs-collapse-table-collapsed-bottom
    """,
    Role.BOX: "thumb thumbinner gallery tmulti locmap sinottico taxobox portable-infobox",
    Role.FORMULA: "mwe-math-element mwe-math-fallback-image-inline mwe-math-fallback-image-display",
    Role.CITATION: "citation ouvrage mw-magiclink-isbn",
    Role.LAZY_IMAGE: "lazy-image-placeholder pcs-lazy-load-placeholder",
    Role.FOLDED: "mw-collapsible-content NavContent collapsible-block pcs-collapse-table-content",
}
_ROLES = [(role, frozenset(names.split())) for role, names in _CLASSES.items()]
_INFOBOX = re.compile(r"(?:^|\s)infobox(?:$|[\s_]|-v\d)", re.IGNORECASE)

FURNITURE_IDS = frozenset(
    [
        "toc",
        "coordinates",
        "siteSub",
        "contentSub",
        "jump-to-nav",
        "catlinks",
        "normdaten",
        "Vorlage_Personendaten",
        "Vorlage_Dieser_Artikel",
        "Vorlage_Weiterleitungshinweis",
        "Vorlage_Lesenswert",
        "Vorlage_Exzellent",
        "pcs-edit-section-title-description",
        "pcs-edit-section-add-title-description",
    ]
)


def is_infobox(classes: str) -> bool:
    return bool(_INFOBOX.search(classes))


@lru_cache(maxsize=4096)
def role_of(classes: str) -> Role:
    names = classes.split()
    found = next((role for role, known in _ROLES if not known.isdisjoint(names)), Role.CONTENT)
    return Role.BOX if found is Role.CONTENT and is_infobox(classes) else found
