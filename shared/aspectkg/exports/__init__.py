"""Writes a graph in the formats that other tools read. Any `Graph` will do, and no model loads."""

from aspectkg.exports.eal import write_eal
from aspectkg.exports.folders import write_folders
from aspectkg.exports.parquet import write_imagefolder, write_parquet
from aspectkg.exports.rdf import write_rdf
from aspectkg.exports.reading import Exported, Selection
from aspectkg.exports.shards import write_webdataset

__all__ = [
    "Exported",
    "Selection",
    "write_eal",
    "write_folders",
    "write_imagefolder",
    "write_parquet",
    "write_rdf",
    "write_webdataset",
]
