"""Loads, reloads, classifies and exports a collection the size of the silk paper's."""

import argparse
import time
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from aspectkg.formats.spreadsheets import write_table
from aspectkg.formats.tables import read_table
from aspectkg.jobs import Report, Table
from aspectkg_cli.following import print_report
from benchmarks.data import DATA
from tests.support import run

SILK = DATA / "silk"
LABELS = "brocaded,damask,embroidery,satin,tabby,velvet"


def records(count):
    """The real texts over and over, under new ids. Every second record has a value."""
    real = [
        (row["text"], row["label"])
        for file in sorted(SILK.glob("records/*.csv"))
        for row in read_table(file, ["text", "label"])
    ]
    repeated = enumerate(islice(cycle(real), count))
    return [(f"T.{n}", text, label * (n % 2)) for n, (text, label) in repeated]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=36_000)
    rows = records(parser.parse_args().records)
    edited = [(own, f"{text} Cleaned.", label) for own, text, label in rows]
    terms = ("--thesaurus", SILK / "thesaurus" / "thesaurus.ttl")
    load = ("--collection", "silk", "--description", "text", "--property", "technique", *terms)
    steps = {
        "load a CSV file": ("load", "a.csv", *load),
        "load it again": ("load", "a.csv", *load),
        "load it again as a workbook": ("load", "a.xlsx", *load),
        "classify the holes": ("classify", "--property", "technique", "--labels", LABELS, *terms),
        "export as CSV": ("export", "attributes", "--out", "out.csv"),
        "load with every text changed": ("load", "edited.csv", *load),
    }
    timed = []
    with TemporaryDirectory() as folder:
        for name, content in (("a.csv", rows), ("a.xlsx", rows), ("edited.csv", edited)):
            write_table(Path(folder, name), ["id", "text", "technique"], content)
        for name, command in steps.items():
            start = time.perf_counter()
            said = run(*command, cwd=folder).stdout.strip().rpartition(": ")[2]
            timed.append({"step": name, "seconds": time.perf_counter() - start, "result": said})
    notes = [
        f"{len({text for _, text, value in rows if not value}):,} distinct texts in the holes."
    ]
    print_report(Report(tables=[Table(title=f"{len(rows):,} records", rows=timed)], notes=notes))


if __name__ == "__main__":
    main()
