"""`python -m benchmarks.classify quality|heads|speed`, on the silk records."""

import csv
import hashlib
import resource
import subprocess
import sys
from collections import defaultdict
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic

import numpy as np

import aspectkg
from aspectkg.classifying import Scheme
from aspectkg.formats.spreadsheets import write_csv
from aspectkg.graph import Graph
from aspectkg.scoring import Floats
from aspectkg_cli.following import print_report
from aspectkg_enrichment.attributes.studies import NO_ANSWER, baselines, confusion, summary
from benchmarks.data import DATA

SILK = DATA / "silk"
THESAURUS = SILK / "thesaurus" / "thesaurus.ttl"
TASKS = ("en_material", "en_technique", "es_material", "es_technique", "es_depiction")
COLLECTION = 36_000


def rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def held_back(text: str) -> bool:
    """The other half of the distinct texts chose the design and its numbers."""
    return hashlib.sha256(text.encode()).digest()[0] % 2 == 1


def scheme_for(task: str, graph: Graph) -> Scheme:
    labels = sorted({row["class"] for row in rows(SILK / "records" / f"{task}.csv")})
    knowledge = graph.index_knowledge(thesaurus=THESAURUS)
    return Scheme(labels=labels, language=task[:2], knowledge=knowledge)


def confusions(graph: Graph, task: str, records: list[dict[str, str]]) -> dict[str, Floats]:
    scheme, texts = scheme_for(task, graph), [record["text"] for record in records]
    labels = scheme.labels
    truth = np.array([labels.index(record["class"]) for record in records])
    theirs = {r["obj"]: r["prediction"] for r in rows(SILK / "paper" / f"predictions_{task}.csv")}
    found = {"authors": [labels.index(theirs[record["obj"]]) for record in records]}
    designs: dict[str, dict[str, object]] = {
        "paper, best guess": {"method": "paper", "best_guess": True},
        "no knowledge, best guess": {"knowledge": [], "best_guess": True},
        "default": {},
        "best guess": {"best_guess": True},
    }
    for name, changes in designs.items():
        answers = graph.classify(texts, scheme.model_copy(update=changes))
        best = (answer.predictions[0].label if answer.predictions else "" for answer in answers)
        found[name] = [labels.index(label) if label else NO_ANSWER for label in best]
    own = {name: confusion(truth, np.array(given), len(labels)) for name, given in found.items()}
    return baselines(labels, texts, truth) | own


def quality(graph: Graph) -> None:
    """Each part is classified as a file of its own, since guesses depend on the file."""
    for part, kept in {"tuning half": [False], "held back": [True], "all": [False, True]}.items():
        table = defaultdict(list)
        for task in TASKS:
            every = rows(SILK / "records" / f"{task}.csv")
            records = [record for record in every if held_back(record["text"]) in kept]
            table["records"].append(float(len(records)))
            for name, counts in confusions(graph, task, records).items():
                for measure in ("macro-F1", "precision", "coverage")[: 1 + 2 * (name == "default")]:
                    table[f"{name}: {measure}"].append(float(summary(counts)[measure]))
        print(f"\n| {part} |", " | ".join(TASKS), "| mean |")
        for name, values in table.items():
            print(f"| {name} |", " | ".join(f"{v:.3f}" for v in [*values, np.mean(values)]), "|")


def heads(graph: Graph) -> None:
    for task in TASKS:
        file = SILK / "records" / f"{task}.csv"
        report = graph.study_attribute("class", scheme_for(task, graph), file).report
        assert report
        print(task)
        print_report(report.model_copy(update={"tables": report.tables[:1]}))


def speed(folder: Path) -> None:
    """The whole command, with every description that there is, repeated to the paper's size."""
    texts = [row["text"] for task in TASKS for row in rows(SILK / "unmerged" / f"{task}.csv")]
    write_csv(folder / "in.csv", ["text"], ([text] for text in islice(cycle(texts), COLLECTION)))
    command = [sys.executable, "-m", "aspectkg_cli", "classify", str(folder / "in.csv")]
    command += ["--labels", "brocaded,damask,embroidery,satin,tabby,velvet", "--best-guess"]
    started = monotonic()
    subprocess.run([*command, f"--thesaurus={THESAURUS}", f"--out={folder}/out.csv"], check=True)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(
        f"{COLLECTION:,} records, {len(set(texts)):,} distinct texts of"
        f" {sum(len(text.split()) for text in set(texts)):,} words: {monotonic() - started:.0f} s,"
        f" {used.ru_utime + used.ru_stime:.0f} s of CPU, {used.ru_maxrss / 1024:.0f} MiB"
    )


def main() -> None:
    with TemporaryDirectory() as scratch, aspectkg.open_graph(scratch, create=True) as graph:
        for name in sys.argv[1:] or ["quality"]:
            if name == "speed":
                speed(Path(scratch))
            else:
                {"quality": quality, "heads": heads}[name](graph)


if __name__ == "__main__":
    main()
