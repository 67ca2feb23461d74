"""Which of a collection's fields are its records' ids, names, descriptions, images and values."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    model_validator,
)

from aspectkg.articles import RECORDS_SITE
from aspectkg.errors import InvalidInputError


def lowered(name: str) -> str:
    """The form in which the names of collections and properties are stored."""
    return " ".join(name.lower().split())


def _collection(name: str) -> str:
    # A colon or a dot would let its ids be another collection's, or a wiki's.
    name = lowered(name)
    if not name.replace("-", "").replace("_", "").replace(" ", "").isalnum() or len(name) > 64:
        raise ValueError("a collection's name has 1 to 64 letters, digits, spaces, - and _")
    if name == RECORDS_SITE:
        raise ValueError(f"the name {RECORDS_SITE!r} is reserved")
    return name


_Name = Annotated[
    str, StringConstraints(strip_whitespace=True, pattern=r"^[^\x00-\x1f]+$", max_length=200)
]
_Names = Annotated[list[_Name], BeforeValidator(lambda it: [it] if isinstance(it, str) else it)]
PropertyName = Annotated[_Name, AfterValidator(lowered)]


class FieldMapping(BaseModel):
    """A field is a column of a table or, in JSON, a path such as `fields.Title`."""

    model_config = ConfigDict(extra="forbid")

    collection: Annotated[str, AfterValidator(_collection)]
    """An entity's id is this name, a colon, and the record's own id."""
    id: _Name = "id"
    name: _Names = []
    descriptions: _Names = []
    images: _Names = []
    properties: dict[PropertyName, _Names] = {}
    """The fields that hold each property's values."""
    roll_up: dict[PropertyName, _Names] = {}
    """For a property, the broader concepts that stand for the values beneath them."""
    language: str = Field("en", pattern=r"^[a-z]{2,3}$")
    separators: str = Field(";|", max_length=16)
    """Each of these characters parts several values or images in one field."""
    image_folder: str = Field("", max_length=1000)
    """Where the paths of images start, beneath the file's folder."""
    author: str = Field("", max_length=1000)
    """Of every image."""
    licence: str = Field("", max_length=1000)
    """Of every image."""
    sheet: str = Field("", max_length=200)
    records: str = Field("", max_length=200)
    """The path to the list of records in a JSON file."""

    @model_validator(mode="after")
    def _rolls_up_its_own(self) -> "FieldMapping":
        if unknown := sorted(self.roll_up.keys() - self.properties.keys()):
            raise ValueError(f"roll_up names {unknown[0]!r}, which is not among the properties")
        return self

    def fields(self) -> list[str]:
        valued = (field for fields in self.properties.values() for field in fields)
        return list(dict.fromkeys([self.id, *self.name, *self.descriptions, *self.images, *valued]))


def read_mapping(file: Path | None, changes: Mapping[str, Any] | None = None) -> FieldMapping:
    """A TOML file, with `changes` in place of what it says."""
    try:
        stated = tomllib.loads(file.read_text("utf-8-sig")) if file else {}
    except OSError as error:
        raise InvalidInputError(f"The mapping {file} can't be read: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise InvalidInputError(f"The mapping {file} is not UTF-8 TOML: {error}") from None
    stated |= changes or {}
    if "collection" not in stated:
        raise InvalidInputError(
            'Name the collection, with --collection or `collection = "NAME"` in the mapping. '
            "The name keeps its ids apart from other collections'."
        )
    try:
        return FieldMapping.model_validate(stated)
    except ValidationError as error:
        raise InvalidInputError.of_fields(error.errors()) from None
