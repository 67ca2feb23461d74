"""The other names that an article's lead gives its subject."""

import re

from aspectkg_crawler.wiki.walk import Draft, plain_text

_MAX_NAME = 100
_MAX_NAMES = 30
_REDIRECT_NOTE = re.compile(r"redirects? here|重定向至此|はこの項目へ転送|leitet hierher")
_QUOTED = re.compile(r'["“„「]([^"“”„「」]{1,100})["”“」]')


def bold_names(lead: Draft) -> list[str]:
    """By Wikipedia's convention, the first paragraph sets each name of the subject in bold."""
    for paragraph in lead.paragraphs:
        if text := plain_text(paragraph):
            names = (plain_text(bold).strip(' ,;:"“”') for bold in paragraph.css("b")[:_MAX_NAMES])
            return [name for name in names if _is_name(name, text)]
    return []


def stated_redirects(lead: Draft) -> list[str]:
    """From hatnotes such as: "USA" redirects here."""
    names = []
    for hatnote in lead.hatnotes:
        text = plain_text(hatnote)
        if note := _REDIRECT_NOTE.search(text):
            names += _QUOTED.findall(text[: note.start()].rpartition('". ')[2])
    return names


def _is_name(name: str, paragraph: str) -> bool:
    if not 1 < len(name) <= _MAX_NAME or name not in paragraph:
        return False
    # Bold also picks out stressed syllables, and an acronym's letters as in "RAdio Detection".
    whole_words = rf"(?<![A-Za-z-]){re.escape(name)}(?![A-Za-z]|-[a-z])"
    return any(map(str.isalpha, name)) and bool(re.search(whole_words, paragraph))
