"""A user's table of pictures: entity, aspect, image, caption."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from aspectkg.articles import RECORDS_SITE, Article, Harvest
from aspectkg.errors import InvalidInputError
from aspectkg.formats.tables import MAX_HEADER_LINE, SEPARATORS, Row, read_table
from aspectkg.formats.workbooks import is_workbook
from aspectkg.names import fold
from aspectkg_crawler.confinement import Reach
from aspectkg_crawler.images import ImageCollector
from aspectkg_crawler.outline import DEFAULT_LANGUAGE, Outline, distinct, part_name, tidy
from aspectkg_crawler.problems import left_out
from aspectkg_crawler.records import Picture

_REQUIRED = ("entity", "aspect", "image")
_CREDITS = ("caption", "author", "licence", "source_url")
_HEADING = re.compile(r"(?:\\[\\/]|[^/])+")


def is_picture_list(path: Path) -> bool:
    """Loose on purpose: a list with a wrong header or encoding is reported, not passed over."""
    if is_workbook(path):
        with suppress(InvalidInputError):
            return any(read_table(path, ("entity", "image")))
        return False
    with path.open("rb") as file:
        lines = file.read(1 << 16).replace(b"\0", b"").lower().splitlines()[:MAX_HEADER_LINE]
    for line in lines:
        cells = re.split(f"[{SEPARATORS}]".encode(), line)
        words = {re.sub(rb"[^a-z]", b"", cell) for cell in cells}
        if len(words & {b"entity", b"aspect", b"image"}) >= 2:
            return True
    return False


def _parse_path(text: str) -> list[str]:
    """The inverse of `names.format_path`."""
    headings = (re.sub(r"\\([\\/])", r"\1", heading) for heading in _HEADING.findall(text))
    return [heading for heading in headings if heading.strip()]


@dataclass
class _Entity:
    id: str
    names: list[str] = field(default_factory=list)
    types: list[str] = field(default_factory=list)
    outline: Outline = field(default_factory=Outline)


class _Entities:
    """Rows belong together by id where the name has one, and otherwise by name."""

    def __init__(self, rows: list[Row]) -> None:
        self.found: dict[tuple[str, str], _Entity] = {}
        self._ids: defaultdict[str, set[str]] = defaultdict(set)
        for row in rows:
            with suppress(InvalidInputError):
                if row["id"]:
                    self._ids[fold(tidy(row["entity"]))].add(row["id"])

    def add(self, row: Row) -> None:
        name = fold(tidy(row["entity"]))
        if not name:
            raise InvalidInputError("The entity is blank. Name it on every row.")
        ids = {row["id"]} if row["id"] else self._ids[name]
        if len(ids) > 1:
            raise InvalidInputError(f'"{row["entity"]}" has several ids. Give this row its own.')
        if not any(row[column] for column in ("aspect", "image", "text", "id", "type")):
            raise InvalidInputError(f'It gives no aspect, image or text for "{row["entity"]}".')
        entity_id = next(iter(ids), "")
        key = (entity_id, "" if entity_id else name)
        entity = self.found.get(key) or _Entity(entity_id)
        pictures = []
        if row["image"]:
            credit = {column: row[column] for column in _CREDITS}
            pictures.append(Picture.model_validate({"path": row["image"], **credit}).placement())
        entity.outline.add(_parse_path(row["aspect"]), row["text"], pictures)
        entity.names.append(row["entity"])
        entity.types.append(row["type"])
        self.found[key] = entity


def read_picture_list(
    path: Path, reach: Reach, images: ImageCollector, max_row_chars: int
) -> Iterator[Harvest]:
    # Read whole before anything is given out: half a list would replace the stored one.
    rows = list(
        read_table(
            path,
            _REQUIRED,
            ("id", "type", "text", *_CREDITS),
            spellings={"license": "licence"},
            max_row_chars=max_row_chars,
        )
    )
    entities = _Entities(rows)
    for row in rows:
        try:
            entities.add(row)
        except InvalidInputError as error:
            yield left_out("article", f"{path}, line {row.line}", error)
    for entity in entities.found.values():
        title, *aliases = distinct(entity.names)
        article = Article(
            site=RECORDS_SITE,
            language=DEFAULT_LANGUAGE,
            title=title,
            entity_id=tidy(entity.id),
            part=part_name(path),
            aliases=aliases,
            types=distinct(entity.types),
            sections=list(entity.outline.sections()),
        )
        yield images.collect(article, reach.read_path)
