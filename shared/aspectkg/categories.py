"""COCO's categories, with their places in WordNet 3.0 and Wikidata and their other names."""

import csv
from functools import cache
from importlib.resources import files
from typing import NamedTuple


class Known(NamedTuple):
    coco_id: int
    name: str
    wordnet: str
    wikidata: str
    also: list[str]


@cache
def coco_categories() -> dict[str, Known]:
    """By name."""
    _, *rows = csv.reader(files("aspectkg").joinpath("categories.csv").read_text().splitlines())
    return {
        name: Known(int(number), name, wordnet, wikidata, also.split(";") if also else [])
        for number, name, wordnet, wikidata, also in rows
    }
