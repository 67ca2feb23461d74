"""Reads a file of JSON lines, each a dump's article, a linking example or a user's record."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path

from aspectkg.articles import Harvest
from aspectkg.eal_dataset import is_example, parse_example
from aspectkg.errors import InvalidInputError
from aspectkg.formats.json_lines import read_lines
from aspectkg.names import fold
from aspectkg_crawler.confinement import Reach
from aspectkg_crawler.dumps import dump_article, is_dump_line
from aspectkg_crawler.images import ImageCollector
from aspectkg_crawler.known_pages import KnownPages
from aspectkg_crawler.outline import part_name
from aspectkg_crawler.problems import LeftOutError, left_out
from aspectkg_crawler.records import is_record, record_article

_SAMPLE_LINES = 20


def holds_articles(path: Path, limit: int) -> bool:
    """Whether a file met in a folder is ours to read, or to report as damaged."""
    parsed = failed = False
    try:
        for line in islice(read_lines(path, limit), _SAMPLE_LINES):
            failed = True
            with suppress(InvalidInputError):
                value = line.parse()
                if is_dump_line(value) or is_example(value) or is_record(value):
                    return True
                parsed = True
    except InvalidInputError:
        failed = True
    # Most .json files are not made of lines, so being unreadable as such says nothing.
    return failed and not parsed and ".json" not in map(str.lower, path.suffixes[-1:])


def read_line_file(
    path: Path, reach: Reach, images: ImageCollector, known: KnownPages, limit: int
) -> Iterator[Harvest]:
    part = part_name(path)
    first_places: dict[tuple[str, str, str], str] = {}
    for line in read_lines(path, limit):
        try:
            value = line.parse()
            if is_dump_line(value):
                yield known.harvest(line.data, [], partial(dump_article, value), reach.read_src)
            elif is_example(value):
                example = parse_example(value)
                key = (example.context.target_entity, "", "")
                if first_places.setdefault(key, line.place) == line.place:
                    yield images.collect(example.article(), reach.read_path)
            else:
                article = record_article(value, part)
                name = "" if article.entity_id else fold(article.title)
                key = (article.entity_id, name, article.language)
                if first_places.setdefault(key, line.place) != line.place:
                    raise LeftOutError(
                        "duplicate",
                        f'"{article.title}" is already at {first_places[key]}. '
                        "Join the two lines, or give each its own id.",
                    )
                yield images.collect(article, reach.read_path)
        except InvalidInputError as error:
            yield left_out("article", line.place, error)
