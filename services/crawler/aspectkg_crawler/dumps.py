"""An article from one line of a Wikimedia Enterprise HTML dump."""

from datetime import UTC, datetime
from typing import Any

from pydantic import AliasPath, BaseModel, Field, HttpUrl, ValidationError

from aspectkg.articles import Article
from aspectkg.errors import InvalidInputError
from aspectkg_crawler.problems import LeftOutError
from aspectkg_crawler.redirects import add_redirects
from aspectkg_crawler.wiki import parse_page


class _Redirect(BaseModel):
    name: str = ""


class _DumpLine(BaseModel):
    name: str
    html: str = Field(validation_alias=AliasPath("article_body", "html"))
    url: str = ""
    language: str = Field("", validation_alias=AliasPath("in_language", "identifier"))
    entity_id: str = Field("", validation_alias=AliasPath("main_entity", "identifier"))
    revision: int | None = Field(
        None, ge=0, lt=2**63, validation_alias=AliasPath("version", "identifier")
    )
    namespace: int = Field(0, validation_alias=AliasPath("namespace", "identifier"))
    date_modified: datetime | None = None
    redirects: list[_Redirect] | None = None


def is_dump_line(line: dict[str, Any]) -> bool:
    return "article_body" in line or ("is_part_of" in line and "in_language" in line)


def dump_article(line: dict[str, Any]) -> Article:
    try:
        record = _DumpLine.model_validate(line)
        site = HttpUrl(record.url).host if record.url else ""
    except ValidationError as error:
        raise InvalidInputError.of_fields(error.errors()) from None
    if record.namespace:
        raise LeftOutError("unsupported", f"{record.name} is not in the article namespace.")
    article = parse_page(record.html, title=record.name, site=site or "", language=record.language)
    article.url = record.url or article.url
    article.entity_id = record.entity_id or article.entity_id
    article.revision = record.revision or article.revision
    if modified := record.date_modified:
        article.modified = modified if modified.tzinfo else modified.replace(tzinfo=UTC)
    add_redirects(article, [redirect.name for redirect in record.redirects or ()])
    return article
