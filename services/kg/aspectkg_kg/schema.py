"""The tables. A change here needs a migration, and a new `FORMAT_VERSION`.

In PostgreSQL, text has the collation "C", and text of any length is in no B-tree.
"""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Dialect,
    Float,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    UniqueConstraint,
    false,
)

FORMAT_VERSION = 2

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_name)s",
        "ix": "ix_%(table_name)s_%(column_0_name)s",
    }
)


class UtcTime(TypeDecorator[datetime]):
    """SQLite keeps no time zone."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


# SQLite's integers all have 64 bits, and only one that is declared INTEGER counts by itself.
_COUNTER = BigInteger().with_variant(Integer(), "sqlite")


def _required(name: str, kind: Any = Text, **options: Any) -> Column[Any]:
    return Column(name, kind, nullable=False, **options)


def _owner(name: str, target: str, **options: Any) -> Column[Any]:
    return Column(name, ForeignKey(target, ondelete="CASCADE"), nullable=False, **options)


def _credit() -> list[Column[Any]]:
    texts = ("caption", "source_url", "author", "licence", "licence_url", "attribution", "date")
    return [*map(_required, texts), _required("restrictions", JSON)]


# Derived from the entity's articles whenever one changes.
entities = Table(
    "entities",
    metadata,
    _required("id", primary_key=True),
    _required("name"),
    _required("sort_key", index=True),
    _required("language"),
    _required("types", JSON),
    Column("revision", BigInteger),
    _required("version"),
    # The retrieval model that rated its images since its articles last changed.
    _required("rater", server_default=""),
)

# Kinds: id, title, alias and type follow the articles; redirects are collected and stay.
names = Table(
    "names",
    metadata,
    _owner("entity_id", "entities.id", primary_key=True),
    _required("kind", primary_key=True),
    _required("name", primary_key=True),
    _required("key", index=True),
)

articles = Table(
    "articles",
    metadata,
    _required("id", Integer, primary_key=True),
    _owner("entity_id", "entities.id"),
    _required("site"),
    _required("language"),
    _required("part"),
    _required("title"),
    _required("page_id", index=True),
    _required("stated_id"),
    _required("url"),
    Column("revision", BigInteger),
    Column("modified", UtcTime),
    _required("aliases", JSON),
    _required("types", JSON),
    _required("live", Boolean),
    _required("choices", JSON),
    _required("fingerprint"),
    _required("ledger", JSON),
    UniqueConstraint("entity_id", "site", "language", "part"),
    sqlite_autoincrement=True,
)

# One article's text for one aspect. The lead has the empty path.
sections = Table(
    "sections",
    metadata,
    _owner("article_id", "articles.id", primary_key=True),
    _required("position", Integer, primary_key=True),
    _required("aspect_id"),
    _required("path", JSON),
    _required("anchors", JSON),
    _required("main_articles", JSON),
    _required("text"),
    _required("links", JSON),
)

images = Table(
    "images",
    metadata,
    _required("id", primary_key=True),
    _required("media_type"),
    _required("width", Integer),
    _required("height", Integer),
)

links = Table(
    "links",
    metadata,
    _owner("article_id", "articles.id", primary_key=True),
    _required("section", Integer, primary_key=True),
    _required("position", Integer, primary_key=True),
    _owner("image_id", "images.id", index=True),
    _required("file"),
    _required("download", index=True),
    _required("origin"),
    _required("query"),
    _required("score", Float),
    _required("alt"),
    *_credit(),
)

# People's decisions. No build touches them, so they refer to no harvested row, and carry the
# credit of an accepted image in case its article drops it.
decisions = Table(
    "decisions",
    metadata,
    _owner("entity_id", "entities.id", primary_key=True),
    _required("aspect_id", primary_key=True),
    _required("image_id", primary_key=True, index=True),
    _required("path", JSON),
    _required("verdict"),
    _required("decided_at", UtcTime),
    *_credit(),
)

# What the retrieval model says of an image in an aspect. An action applies to searched links only.
ratings = Table(
    "ratings",
    metadata,
    _owner("entity_id", "entities.id", primary_key=True),
    _required("aspect_id", primary_key=True),
    _required("image_id", primary_key=True),
    _required("score", Float),
    _required("twin"),
    Column("action", Text),
    _required("target", JSON),
    _required("target_score", Float),
    _required("reason"),
)

# A row for each name that the image had on the web, and what it looked like.
takedowns = Table(
    "takedowns",
    metadata,
    _required("image_id", primary_key=True),
    _required("file", primary_key=True, index=True),
    Column("shape", Float),
    Column("pixels", LargeBinary),
)

categories = Table(
    "categories",
    metadata,
    _required("name", primary_key=True),
    _required("wordnet"),
    _required("wikidata"),
    # The sums of its tallies.
    _required("instances", Integer),
    _required("images", Integer),
)

# An image that a detector or an import has looked at, even if it found nothing.
examinations = Table(
    "examinations",
    metadata,
    _owner("image_id", "images.id", primary_key=True),
    _required("source"),
    _required("file_name"),
    _required("min_confidence", Float),
)

instances = Table(
    "instances",
    metadata,
    _required("id", primary_key=True),
    _owner("image_id", "examinations.image_id", index=True),
    _owner("category", "categories.name"),
    # The vectors that hold its crop, or empty.
    _required("collection"),
    _required("position", Integer),
    *(_required(name, Float) for name in ("confidence", "x", "y", "width", "height")),
    _required("crowd", Boolean),
    Column("mask", JSON(none_as_null=True)),
    Index(None, "category", "confidence", "id"),
)

# Derived from the instances: how many confident ones an image has, and the best confidence.
tallies = Table(
    "tallies",
    metadata,
    _required("category", primary_key=True),
    _owner("image_id", "examinations.image_id", primary_key=True),
    _required("number", Integer),
    _required("confidence", Float),
    Index(None, "image_id", "category"),
    Index(None, "category", "confidence", "image_id", "number"),
)

# The entities that are records of a curator's collection.
records = Table(
    "records",
    metadata,
    _owner("entity_id", "entities.id", primary_key=True),
    _required("collection"),
    _required("record_id"),
    Index(None, "collection", "entity_id"),
)

attributes = Table(
    "attributes",
    metadata,
    _owner("entity_id", "records.entity_id", primary_key=True),
    _required("property", primary_key=True),
    _required("key", primary_key=True),
    *map(_required, ("status", "value", "uri", "stated")),
    Column("confidence", Float),
    _required("evidence", JSON),
    _required("guessed", Boolean),
    Column("decided_at", UtcTime),
)

spaces = Table("spaces", metadata, _required("name", primary_key=True), _required("model"))

# Single values: the version of the names, and the keys of adopted models.
properties = Table("properties", metadata, _required("name", primary_key=True), _required("value"))

chores = Table(
    "chores",
    metadata,
    _required("ticket", _COUNTER, primary_key=True),
    _required("kind", index=True),
    _required("image_id"),
    sqlite_autoincrement=True,
)

jobs = Table(
    "jobs",
    metadata,
    _required("id", primary_key=True),
    _required("request", JSON),
    _required("status"),
    _required("created_at", UtcTime, index=True),
    Column("finished_at", UtcTime),
    _required("counts", JSON),
    Column("error", JSON(none_as_null=True)),
    Column("report", JSON(none_as_null=True)),
)

job_items = Table(
    "job_items",
    metadata,
    _required("id", _COUNTER, primary_key=True),
    _owner("job_id", "jobs.id"),
    _required("kind"),
    _required("item"),
    _required("status"),
    _required("reason"),
    _required("message"),
    Column("retry", JSON(none_as_null=True)),
    Column("article_id", Integer),
    # From an earlier attempt at the job, and not yet met again by this one.
    _required("carried", Boolean, server_default=false()),
    Index(None, "job_id", "article_id"),
)

# A cluster's unfinished work. With a token, `due_at` is when the worker's lease runs out.
tasks = Table(
    "tasks",
    metadata,
    _required("id", _COUNTER, primary_key=True),
    _required("kind"),
    _required("turn"),
    Column("job_id", ForeignKey("jobs.id", ondelete="CASCADE")),
    Column("embedding", JSON(none_as_null=True)),
    _required("request_id"),
    _required("token"),
    _required("attempts", Integer),
    _required("progress", BigInteger),
    Column("error", JSON(none_as_null=True)),
    _required("created_at", UtcTime),
    _required("due_at", UtcTime),
    sqlite_autoincrement=True,
)
