"""What a saved page's article remembers of its source, so that no build parses that again.

Its ledger holds the source's digest, which is also an id of its entity, and the abridged article.
"""

from sqlalchemy import Connection, bindparam, select

from aspectkg.articles import Article
from aspectkg_kg.database import AnyRow
from aspectkg_kg.schema import articles, names

_CANDIDATES = (
    select(*articles.c["ledger", "fingerprint"])
    .join(names, names.c.entity_id == articles.c.entity_id)
    .where(names.c.key == bindparam("digest"))
    # A page that is in its entity only by its title leaves it when that is renamed.
    .where((articles.c.stated_id != "") | (articles.c.entity_id == articles.c.page_id))
)


def ledger(article: Article, known: set[str]) -> list[str]:
    """A page with a picture that was refused gets no receipt: another build may take that."""
    if article.source_digest and known.issuperset(article.image_ids()):
        return [article.source_digest, article.abridged().model_dump_json(exclude_defaults=True)]
    return article.ledger


def is_from(stored: AnyRow, source_digest: str) -> bool:
    """An article that has lost an image has no fingerprint."""
    return bool(stored.fingerprint) and stored.ledger[:1] == [source_digest]


def parsed_from(connection: Connection, source_digest: str) -> Article | None:
    for stored in connection.execute(_CANDIDATES, {"digest": source_digest}).all():
        if is_from(stored, source_digest):
            return Article.model_validate_json(stored.ledger[1])
    return None
