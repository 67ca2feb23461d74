"""Every query through Python, HTTP and gRPC, on a real small graph and one of the paper's size."""

import argparse
import random
import statistics
from pathlib import Path

import aspectkg
from aspectkg.jobs import Report, Table
from aspectkg_cli.following import print_report
from benchmarks.data import DATA, graph_of
from benchmarks.scale import synthetic
from benchmarks.timing import seconds
from tests.support import serving

SUBJECTS = 9
PICTURES = sorted((DATA / "coco" / "images").glob("*"))


def subjects(graph):
    """Entities with pictures in an aspect; the first only warms up."""
    entities = list(graph.iter_entities())
    random.Random(0).shuffle(entities)
    for entity in entities:
        shown = [a for a in graph.aspects(entity.id).aspects if a.image_count > 1]
        if shown:
            yield entity, shown[0].id, graph.images(entity.id, shown[0].id).images[0]


def calls(graph, entity, aspect, image, text, picture):
    sentence = f"{entity.name} is known for {text}, which it showed in public."
    return {
        "entities": lambda: graph.entities(entity.name[:3]),
        "entity": lambda: graph.entity(entity.id),
        "aspects": lambda: graph.aspects(entity.id),
        "images of an aspect": lambda: graph.images(entity.id, aspect),
        "images by free text": lambda: graph.images(entity.id, text=text),
        "image": lambda: graph.image(image.id),
        "search": lambda: graph.search(text),
        "search in an entity": lambda: graph.search(text, entity=entity.id),
        "search by licence": lambda: graph.search(text, licences=image.licence),
        "search by image": lambda: graph.search(image=picture),
        "similar": lambda: graph.similar(image.id),
        "link": lambda: graph.link(entity.id, sentence, best_guess=True),
        "annotate": lambda: graph.annotate(f"Yesterday, {sentence}"),
        "assign": lambda: graph.assign(entity.id, [picture]),
        "doubts": graph.doubts,
        "corrections": graph.corrections,
        "facets": graph.facets,
        "stats": graph.stats,
    }


def medians(target, seed):
    times, texts = {}, synthetic.phrases(seed)
    with aspectkg.open_graph(target) as graph:
        for picture, subject in zip(PICTURES[: SUBJECTS + 1], subjects(graph), strict=False):
            # An entity's first use embeds its text, once for good.
            graph.link(subject[0].id, "Its first use.")
            graph.assign(subject[0].id, [PICTURES[-1].read_bytes()])
            for name, call in calls(graph, *subject, next(texts), picture.read_bytes()).items():
                times.setdefault(name, []).append(seconds(call))
    return {name: 1000 * statistics.median(own[1:]) for name, own in times.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graphs", nargs="*", type=Path)
    folders = parser.parse_args().graphs or [
        graph_of("section-links", "with-images"),
        synthetic.made(synthetic.FULL) / "graph",
    ]
    tables = []
    for folder in folders:
        columns = {"Python": medians(folder, 1)}
        with serving(folder) as server:
            columns |= {"HTTP": medians(server.url, 2), "gRPC": medians(server.grpc_url, 3)}
        rows = [
            {"call": name, **{way: column[name] for way, column in columns.items()}}
            for name in columns["Python"]
        ]
        tables.append(Table(title=f"{folder}: median ms", rows=rows))
    print_report(Report(tables=tables, notes=[]))


if __name__ == "__main__":
    main()
