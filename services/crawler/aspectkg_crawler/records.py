"""A user's own entity, from one line of a JSONL file."""

from typing import Annotated, Any

from pydantic import (
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from aspectkg.articles import RECORDS_SITE, UNKNOWN_LICENCE, Article, Placement
from aspectkg.errors import InvalidInputError
from aspectkg.names import digest, fold
from aspectkg_crawler.images import is_data_uri
from aspectkg_crawler.outline import (
    DEFAULT_LANGUAGE,
    Outline,
    check_depth,
    distinct,
    tidy,
)

_OneOrMany = BeforeValidator(lambda value: value if isinstance(value, list) else [value])


def _many(*names: str) -> Any:
    return Field(default_factory=list, validation_alias=AliasChoices(*names))


class _Typed(BaseModel):
    """As people type it: keys in any case, numbers as text, null or "" for nothing."""

    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)

    @model_validator(mode="before")
    @classmethod
    def _normalise(cls, value: object) -> object:
        if isinstance(value, str) and "path" in cls.model_fields:
            return {"path": value}
        if not isinstance(value, dict):
            raise ValueError("an object is expected here")
        return {
            fold(key).replace(" ", "_"): item
            for key, item in value.items()
            if item is not None and item != ""
        }


class Picture(_Typed):
    path: str
    caption: str = ""
    source_url: str = ""
    author: str = ""
    licence: str = Field("", validation_alias=AliasChoices("licence", "license"))

    def placement(self) -> Placement:
        inline = is_data_uri(self.path)
        return Placement(
            file=f"inline-{digest(self.path)}" if inline else self.path.replace("\\", "/"),
            location=self.path,
            caption=tidy(self.caption),
            source_url=self.source_url,
            author=tidy(self.author),
            licence=tidy(self.licence) or UNKNOWN_LICENCE,
        )


class _Aspect(_Typed):
    name: str
    text: str = ""
    images: Annotated[list[Picture], _OneOrMany] = _many("images", "image")
    aspects: Annotated[list["_Aspect"], _OneOrMany] = _many("aspects", "aspect")

    def add_to(self, outline: Outline, path: list[str]) -> None:
        outline.add(path, self.text, [picture.placement() for picture in self.images])
        for aspect in self.aspects:
            aspect.add_to(outline, [*path, aspect.name])


class _Entity(_Aspect):
    id: str = ""
    language: str = DEFAULT_LANGUAGE
    aliases: Annotated[list[str], _OneOrMany] = _many("aliases", "alias")
    types: Annotated[list[str], _OneOrMany] = _many("types", "type")


def is_record(line: dict[str, Any]) -> bool:
    """Tells a record from other JSON that lies in a folder."""
    keys = set(map(fold, line))
    return "name" in keys and bool(keys & {"text", "images", "image", "aspects", "aliases"})


def record_article(line: dict[str, Any], part: str) -> Article:
    try:
        entity = _Entity.model_validate(line)
    except ValidationError as error:
        # pydantic refuses extreme nesting before the outline can, and in its own words.
        check_depth(sum(step in ("aspects", "aspect") for step in error.errors()[0]["loc"]))
        raise InvalidInputError.of_fields(error.errors()) from None
    if not fold(tidy(entity.name)):
        raise InvalidInputError("The entity's name is blank.")
    outline = Outline()
    entity.add_to(outline, [])
    return Article(
        site=RECORDS_SITE,
        language=tidy(entity.language).lower() or DEFAULT_LANGUAGE,
        title=tidy(entity.name),
        entity_id=tidy(entity.id),
        part=part,
        aliases=distinct([entity.name, *entity.aliases])[1:],
        types=distinct(entity.types),
        sections=list(outline.sections()),
    )
