"""Stored articles, in the form in which they were harvested."""

from collections import defaultdict

import orjson
from sqlalchemy import ColumnElement, Connection, select

from aspectkg.articles import Article, Placement, Section, TextLink
from aspectkg.harvesting import WebRequest
from aspectkg.names import page_url
from aspectkg_kg import entities
from aspectkg_kg.schema import articles, links, sections


def _articles(connection: Connection, which: ColumnElement[bool]) -> dict[int, Article]:
    found = {
        row.id: Article.model_validate({**row._mapping, "entity_id": row.stated_id, "sections": []})
        for row in connection.execute(
            select(articles).where(which).order_by(*entities.ARTICLE_ORDER, articles.c.id)
        )
    }
    own = select(sections).where(sections.c.article_id.in_(found)).order_by(sections.c.position)
    for row in connection.execute(own):
        spans = [dict(zip(TextLink.model_fields, link, strict=True)) for link in row.links]
        found[row.article_id].sections.append(
            Section.model_validate({**row._mapping, "links": spans})
        )
    return found


def of_entity(connection: Connection, entity_id: str) -> list[Article]:
    return list(_articles(connection, articles.c.entity_id == entity_id).values())


def with_placements(connection: Connection, which: ColumnElement[bool]) -> Article | None:
    for article_id, article in _articles(connection, which).items():
        own = select(links).where(links.c.article_id == article_id).order_by(links.c.position)
        for row in connection.execute(own):
            placement = Placement.model_validate({**row._mapping, "location": ""})
            article.sections[row.section].images.append(placement)
        return article
    return None


def live_requests(connection: Connection) -> list[WebRequest]:
    pages: defaultdict[bytes, list[str]] = defaultdict(list)
    query = select(*articles.c["site", "title", "url", "choices"]).where(articles.c.live)
    for row in connection.execute(query.order_by(articles.c.page_id, articles.c.id)):
        url = page_url(row.site, row.title) if row.site.endswith(".wikipedia.org") else row.url
        pages[orjson.dumps(row.choices, option=orjson.OPT_SORT_KEYS)].append(url)
    return [WebRequest(entities=urls, **orjson.loads(key)) for key, urls in pages.items()]
