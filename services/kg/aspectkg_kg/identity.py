"""Which entity an article belongs to, and which of two versions is the later."""

import re

from sqlalchemy import Connection, bindparam, select

from aspectkg.articles import COLLECTION_PART, DISAMBIGUATION, RECORDS_SITE, Article
from aspectkg.jobs import JobItem
from aspectkg.names import aspect_id, fold
from aspectkg_kg import entities, images, schema
from aspectkg_kg.database import AnyRow
from aspectkg_kg.schema import articles, decisions, links, names, ratings, sections

MAX_KEY_BYTES = 1200
_WIKIDATA_ID = re.compile(r"Q\d+")
_HOLDERS = select(articles.c.entity_id).where(articles.c.page_id == bindparam("page"))
_OWN_HOLDERS = _HOLDERS.where(articles.c.part == bindparam("part"), articles.c.stated_id == "")
_TITLED = select(articles).where(
    articles.c.entity_id.in_(
        select(names.c.entity_id).where(names.c.key == bindparam("key"), names.c.kind == "title")
    )
)


def records_id(title: str) -> str:
    return f"{RECORDS_SITE}:{fold(title).replace(' ', '_')}"


def page_id(article: Article) -> str:
    """The id of an entity that has no other. A wiki's titles differ by case; a user's don't."""
    if article.site == RECORDS_SITE:
        return records_id(article.title)
    return wiki_page_id(article.site, article.title)


def wiki_page_id(site: str, title: str) -> str:
    return f"{site}:{title.replace(' ', '_')}"


def entity_of(connection: Connection, article: Article) -> str:
    if article.entity_id:
        return article.entity_id
    place = {"page": page_id(article), "part": article.part}
    if article.site != RECORDS_SITE:
        holders = set(connection.scalars(_HOLDERS, place))
    else:
        holders = set(connection.scalars(_OWN_HOLDERS, place)) or _namesakes(connection, article)
    return str(holders.pop()) if len(holders) == 1 else page_id(article)


def _namesakes(connection: Connection, record: Article) -> set[str]:
    """Entities with a record's title. In its own file, a namesake with an id is another thing."""
    rows = connection.execute(_TITLED, {"key": fold(record.title)}).all()
    apart = {
        row.entity_id
        for row in rows
        if (row.part == record.part and row.stated_id) or DISAMBIGUATION in row.types
    }
    return {row.entity_id for row in rows} - apart


def has_short_key(article: Article) -> bool:
    key = (article.entity_id or page_id(article)) + article.site + article.language
    return len(key.encode()) <= MAX_KEY_BYTES


def refusal(connection: Connection, article: Article) -> JobItem | None:
    """Why an article can't be stored. The limits are PostgreSQL's, and hold for every graph."""
    if has_short_key(article):
        return _clash(connection, article)
    return JobItem(
        kind="article",
        item=article.title[:200],
        status="problem",
        reason="too_large",
        message=f"Its id or, without one, its title is longer than {MAX_KEY_BYTES:,} bytes.",
    )


def _clash(connection: Connection, article: Article) -> JobItem | None:
    """Two files that both number their records from 1 must not have their entities mixed."""
    if not article.part or not article.entity_id or _WIKIDATA_ID.fullmatch(article.entity_id):
        return None
    rows = entities.articles_of(connection, article.entity_id)
    ours = {fold(name) for name in (article.title, *article.aliases)}
    if not rows or any(
        row.part == article.part or ours & {fold(name) for name in (row.title, *row.aliases)}
        for row in rows
    ):
        return None
    return JobItem(
        kind="article",
        item=article.title,
        status="problem",
        reason="duplicate",
        message=f"Its id {article.entity_id!r} belongs to {rows[0].title!r}, from another file. "
        "Give it another id or, if they are one entity, that name as an alias.",
    )


def stored_version(connection: Connection, entity_id: str, like: Article | AnyRow) -> AnyRow | None:
    for row in entities.articles_of(connection, entity_id):
        # A corrected language makes no second record.
        in_its_language = row.language == like.language or like.part.startswith(COLLECTION_PART)
        if (row.site, row.part) == (like.site, like.part) and in_its_language:
            return row
    return None


def compare(new: Article | AnyRow, old: AnyRow) -> int:
    """Positive if `new` is the later version. A known version beats an unknown one."""
    if new.live != old.live:
        # A saved copy has no licences or searched pictures, and a refresh gets the newer text.
        return 1 if new.live else -1
    for field in ("revision", "modified"):
        ours, theirs = getattr(new, field), getattr(old, field)
        if ours and theirs:
            return int(ours > theirs) - int(ours < theirs)
    for field in ("revision", "modified"):
        if known := bool(getattr(new, field)) - bool(getattr(old, field)):
            return known
    return 0


def delete(connection: Connection, stored: AnyRow) -> None:
    query = select(links.c.image_id).where(links.c.article_id == stored.id)
    images.release(connection, set(connection.scalars(query)))
    connection.execute(articles.delete().where(articles.c.id == stored.id))


def absorb_records(connection: Connection, article: Article, entity_id: str) -> None:
    """Records that have only a name join a new article of that name, as they would an older."""
    old_id = records_id(article.title)
    if old_id == entity_id or DISAMBIGUATION in article.types:
        return
    if all(row.part != article.part for row in entities.articles_of(connection, old_id)):
        absorb(connection, old_id, entity_id)


def _move_ratings(connection: Connection, old_id: str, new_id: str, path: list[str]) -> None:
    """They hold what was corrected and undone. Any that the new entity has already stay."""
    place = {"entity_id": new_id, "aspect_id": aspect_id(new_id, path)}
    taken = select(ratings.c.image_id).filter_by(**place)
    moving = ratings.update().filter_by(entity_id=old_id, aspect_id=aspect_id(old_id, path))
    connection.execute(moving.where(ratings.c.image_id.not_in(taken.correlate(None))).values(place))


def absorb(connection: Connection, old_id: str, new_id: str) -> None:
    """Moves an entity known only by site and title to the id that has now been learned."""
    moving = entities.articles_of(connection, old_id)
    if not moving:
        return
    for row in moving:
        if rival := stored_version(connection, new_id, row):
            delete(connection, rival if compare(row, rival) > 0 else row)
        connection.execute(articles.update().where(articles.c.id == row.id), {"entity_id": new_id})
        own = sections.c.article_id == row.id
        paths = connection.execute(select(sections.c.position, sections.c.path).where(own)).all()
        for position, path in paths:
            _move_ratings(connection, old_id, new_id, path)
            connection.execute(
                sections.update().where(own, sections.c.position == position),
                {"aspect_id": aspect_id(new_id, path)},
            )
    for row in connection.execute(select(decisions).where(decisions.c.entity_id == old_id)).all():
        moved = {**row._asdict(), "entity_id": new_id, "aspect_id": aspect_id(new_id, row.path)}
        images.replace_decision(connection, new_id, row.path, row.image_id, moved)
    titles = [title for _, title in entities.redirects(connection, [old_id])]
    entities.add_redirects(connection, [(new_id, title) for title in titles])
    connection.execute(schema.entities.delete().where(schema.entities.c.id == old_id))
    entities.refresh(connection, new_id)
    images.add_chores(connection, "retag", images.of_entity(connection, new_id))
