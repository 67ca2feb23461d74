"""A curator's collection: all that its files say of one id is one entity."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from aspectkg.articles import (
    COLLECTION_PART,
    RECORDS_SITE,
    Article,
    CollectionRecord,
    Harvest,
    Section,
)
from aspectkg.errors import InvalidInputError
from aspectkg.formats.collection_files import Entry, is_collection_file, read_entries
from aspectkg.formats.thesaurus import Thesaurus, read_thesaurus
from aspectkg.mappings import FieldMapping
from aspectkg_crawler.collection_values import Matcher
from aspectkg_crawler.confinement import Reach, resolve_within
from aspectkg_crawler.folders import list_folder
from aspectkg_crawler.images import ImageCollector
from aspectkg_crawler.outline import distinct
from aspectkg_crawler.problems import LeftOutError, left_out
from aspectkg_crawler.records import Picture


@dataclass
class CollectionReader:
    mapping: FieldMapping
    images: ImageCollector
    limit: int
    _records: defaultdict[str, list[tuple[Entry, Reach]]] = field(
        default_factory=lambda: defaultdict(list)
    )

    def read(self, sources: Sequence[str], thesaurus: str) -> Iterator[Harvest]:
        try:
            concepts = read_thesaurus(_regular(thesaurus)) if thesaurus else Thesaurus(())
            matcher = Matcher(self.mapping, concepts)
        except InvalidInputError as error:
            # Loading without it would take the URIs from the values that the graph has.
            yield left_out("source", thesaurus, error)
            return
        for source in sources:
            try:
                yield from self._read_source(source)
            except InvalidInputError as error:
                yield left_out("source", source, error)
        yield from self._unused_fields()
        for record_id, entries in self._records.items():
            yield self._harvest(record_id, entries, matcher)
        yield from matcher.problems()

    def _read_source(self, source: str) -> Iterator[Harvest]:
        if not os.path.isdir(source):  # noqa: PTH112 - Path raises for some names, and "" is "."
            file = _regular(source)
            yield from self._read_file(file, file.parent)
            return
        root = Path(source).resolve()
        listing, problems = list_folder(root)
        yield from problems
        files = sorted(
            f for folder in listing.walk() for f in folder.files if is_collection_file(f)
        )
        if not files:
            raise LeftOutError("unsupported", "It holds no CSV, Excel, JSON or JSONL file.")
        for file in files:
            try:
                _regular(str(resolve_within(file, [root])))
                yield from self._read_file(file, root)
            except InvalidInputError as error:
                yield left_out("source", file, error)

    def _read_file(self, file: Path, root: Path) -> Iterator[Harvest]:
        reach = Reach(file.parent / self.mapping.image_folder.replace("\\", "/"), [root])
        # Read to its end first, so that half a file never replaces a whole one.
        entries = list(read_entries(file, self.mapping, self.limit))
        ids = [[] if e.fault else distinct(e.texts([self.mapping.id])) for e in entries]
        if not any(ids):
            fault = next((entry.fault for entry in entries if entry.fault), None)
            hint = " If they lie under a key, give it as `records`." * (file.suffix == ".json")
            raise fault or InvalidInputError(f'It has no record with an "{self.mapping.id}".{hint}')
        for entry, own in zip(entries, ids, strict=True):
            if len(own) == 1:
                self._records[own[0]].append((entry, reach))
            else:
                error = InvalidInputError(f'It needs one "{self.mapping.id}", and has {len(own)}.')
                yield left_out("article", entry.place, entry.fault or error)

    def _unused_fields(self) -> Iterator[Harvest]:
        """A table's columns are checked by its header. In JSON, a mistyped field is just empty."""
        entries = [entry for own in self._records.values() for entry, _ in own]
        for name in self.mapping.fields() if entries else ():
            if not any(entry.fields[name] for entry in entries):
                error = LeftOutError("missing", "No record has anything in this field.")
                yield left_out("article", name, error)

    def _harvest(
        self, record_id: str, entries: list[tuple[Entry, Reach]], matcher: Matcher
    ) -> Harvest:
        mapping = self.mapping

        def texts(fields: list[str]) -> list[str]:
            return distinct([text for entry, _ in entries for text in entry.texts(fields)])

        def parts(fields: list[str]) -> list[str]:
            return distinct([p for e, _ in entries for p in e.parts(fields, mapping.separators)])

        reaches = {
            path: reach
            for entry, reach in entries
            for path in entry.parts(mapping.images, mapping.separators)
        }
        credit = mapping.model_dump(include={"author", "licence"})
        placements = [Picture(path=path, **credit).placement() for path in reaches]
        values = [
            value
            for property, fields in sorted(mapping.properties.items())
            for value in matcher.values(property, parts(fields))
        ]
        title, *aliases = texts(mapping.name) or [record_id]
        article = Article(
            site=RECORDS_SITE,
            language=mapping.language,
            title=title,
            entity_id=f"{mapping.collection}:{record_id}",
            part=COLLECTION_PART + mapping.collection,
            aliases=aliases,
            types=[mapping.collection],
            sections=[
                Section(path=[], text="\n".join(texts(mapping.descriptions)), images=placements)
            ],
            record=CollectionRecord(collection=mapping.collection, id=record_id, values=values),
        )
        return self.images.collect(article, lambda path, most: reaches[path].read_path(path, most))


def _regular(source: str) -> Path:
    if not os.path.isfile(source):  # noqa: PTH113
        raise LeftOutError("missing", "There is no such file, or it is not a regular one.")
    return Path(source).resolve()
